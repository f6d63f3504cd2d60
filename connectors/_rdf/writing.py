"""Scored facts as plain RDF 1.1. Nothing in it depends on the time or on chance."""

import hashlib
import io
import logging
import pickle
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

from pyoxigraph import BaseDirection, DefaultGraph, Literal, NamedNode, Quad, RdfFormat, Triple, serialize

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._export.sparql.text import RDF_TYPE, STAND_IN_BASE, WELL_KNOWN_PREFIXES
from kg_lnn._graph.marks import OWN_IRI, VOCABULARY
from kg_lnn._graph.names import TYPE_RELATION, node_text
from kg_lnn._graph.values import ValueName
from kg_lnn._inference.results import Fact
from kg_lnn.connectors._changes import DIGITS
from .parsing import checked_iri

_log = logging.getLogger("kg_lnn")
_RDF, _PROV, _XSD = (WELL_KNOWN_PREFIXES[prefix] for prefix in ("rdf", "prov", "xsd"))
RUN_IRI, SOFTWARE_IRI = f"{OWN_IRI}run:", f"{OWN_IRI}software"
PROVENANCE_PREFIXES = {"kglnn": VOCABULARY, "prov": _PROV, "rdf": _RDF}
_TYPE = NamedNode(RDF_TYPE)
_MOST_BYTES_HELD = 1 << 20


def obstacle_in_rdf(fact: Fact) -> str | None:
    """No other document can refer to a blank node."""
    nodes = (node for node in (fact.head, fact.tail) if not isinstance(node, ValueName))
    return "blank_node" if any(node_text(node).startswith("_:") for node in nodes) else None


def as_rdf(fact: Fact) -> Triple:
    relation = RDF_TYPE if fact.relation == TYPE_RELATION else fact.relation
    names = node_text(fact.head), relation, node_text(fact.tail)
    for name, node in zip(names, (fact.head, relation, fact.tail), strict=True):
        try:
            _ = isinstance(node, ValueName) or NamedNode(name if isinstance(node, str) else "")
        except ValueError as error:
            raise KgLnnError(
                f"cannot write {name!r} as RDF, since it is not an IRI; write a .tsv or .csv file"
            ) from error
    return Triple(
        NamedNode(names[0]),
        NamedNode(relation),
        _literal(fact.tail) if isinstance(fact.tail, ValueName) else NamedNode(names[2]),
    )


def _literal(name: ValueName) -> Literal:
    if name.tag.startswith("@"):
        language, _, direction = name.tag[1:].partition("--")
        return Literal(
            str(name), language=language, direction=BaseDirection(direction) if direction else None
        )
    return Literal(name.lexical_form, datatype=NamedNode(name.tag or f"{_XSD}string"))


def describe_fact(triple: Triple, fact: Fact, graph: str, run: str) -> Iterator[Triple]:
    """A reified statement, whose IRI follows from the triple and its graph."""
    statement = NamedNode(f"{OWN_IRI}statement:{_digest(f'{triple} {graph}')}")
    yield Triple(statement, _TYPE, NamedNode(f"{_RDF}Statement"))
    for role, term in zip(("subject", "predicate", "object"), triple, strict=True):
        yield Triple(statement, NamedNode(_RDF + role), term)
    for name in ("confidence", "score", "probability"):
        if (value := getattr(fact, name)) is not None:
            decimal = Literal(f"{value:.{DIGITS}f}", datatype=NamedNode(f"{_XSD}decimal"))
            yield Triple(statement, NamedNode(VOCABULARY + name), decimal)
    if fact.rule:
        yield Triple(statement, NamedNode(f"{VOCABULARY}rule"), Literal(fact.rule))
    yield Triple(statement, NamedNode(f"{_PROV}wasGeneratedBy"), NamedNode(RUN_IRI + run))


