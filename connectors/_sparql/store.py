"""Carries out a plan at a SPARQL endpoint.

The changes go to a draft graph in batches, and one operation then applies them all. So a run that
fails leaves the job's facts as they were. That operation deletes no triple that it also inserts: RDF4J's reasoner
does not do all deletions first.
"""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from urllib.parse import unquote

from pyoxigraph import Literal, NamedNode, Triple

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.progress import track
from kg_lnn._export.sparql import text as sparql
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.marks import (
    EXPORT_OWNER,
    INFERRED_GRAPH,
    JOB_IRI,
    RECORD_VERSION,
    VERSION,
    VOCABULARY,
    job_graph,
)
from kg_lnn._graph.names import TYPE_RELATION
from kg_lnn._graph.values import TEXT, Value, ValueName, literal_value
from kg_lnn._inference.results import Fact
from kg_lnn.connectors._changes import JobRecord, Missed, Plan, Written
from kg_lnn.connectors._rdf.reading import tag_of
from kg_lnn.connectors._rdf.writing import (
    PROVENANCE_PREFIXES,
    RUN_IRI,
    SOFTWARE_IRI,
    as_rdf,
    describe_fact,
    describe_runs,
    obstacle_in_rdf,
)
from kg_lnn.connectors._stores import StoreOptions, check_version
from .claim import SparqlClaim
from .client import Client, RefusedError
from .dataset import Dataset
from .paging import all_rows, totals
from .reading import read_endpoint

BATCH = 1000  # facts, of about eight triples each
_PREFIXES = "".join(f"PREFIX {prefix}: <{iri}>\n" for prefix, iri in PROVENANCE_PREFIXES.items())
_RDF, _PROV = PROVENANCE_PREFIXES["rdf"], PROVENANCE_PREFIXES["prov"]
_STATEMENT = f"?statement <{_RDF}subject> ?s ; <{_RDF}predicate> ?p ; <{_RDF}object> ?o"
_PARTS_OF_OBJECT = """BIND(STR(?o) AS ?text) BIND(IF(isLiteral(?o), COALESCE(STR(DATATYPE(?o)), "-"), "") AS ?type)
    BIND(IF(isLiteral(?o), LANG(?o), "") AS ?tag)"""
_IS_OURS = f"a <{INFERRED_GRAPH}>"
_DECISION, _GUARDS = f"<{VOCABULARY}decision>", f"<{VOCABULARY}guards>"


