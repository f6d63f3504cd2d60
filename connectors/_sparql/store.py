"""Carries out a plan at a SPARQL endpoint.

The changes go to a draft graph in batches, and one operation then applies them all. So a run that
fails leaves the job's facts as they were.
"""

import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from urllib.parse import unquote

from pyoxigraph import Literal, NamedNode, Triple

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.progress import track
from kg_lnn._export.sparql import text as sparql
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.marks import INFERRED_GRAPH, JOB_IRI, VERSION, VOCABULARY, job_graph
from kg_lnn._graph.names import TYPE_RELATION
from kg_lnn._graph.values import TEXT, Value, ValueName, literal_value
from kg_lnn._inference.results import Fact
from kg_lnn.connectors._changes import Decision, Missed, Plan, Written
from kg_lnn.connectors._rdf.reading import tag_of
from kg_lnn.connectors._rdf.writing import (
    PROVENANCE_PREFIXES,
    RUN_IRI,
    as_rdf,
    describe_fact,
    describe_runs,
    obstacle_in_rdf,
)
from kg_lnn.connectors._stores import StoreOptions, check_version, parsed_decisions
from .client import Client, RefusedError
from .dataset import Dataset
from .paging import all_rows, totals
from .reading import read_endpoint

BATCH = 1000  # facts, of about eight triples each
_ATTEMPTS = 3
_PREFIXES = "".join(f"PREFIX {prefix}: <{iri}>\n" for prefix, iri in PROVENANCE_PREFIXES.items())
_RDF, _PROV = PROVENANCE_PREFIXES["rdf"], PROVENANCE_PREFIXES["prov"]
_STATEMENT = f"?statement <{_RDF}subject> ?s ; <{_RDF}predicate> ?p ; <{_RDF}object> ?o"
_PARTS_OF_OBJECT = """BIND(STR(?o) AS ?text) BIND(IF(isLiteral(?o), COALESCE(STR(DATATYPE(?o)), "-"), "") AS ?type)
    BIND(IF(isLiteral(?o), LANG(?o), "") AS ?tag)"""
_IS_OURS = f"a <{INFERRED_GRAPH}>"