def describe_runs(runs: Iterable[str]) -> Iterator[Triple]:
    agent = NamedNode(SOFTWARE_IRI)
    for run in runs:
        yield Triple(NamedNode(RUN_IRI + run), _TYPE, NamedNode(f"{_PROV}Activity"))
        yield Triple(NamedNode(RUN_IRI + run), NamedNode(f"{_PROV}wasAssociatedWith"), agent)
    yield Triple(agent, _TYPE, NamedNode(f"{_PROV}SoftwareAgent"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class RdfOutput:
    """The statements for some facts. `counts` is complete once they have been written."""

    def __init__(self, facts: Iterable[Fact], graph: str | None, provenance: bool) -> None:
        self._facts, self._provenance = facts, provenance
        self._graph = None if graph is None else checked_iri(graph, "the output graph")
        self.counts = Counter[str]()

    def to_file(self, file: IO[bytes], syntax: RdfFormat, prefixes: Mapping[str, str]) -> None:
        prefixes = {**(PROVENANCE_PREFIXES if self._provenance else {}), **prefixes}
        usable = {p: iri for p, iri in prefixes.items() if re.fullmatch(r"([^\W\d_]([\w.-]*[\w-])?)?", p)}
        has_relative_iris = syntax in (RdfFormat.TURTLE, RdfFormat.TRIG, RdfFormat.N3)
        output: Any = _RelativeAgain(file) if has_relative_iris else file
        quads = (
            Quad(t.subject, t.predicate, t.object, self._graph or DefaultGraph()) for t in self._triples()
        )
        try:
            serialize(quads, output, syntax, prefixes=dict(sorted(usable.items())))
        except ValueError as error:
            raise KgLnnError(f"cannot write {syntax.name}: {error}") from error
        if self.counts["relative"] and not has_relative_iris:
            _log.warning(
                "relative IRIs were written under %s; read with %s for another", STAND_IN_BASE, option("base")
            )

    def to_rdflib(self, destination: Any, prefixes: Mapping[str, str]) -> None:
        from rdflib import Literal as RdflibLiteral
        from rdflib import URIRef

        def converted(term: Any) -> Any:
            if isinstance(term, NamedNode):
                return URIRef(term.value)
            if term.language:
                return RdflibLiteral(term.value, lang=term.language)
            return RdflibLiteral(
                term.value, datatype=None if term.datatype.value == f"{_XSD}string" else term.datatype.value
            )

        if self._graph and not destination.context_aware:
            raise KgLnnError("an rdflib Graph has no named graphs; give a Dataset")
        triples = [tuple(map(converted, triple)) for triple in self._triples()]  # so that a failure adds none
        graph = destination.get_context(URIRef(self._graph.value)) if self._graph else destination
        for triple in triples:
            graph.add(triple)
        for prefix, iri in prefixes.items():
            destination.bind(prefix, iri, override=False)

    def _triples(self) -> Iterator[Triple]:
        """The run's IRI follows from all the facts, so those wait on disk to be described."""
        digest = hashlib.sha256()
        with tempfile.SpooledTemporaryFile(_MOST_BYTES_HELD) as waiting:
            for fact in self._facts:
                if obstacle_in_rdf(fact):
                    self.counts["blank"] += 1
                    continue
                triple = as_rdf(fact)
                self.counts["written"] += 1
                self.counts["relative"] += STAND_IN_BASE in str(triple)
                yield triple
                if self._provenance:
                    digest.update(b"\n" * bool(waiting.tell()) + f"{triple} {fact.score:.{DIGITS}f}".encode())
                    pickle.dump(fact, waiting)
            if waiting.tell():
                waiting.seek(0)
                graph, run = self._graph.value if self._graph else "", digest.hexdigest()[:32]
                for fact in (pickle.load(waiting) for _ in range(self.counts["written"])):
                    yield from describe_fact(as_rdf(fact), fact, graph, run)
                yield from describe_runs([run])
        if self.counts["blank"]:
            _log.warning(
                "left out %d facts about blank nodes, which another file cannot refer to",
                self.counts["blank"],
            )


class _RelativeAgain(io.RawIOBase):
    """Writes as relative the IRIs that were, so that they resolve as the source's do.

    The serializer's own base would also cut the scheme off other IRIs.
    """

    _RESOLVED = re.compile(b"<" + re.escape(STAND_IN_BASE.encode()) + rb"([^/#?>]*:|/)?")

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._unfinished = file, b""

    def write(self, data: Any) -> int:
        lines, newline, self._unfinished = (self._unfinished + bytes(data)).rpartition(b"\n")
        self._file.write(
            self._RESOLVED.sub(lambda found: b"<./" + found[1] if found[1] else b"<", lines + newline)
        )
        return len(data)
