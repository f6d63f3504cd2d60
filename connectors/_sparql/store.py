"""Carries out a plan at a SPARQL endpoint.

The changes go to a draft graph in batches, and one operation then applies them all. So a run that
fails leaves the job's facts as they were.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote

from pyoxigraph import Literal, NamedNode, Triple

from ..._builder import GraphBuilder
from ..._errors import KgLnnError
from ..._export import sparql_text as sparql
from ..._marks import INFERRED_GRAPH, JOB_IRI, VERSION, VOCABULARY, job_graph
from ..._names import TYPE_RELATION
from ..._plan import Plan, Written
from ..._progress import track
from ..._results import Fact
from .._rdf_writing import PROVENANCE_PREFIXES, RUN_IRI, as_rdf, describe_fact, describe_runs, obstacle_in_rdf
from .._stores import StoreOptions, check_version
from .client import Client
from .paging import all_rows, totals
from .reading import read_endpoint

BATCH = 1000  # facts, of about eight triples each
_ATTEMPTS = 3
_PREFIXES = "".join(f"PREFIX {prefix}: <{iri}>\n" for prefix, iri in PROVENANCE_PREFIXES.items())
_RDF, _PROV = PROVENANCE_PREFIXES["rdf"], PROVENANCE_PREFIXES["prov"]
_STATEMENT = f"?statement <{_RDF}subject> ?s ; <{_RDF}predicate> ?p ; <{_RDF}object> ?o"
_IS_OURS = f"a <{INFERRED_GRAPH}>"


class SparqlStore:
    def __init__(self, client: Client, options: StoreOptions) -> None:
        self._client, self.name, self._options = client, client.name, options

    def read(self, builder: GraphBuilder, owner: str | None = None) -> list[Written]:
        if owner is not None and any(graph.startswith(JOB_IRI) for graph in self._options.graphs):
            raise KgLnnError("a job cannot read a graph that kg-lnn writes")
        read_endpoint(self._client, builder, self._options.graphs, lenient=self._options.lenient)
        return [] if owner is None else self._written(owner)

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

    def apply(self, plan: Plan, owner: str, run: str) -> Counter[str]:
        """The run that finishes first clears away all of the job's drafts, so an overlapping one starts over."""
        if not (plan.is_empty or any(self._try_to_apply(plan, owner, run) for _ in range(_ATTEMPTS))):
            raise KgLnnError(
                f"{self.name} did not keep this run's draft graph; is another run of the job {owner!r} going on?"
            )
        self._drop(self._own_graphs(job_graph(owner, "draft:")))
        if not plan.is_empty:
            self._tidy(owner)
        return Counter()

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
              OPTIONAL {{ ?statement <{VOCABULARY}rule> ?text }}
            }} BIND(COALESCE(?text, "") AS ?rule)"""
        columns = ["s", "p", "o", "confidence", "score", "rule", "run"]
        marked = {row[:3]: row[3:] for row in all_rows(self._client, columns, described)}
        held = f"GRAPH {facts} {{ ?s ?p ?o }} FILTER(isIRI(?s) && isIRI(?o))"
        written = []
        for s, p, o in all_rows(self._client, columns[:3], held):
            confidence, score, rule, run = marked.get((s, p, o), ("0", "0", "", ""))
            relation = TYPE_RELATION if p == sparql.RDF_TYPE else p
            fact = Fact(s, relation, o, float(confidence), float(score), rule)
            written.append(Written(fact, run.removeprefix(RUN_IRI)))
        return written

    def _check_version(self, owner: str) -> None:
        marks = _graphs(owner)[1]
        query = f"SELECT ?version WHERE {{ GRAPH {marks} {{ {marks} <{VOCABULARY}format> ?version }} }}"
        for row in self._client.select(query):
            found = row["version"]["value"]
            check_version(int(found) if found.isdecimal() else found, self.name)

    def _runs_of(self, owner: str) -> dict[str, int]:
        """An exported update writes facts that belong to no run."""
        facts, marks = _graphs(owner)
        by_run = f"""SELECT ?run (COUNT(*) AS ?count) WHERE {{
              GRAPH {marks} {{ ?statement <{_PROV}wasGeneratedBy> ?run }}
            }} GROUP BY ?run HAVING(COUNT(*) > 0)"""
        rows = sorted(all_rows(self._client, ["run", "count"], by_run))
        runs = {run.removeprefix(RUN_IRI): int(count) for run, count in rows}
        others = totals(self._client, f"GRAPH {facts} {{ ?s ?p ?o }}")["all"] - sum(runs.values())
        return {"": others, **runs} if others > 0 else runs

    def _try_to_apply(self, plan: Plan, owner: str, run: str) -> bool:
        """Returns whether the draft stayed whole. If it did not, all or none of it was applied."""
        facts, marks = _graphs(owner)
        draft = sparql.iri(job_graph(owner, f"draft:{run}"))
        changes, batches = _changes(plan, job_graph(owner, "facts"), run), 0
        with track("Writing", len(plan.added) + len(plan.updated) + len(plan.retracted)) as advance:
            while batch := list(islice(changes, BATCH)):
                batches += 1
                heading = f"{draft} {_IS_OURS} ; <{VOCABULARY}batch> {batches} ."
                self._client.update(f"INSERT DATA {{ GRAPH {draft} {{\n{heading}\n{''.join(batch)}}} }}")
                advance(len(batch))
        numbers = f"GRAPH {draft} {{ {draft} <{VOCABULARY}batch> ?number }}"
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
              {{ SELECT (COUNT(*) AS ?batches) WHERE {{ {numbers} }} }} FILTER(?batches = {batches})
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
        return totals(self._client, numbers)["all"] == batches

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
    if isinstance(value, Literal) and value == Literal(value.value):
        value = sparql.string(value.value)
    return f"{triple.subject} {triple.predicate} {value} .\n"