class SparqlStore:
    def __init__(self, client: Client, options: StoreOptions) -> None:
        self._client, self.name, self._options = client, client.name, options

    def read(self, builder: GraphBuilder, owner: str | None = None) -> list[Written]:
        if owner is not None and any(graph.startswith(JOB_IRI) for graph in self._options.graphs):
            raise KgLnnError("a job cannot read a graph that kg-lnn writes")
        dataset = Dataset(self._client, self._options.graphs)
        if owner is not None:
            dataset.require_graphs()
        read_endpoint(self._client, builder, dataset, lenient=self._options.lenient)
        return [] if owner is None else self._written(owner)

    def decisions(self, owner: str) -> list[Decision]:
        graph = sparql.iri(job_graph(owner, "decisions"))
        self._check_version(owner, "decisions")
        rows = all_rows(self._client, ["row"], f"GRAPH {graph} {{ {graph} <{VOCABULARY}decision> ?row }}")
        return parsed_decisions((text for (text,) in rows), self.name)

    def remember(self, owner: str, decisions: list[Decision]) -> None:
        graph = sparql.iri(job_graph(owner, "decisions"))
        if not decisions:
            self._drop([job_graph(owner, "decisions")])
            return
        name = job_graph(owner, f"draft:decisions-{secrets.token_hex(3)}")
        draft, decided = sparql.iri(name), f"<{VOCABULARY}decision>"
        rows = (f"{draft} {decided} {sparql.string(json.dumps(row))} .\n" for row in decisions)
        batches = self._fill(draft, rows, lambda _: None)
        self._client.update(
            f"""DELETE {{ GRAPH {graph} {{ {graph} {decided} ?old }} }}
            INSERT {{ GRAPH {graph} {{ {graph} {decided} ?new ; {_IS_OURS} ; <{VOCABULARY}format> {VERSION} }} }}
            WHERE {{
              {_if_whole(draft, batches)}
              {{ GRAPH {draft} {{ {draft} {decided} ?new }} }} UNION {{ GRAPH {graph} {{ {graph} {decided} ?old }} }}
            }}"""
        )
        self._drop([name])
        if self.decisions(owner) != decisions:
            raise KgLnnError(
                f"{self.name} did not keep the decisions; is another run of the job {owner!r} going on?"
            )

    def check_writable(self, owner: str, graph: IndexedGraph, targets: Sequence[str]) -> None:
        self._drop([job_graph(owner, "draft:none")])

    def obstacle(self, fact: Fact) -> str | None:
        if reason := obstacle_in_rdf(fact):
            return reason
        try:
            as_rdf(fact)
        except KgLnnError:
            return "bad_iri"
        return None

    def check(self, plan: Plan) -> None:
        """IRIs need no index."""

    def apply(self, plan: Plan, owner: str, run: str) -> Missed:
        """The run that finishes first clears away all of the job's drafts, so an overlapping one starts over."""
        if not (plan.is_empty or any(self._try_to_apply(plan, owner, run) for _ in range(_ATTEMPTS))):
            raise KgLnnError(
                f"{self.name} did not keep this run's draft graph; is another run of the job {owner!r} going on?"
            )
        self._drop(self._own_graphs(job_graph(owner, "draft:")))
        if not plan.is_empty:
            self._tidy(owner)
        return Missed()

    def runs(self) -> dict[str, dict[str, int]]:
        runs = {}
        for graph in self._own_graphs(JOB_IRI):
            name, _, part = graph.removeprefix(JOB_IRI).partition(":")
            if part == "marks":
                runs[unquote(name)] = self._runs_of(unquote(name))
        return {owner: counts for owner, counts in runs.items() if counts}

    def remove(self, owner: str, run: str | None) -> None:
        facts, marks = _graphs(owner)
        self._check_version(owner)
        if run is None:
            drafts = self._own_graphs(job_graph(owner, "draft:"))
            self._drop([job_graph(owner, "facts"), *drafts, job_graph(owner, "marks")])
            return
        self._client.update(
            f"""DELETE {{ GRAPH {facts} {{ ?s ?p ?o }} GRAPH {marks} {{ ?statement ?mark ?value }} }}
            WHERE {{ GRAPH {marks} {{
              ?statement <{_PROV}wasGeneratedBy> {sparql.iri(RUN_IRI + run)} . {_STATEMENT} ; ?mark ?value
            }} }}"""
        )
        self._tidy(owner)

    def _written(self, owner: str) -> list[Written]:
        facts, marks = _graphs(owner)
        self._check_version(owner)
        described = f"""GRAPH {marks} {{
              {_STATEMENT} ; <{VOCABULARY}confidence> ?confidence ; <{VOCABULARY}score> ?score ;
                <{_PROV}wasGeneratedBy> ?run
              OPTIONAL {{ ?statement <{VOCABULARY}rule> ?reason }}
              OPTIONAL {{ ?statement <{VOCABULARY}probability> ?measured }}
            }} BIND(COALESCE(?reason, "") AS ?rule) BIND(COALESCE(STR(?measured), "") AS ?probability)"""
        term = ["s", "p", "text", "type", "tag"]
        rows = all_rows(
            self._client,
            [*term, "confidence", "score", "probability", "rule", "run"],
            f"{described} {_PARTS_OF_OBJECT}",
        )
        marked, written = {_triple(*row[:5]): row[5:] for row in rows}, []
        held = f"GRAPH {facts} {{ ?s ?p ?o }} FILTER(isIRI(?s) && !isBlank(?o)) {_PARTS_OF_OBJECT}"
        for row in all_rows(self._client, term, held):
            confidence, score, probability, rule, run = marked.get(_triple(*row), ("0", "0", "", "", ""))
            fact = Fact(
                *_triple(*row),
                float(confidence),
                float(score),
                rule,
                None,
                float(probability) if probability else None,
            )
            written.append(Written(fact, run.removeprefix(RUN_IRI)))
        return written

    def _check_version(self, owner: str, part: str = "marks") -> None:
        marks = sparql.iri(job_graph(owner, part))
        query = f"SELECT ?version WHERE {{ GRAPH {marks} {{ {marks} <{VOCABULARY}format> ?version }} }}"
        for row in self._client.select(query):
            found = row["version"]["value"]
            check_version(int(found) if found.isdecimal() else found, self.name)

    def _runs_of(self, owner: str) -> dict[str, int]:
        """An exported update writes facts that belong to no run. On Virtuoso, overlapping runs may both mark a fact."""
        facts, marks = _graphs(owner)
        by_run = f"""SELECT ?run (COUNT(*) AS ?count) WHERE {{
              {{ SELECT ?statement (MIN(STR(?any)) AS ?run) WHERE {{
                GRAPH {marks} {{ ?statement <{_PROV}wasGeneratedBy> ?any }}
              }} GROUP BY ?statement }}
            }} GROUP BY ?run HAVING(COUNT(*) > 0)"""
        rows = sorted(all_rows(self._client, ["run", "count"], by_run))
        runs = {run.removeprefix(RUN_IRI): int(count) for run, count in rows}
        others = totals(self._client, f"GRAPH {facts} {{ ?s ?p ?o }}")["all"] - sum(runs.values())
        return {"": others, **runs} if others > 0 else runs

    def _try_to_apply(self, plan: Plan, owner: str, run: str) -> bool:
        """Returns whether the draft stayed whole. If it did not, all or none of it was applied."""
        facts, marks = _graphs(owner)
        draft = sparql.iri(job_graph(owner, f"draft:{run}"))
        with track("Writing", len(plan.added) + len(plan.updated) + len(plan.retracted)) as advance:
            batches = self._fill(draft, _changes(plan, job_graph(owner, "facts"), run), advance)
        self._client.update(
            f"""{_PREFIXES}
            DELETE {{ GRAPH {facts} {{ ?oldS ?oldP ?oldO }} GRAPH {marks} {{ ?statement ?oldMark ?oldValue }} }}
            INSERT {{
              GRAPH {facts} {{ ?s ?p ?o }}
              GRAPH {marks} {{
                ?statement ?mark ?value .
                {"".join(map(_line, describe_runs([run])))}
                {facts} {_IS_OURS} . {marks} {_IS_OURS} ; kglnn:format {VERSION}
              }}
            }} WHERE {{
              {_if_whole(draft, batches)}
              {{ GRAPH {draft} {{
                ?statement a kglnn:Retraction ; rdf:subject ?oldS ; rdf:predicate ?oldP ; rdf:object ?oldO
              }} }}
              UNION {{
                GRAPH {draft} {{ ?statement rdf:subject ?any }} GRAPH {marks} {{ ?statement ?oldMark ?oldValue }}
              }}
              UNION {{ GRAPH {draft} {{ {_STATEMENT} ; a rdf:Statement }} }}
              UNION {{ GRAPH {draft} {{ ?statement a rdf:Statement ; ?mark ?value }} }}
            }}"""
        )
        return totals(self._client, _batches_in(draft))["all"] == batches

    def _fill(self, draft: str, parts: Iterator[str], advance: Callable[[int], None]) -> int:
        """Returns the number of batches. They are halved until the server takes them."""
        size, batches, waiting = BATCH, 0, list[str]()
        while waiting := waiting or list(islice(parts, size)):
            heading = f"{draft} {_IS_OURS} ; <{VOCABULARY}batch> {batches + 1} ."
            batch = waiting[:size]
            try:
                self._client.update(f"INSERT DATA {{ GRAPH {draft} {{\n{heading}\n{''.join(batch)}}} }}")
            except RefusedError as refusal:
                if len(batch) == 1 or not refusal.is_too_large:
                    raise
                size = len(batch) // 2
                continue
            batches, waiting = batches + 1, waiting[size:]
            advance(len(batch))
        return batches

    def _tidy(self, owner: str) -> None:
        """Forgets the runs that have no fact left, and the job if it has none."""
        facts, marks = _graphs(owner)
        self._client.update(
            f"""{_PREFIXES}
            DELETE {{ GRAPH {marks} {{ ?run ?mark ?value }} }} WHERE {{ GRAPH {marks} {{
              ?run a prov:Activity ; ?mark ?value FILTER NOT EXISTS {{ ?statement prov:wasGeneratedBy ?run }}
            }} }} ;
            DELETE {{ GRAPH {marks} {{ ?subject ?mark ?value }} }} WHERE {{
              {{ FILTER NOT EXISTS {{ GRAPH {facts} {{ ?s ?p ?o }} }} }}
              GRAPH {marks} {{ ?subject ?mark ?value }}
            }}"""
        )

    def _own_graphs(self, start: str) -> list[str]:
        """Those of marks and the drafts."""
        where = f"GRAPH ?g {{ ?g {_IS_OURS} }} FILTER(STRSTARTS(STR(?g), {sparql.string(start)}))"
        return sorted(graph for (graph,) in all_rows(self._client, ["g"], where))

    def _drop(self, graphs: list[str]) -> None:
        if graphs:
            self._client.update(" ;\n".join(f"DROP SILENT GRAPH {sparql.iri(graph)}" for graph in graphs))