class SparqlStore:
    def __init__(self, client: Client) -> None:
        self._client, self.name = client, client.name

    @cached_property
    def _whole(self) -> Dataset:
        return Dataset(self._client, ())

    def claim(self, owner: str, run: str) -> SparqlClaim:
        self._whole.require_graphs()
        self._claim = SparqlClaim(self._client, owner, run)
        return self._claim

    def read(self, builder: GraphBuilder, options: StoreOptions, owner: str | None = None) -> list[Written]:
        if owner is not None and any(graph.startswith(JOB_IRI) for graph in options.graphs):
            raise KgLnnError("a job cannot read a graph that kg-lnn writes")
        read_endpoint(self._client, builder, Dataset(self._client, options.graphs), lenient=options.lenient)
        return [] if owner is None else self._written(owner)

    def record(self, owner: str) -> JobRecord:
        self._whole.require_graphs()
        graph = sparql.iri(job_graph(owner, "decisions"))
        self._check_version(owner, "decisions", RECORD_VERSION)
        decisions, guards = (
            sorted(
                text
                for (text,) in all_rows(self._client, ["row"], f"GRAPH {graph} {{ {graph} {part} ?row }}")
            )
            for part in (_DECISION, _GUARDS)
        )
        return JobRecord(tuple(decisions), "".join(guards))

    def remember(self, owner: str, record: JobRecord) -> None:
        name = job_graph(owner, "decisions")
        graph, draft = sparql.iri(name), job_graph(owner, f"draft:decisions-{secrets.token_hex(3)}")
        parts = [f"{_DECISION} {sparql.string(text)}" for text in record.decisions]
        parts += [f"{_GUARDS} {sparql.string(record.guards)}"] * bool(record.guards)
        parts += [_IS_OURS, f"<{VOCABULARY}format> {RECORD_VERSION}"] * bool(parts)
        rows = (f"{graph} {part} .\n" for part in parts)
        with self._draft(draft, rows, lambda _: None) as if_whole:
            self._client.update(
                f"""DELETE {{ GRAPH {graph} {{ {graph} ?oldPart ?old }} }}
                INSERT {{ GRAPH {graph} {{ {graph} ?part ?new }} }}
                WHERE {{ {if_whole}
                  {{ GRAPH <{draft}> {{ {graph} ?part ?new }} }}
                  UNION {{
                    GRAPH {graph} {{ {graph} ?oldPart ?old }}
                    FILTER NOT EXISTS {{ GRAPH <{draft}> {{ {graph} ?oldPart ?old }} }}
                  }}
                }}"""
            )

    def check_writable(self, owner: str, graph: IndexedGraph, targets: Sequence[str]) -> None:
        """The run's claim was a write already."""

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
        if not plan.is_empty:
            self._apply(plan, owner, run)
        self._tidy(owner)
        return Missed()

    def runs(self) -> dict[str, dict[str, int]]:
        names = (
            graph.removeprefix(JOB_IRI).partition(":")[0] for graph in self._own_graphs(JOB_IRI, ":marks")
        )
        runs = {unquote(name): self._runs_of(unquote(name)) for name in names}
        return {owner: counts for owner, counts in runs.items() if counts}

    def remove(self, owner: str, run: str | None) -> None:
        (triples, marks), held = _graphs(owner), self._claim.held
        chosen = f"?statement <{_PROV}wasGeneratedBy> {'?run' if run is None else sparql.iri(RUN_IRI + run)}"
        updates = [
            f"""DELETE {{ GRAPH {triples} {{ ?s ?p ?o }} GRAPH {marks} {{ ?statement ?own ?ownValue }} }}
            WHERE {{ {held}
              {{ SELECT ?statement ?s ?p ?o WHERE {{
                GRAPH {marks} {{ {chosen} . {_STATEMENT} }} FILTER NOT EXISTS {{ {_noted(marks)} }}
              }} }}
              GRAPH {marks} {{ ?statement ?own ?ownValue }} }}""",
            f"""DELETE {{ GRAPH {marks} {{ ?statement ?own ?ownValue }} }}
            WHERE {{ {held} GRAPH {marks} {{ {chosen} ; ?own ?ownValue }}
              FILTER(STRSTARTS(STR(?own), "{VOCABULARY}") || ?own = <{_PROV}wasGeneratedBy>) }}""",
        ]
        if owner == EXPORT_OWNER and not run:
            updates.append(
                f"DELETE {{ GRAPH {triples} {{ ?s ?p ?o }} }} WHERE {{ {held} GRAPH {triples} {{ ?s ?p ?o }} }}"
            )
        self._client.update(" ;\n".join(updates))
        self._tidy(owner)

    def edited(self, owner: str, options: StoreOptions) -> list[Written]:
        return [old for old in self._written(owner) if old.edited]

    def _written(self, owner: str) -> list[Written]:
        """A triple with no marks is a person's, unless an exported update wrote it."""
        facts, marks = _graphs(owner)
        self._check_version(owner)
        described = f"""GRAPH {marks} {{
              {_STATEMENT} ; <{VOCABULARY}confidence> ?confidence ; <{VOCABULARY}score> ?score ;
                <{_PROV}wasGeneratedBy> ?run
              OPTIONAL {{ ?statement <{VOCABULARY}rule> ?reason }}
              OPTIONAL {{ ?statement <{VOCABULARY}probability> ?measured }}
            }} BIND(COALESCE(?reason, "") AS ?rule) BIND(COALESCE(STR(?measured), "") AS ?probability)"""

        def rows(where: str, *more: str) -> dict[tuple[str, str, str], tuple[str, ...]]:
            found = all_rows(
                self._client, ["s", "p", "text", "type", "tag", *more], f"{where} {_PARTS_OF_OBJECT}"
            )
            return {
                _triple(s, p, self._whole.as_loaded(text, datatype) or text, datatype, tag): tuple(rest)
                for s, p, text, datatype, tag, *rest in found
            }

        marked, written = rows(described, "confidence", "score", "probability", "rule", "run"), []
        held = rows(f"GRAPH {facts} {{ ?s ?p ?o }} FILTER(isIRI(?s) && !isBlank(?o))")
        noted = rows(f"{_noted(marks)} GRAPH {marks} {{ {_STATEMENT} }}")
        for triple in held | marked:
            confidence, score, probability, rule, run = marked.get(triple, ("0", "0", "", "", ""))
            fact = Fact(
                *triple,
                float(confidence),
                float(score),
                rule,
                None,
                float(probability) if probability else None,
            )
            is_edited = triple in noted or (triple not in marked and owner != EXPORT_OWNER)
            written.append(Written(fact, run.removeprefix(RUN_IRI), triple not in held, edited=is_edited))
        return written

    def _check_version(self, owner: str, part: str = "marks", newest: int = VERSION) -> None:
        marks = sparql.iri(job_graph(owner, part))
        query = f"SELECT ?version WHERE {{ GRAPH {marks} {{ {marks} <{VOCABULARY}format> ?version }} }}"
        for row in self._client.select(query):
            found = row["version"]["value"]
            check_version(int(found) if found.isdecimal() else found, self.name, newest)

    def _runs_of(self, owner: str) -> dict[str, int]:
        """An exported update writes facts that belong to no run. In old marks a fact may have several."""
        facts, marks = _graphs(owner)
        by_run = f"""SELECT ?run (COUNT(*) AS ?count) WHERE {{
              {{ SELECT ?statement (MIN(STR(?any)) AS ?run) WHERE {{
                GRAPH {marks} {{ ?statement <{_PROV}wasGeneratedBy> ?any }}
              }} GROUP BY ?statement }}
            }} GROUP BY ?run HAVING(COUNT(*) > 0)"""
        rows = sorted(all_rows(self._client, ["run", "count"], by_run))
        runs = {run.removeprefix(RUN_IRI): int(count) for run, count in rows}
        others = totals(self._client, f"GRAPH {facts} {{ ?s ?p ?o }}")["all"] - sum(runs.values())
        return {"": others, **runs} if others > 0 and owner == EXPORT_OWNER else runs

    def _apply(self, plan: Plan, owner: str, run: str) -> None:
        (facts, marks), name = _graphs(owner), job_graph(owner, f"draft:{run}")
        draft, changes = sparql.iri(name), _changes(plan, job_graph(owner, "facts"), run)
        with (
            track("Writing", len(plan.added) + len(plan.updated) + len(plan.retracted)) as advance,
            self._draft(name, changes, advance) as if_whole,
        ):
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
                  {if_whole}
                  {{ GRAPH {draft} {{
                    ?statement a kglnn:Retraction ; rdf:subject ?oldS ; rdf:predicate ?oldP ; rdf:object ?oldO
                  }} }}
                  UNION {{
                    GRAPH {draft} {{ ?statement rdf:subject ?any }} GRAPH {marks} {{ ?statement ?oldMark ?oldValue }}
                    FILTER NOT EXISTS {{ GRAPH {draft} {{ ?statement a rdf:Statement ; ?oldMark ?oldValue }} }}
                  }}
                  UNION {{ GRAPH {draft} {{ {_STATEMENT} ; a rdf:Statement }} }}
                  UNION {{ GRAPH {draft} {{ ?statement a rdf:Statement ; ?mark ?value }} }}
                  MINUS {{ SELECT DISTINCT ?statement WHERE {{ {_noted(marks)} }} }}
                }}"""
            )

    @contextmanager
    def _draft(self, name: str, parts: Iterator[str], advance: Callable[[int], None]) -> Iterator[str]:
        """Uploads a draft, and gives the pattern that an update must join: it is whole, and the run has its lease."""
        draft = sparql.iri(name)
        try:
            batches = self._fill(draft, parts, advance)
            counted = f"{{ SELECT (COUNT(*) AS ?batches) WHERE {{ {_batches_in(draft)} }} }}"
            yield f"{self._claim.held} {counted} FILTER(?batches = {batches})"
            self._claim.confirm()
            if totals(self._client, _batches_in(draft))["all"] != batches:
                raise KgLnnError(
                    f"{self.name} did not keep this run's draft graph; it is safe to run the command again"
                )
        finally:
            with suppress(KgLnnError):  # The next run clears it away.
                self._client.drop([name])

    def _fill(self, draft: str, parts: Iterator[str], advance: Callable[[int], None]) -> int:
        """Returns the number of batches. They are halved until the server takes them."""
        size, batches, waiting = BATCH, 0, list[str]()
        while waiting := waiting or list(islice(parts, size)):
            heading = f"{draft} {_IS_OURS} ; <{VOCABULARY}batch> {batches + 1} ."
            batch = waiting[:size]
            self._claim.confirm()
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
        """Clears away the drafts of dead runs, each run that has no fact left, and the job if it has none."""
        (facts, marks), held = _graphs(owner), self._claim.held
        drafts = self._own_graphs(job_graph(owner, "draft:"))
        left = (
            f"{facts} {{ ?s ?p ?o }}" if owner == EXPORT_OWNER else f"{marks} {{ ?s prov:wasGeneratedBy ?o }}"
        )
        self._client.update(
            f"""{_PREFIXES}
            DELETE {{ GRAPH {marks} {{ ?run ?mark ?value }} }} WHERE {{ {held} GRAPH {marks} {{
              ?run a prov:Activity ; ?mark ?value FILTER NOT EXISTS {{ ?statement prov:wasGeneratedBy ?run }}
            }} }} ;
            DELETE {{ GRAPH {marks} {{ ?subject ?mark ?value }} }} WHERE {{
              {{ FILTER NOT EXISTS {{ GRAPH {left} }} }}
              {held} VALUES ?subject {{ {facts} {marks} <{SOFTWARE_IRI}> }} GRAPH {marks} {{ ?subject ?mark ?value }}
            }}"""
        )
        self._claim.confirm()
        self._client.drop(drafts)

    def _own_graphs(self, start: str, end: str = "") -> list[str]:
        tests = f"STRSTARTS(STR(?g), {sparql.string(start)})" + f' && STRENDS(STR(?g), "{end}")' * bool(end)
        return sorted(
            graph
            for (graph,) in all_rows(self._client, ["g"], f"GRAPH ?g {{ ?g {_IS_OURS} }} FILTER({tests})")
        )


def _noted(marks: str) -> str:
    """A pattern for each ?statement that a person has said something about."""
    return f"""GRAPH {marks} {{ ?statement ?topic ?note FILTER(
          !STRSTARTS(STR(?topic), "{VOCABULARY}")
          && !(?topic = <{_RDF}type> && isIRI(?note) && ?note = <{_RDF}Statement>)
          && ?topic NOT IN (<{_RDF}subject>, <{_RDF}predicate>, <{_RDF}object>, <{_PROV}wasGeneratedBy>)
        ) }}"""


def _batches_in(draft: str) -> str:
    return f"GRAPH {draft} {{ {draft} <{VOCABULARY}batch> ?number }}"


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
    added = set(map(as_rdf, plan.added))
    for old in (one for one in plan.retracted if as_rdf(one.fact) not in added):
        kind, *ends = islice(describe_fact(as_rdf(old.fact), old.fact, graph, run), 4)
        retraction = Triple(kind.subject, kind.predicate, NamedNode(f"{VOCABULARY}Retraction"))
        yield "".join(map(_line, [retraction, *ends]))


def _line(triple: Triple) -> str:
    value: object = triple.object
    if isinstance(value, Literal):
        value = sparql.string(value.value) + str(value).rpartition('"')[2]
    return f"{triple.subject} {triple.predicate} {value} .\n"