def _batches_in(draft: str) -> str:
    return f"GRAPH {draft} {{ {draft} <{VOCABULARY}batch> ?number }}"


def _if_whole(draft: str, batches: int) -> str:
    return (
        f"{{ SELECT (COUNT(*) AS ?batches) WHERE {{ {_batches_in(draft)} }} }} FILTER(?batches = {batches})"
    )


def _triple(subject: str, predicate: str, text: str, datatype: str, language: str) -> tuple[str, str, str]:
    """An object without a datatype is an IRI."""
    if not datatype:
        return subject, TYPE_RELATION if predicate == sparql.RDF_TYPE else predicate, text
    return (
        subject,
        predicate,
        ValueName(literal_value(text, datatype) or Value(TEXT, text), tag_of(datatype, language)),
    )


def _graphs(owner: str) -> tuple[str, str]:
    return sparql.iri(job_graph(owner, "facts")), sparql.iri(job_graph(owner, "marks"))


def _changes(plan: Plan, graph: str, run: str) -> Iterator[str]:
    """The draft's triples for each change. It only describes facts, so that no reader sees them too early."""
    for new in [*(Written(fact, run) for fact in plan.added), *plan.updated]:
        yield "".join(map(_line, describe_fact(as_rdf(new.fact), new.fact, graph, new.run or run)))
    for old in plan.retracted:
        kind, *ends = islice(describe_fact(as_rdf(old.fact), old.fact, graph, run), 4)
        retraction = Triple(kind.subject, kind.predicate, NamedNode(f"{VOCABULARY}Retraction"))
        yield "".join(map(_line, [retraction, *ends]))


def _line(triple: Triple) -> str:
    value: object = triple.object
    if isinstance(value, Literal):
        value = sparql.string(value.value) + str(value).rpartition('"')[2]
    return f"{triple.subject} {triple.predicate} {value} .\n"
