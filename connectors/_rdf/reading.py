"""Turns RDF statements into a graph's facts, types, values and labels, and accounts for the rest."""

import hashlib
import io
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any, NamedTuple

from pyoxigraph import DefaultGraph, Literal, NamedNode, Quad, RdfFormat, Triple

from kg_lnn._base.errors import KgLnnError
from kg_lnn._export.sparql.text import LABEL_RANKS, RDF_TYPE, WELL_KNOWN_PREFIXES
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._graph.display import is_foreign
from kg_lnn._graph.marks import JOB_IRI, OWN_IRI
from kg_lnn._graph.names import Directory, Vocabulary
from kg_lnn._graph.origin import DEFAULT_GRAPH
from kg_lnn._graph.values import LONG_TEXTS, LONGEST_TEXT, OTHERS, XSD, ValueName, literal_value
from .parsing import Document


class RdfLiteral(NamedTuple):
    text: str
    datatype: str
    language: str | None  # with its direction, if it has one


_Statement = tuple[str, str, str | RdfLiteral]
_PLAIN = ("", f"{XSD}string")
_BLANK = "_:"
ROLES = [WELL_KNOWN_PREFIXES["rdf"] + role for role in ("subject", "predicate", "object")]


def tag_of(datatype: str, language: str | None) -> str:
    return f"@{language}" if language else "" if datatype in _PLAIN else datatype


class RdfReader:
    """Adds any number of documents to one builder. Call `finish` after the last."""

    def __init__(
        self,
        builder: GraphBuilder,
        graphs: Collection[str] = (),
        base: str | None = None,
        lenient: bool = False,
    ) -> None:
        self._builder, self._graphs, self._base, self._lenient = builder, graphs, base, lenient
        self._blank_nodes = 0
        self._best_labels: dict[str, tuple[bool, int, str]] = {}
        self._graphs_met: dict[str, bool] = {}  # whether each is read
        # What kg-lnn's own provenance says: by statement and property, each object as often as it was said.
        self._described = defaultdict[tuple[str, str], list[str | None]](list)

    def read(self, file: io.BufferedReader, name: str, syntax: RdfFormat) -> None:
        """Blank nodes are numbered by first appearance: the parser's own ids are random, or clash between files."""
        document = Document(file, name, syntax, self._base, lenient=self._lenient)
        self._add(document.quads(), None, has_graphs=syntax.supports_datasets)
        self._builder.left_out["bad"] += document.bad
        for prefix, iri in document.prefixes.items():
            self._builder.prefixes.setdefault(prefix, iri)

    def read_rdflib(self, graph: Any) -> None:
        """By way of N-Quads, so that literals, types and labels are treated exactly as in a file."""
        try:
            text = graph.serialize(format="nquads" if graph.context_aware else "nt", encoding="utf-8")
        except Exception as error:  # rdflib raises a bare Exception for a bad IRI.
            raise KgLnnError(f"cannot read the rdflib graph: {error}") from error
        text = text.replace(b" <urn:x-rdflib:default> .\n", b" .\n")
        file: Any = io.BufferedReader(io.BytesIO(text))
        document = Document(file, "the rdflib graph", RdfFormat.N_QUADS, None, lenient=self._lenient)
        with_blanks: list[_Statement] = []
        self._add(document.quads(), with_blanks, has_graphs=True)
        self.add_unordered(with_blanks)
        self._builder.left_out["bad"] += document.bad
        for prefix, iri in graph.namespaces():
            if f"<{iri}".encode() in text:  # rdflib binds dozens of its own.
                self._builder.prefixes.setdefault(prefix, str(iri))

    def add_link(self, subject: str, predicate: str, value: str) -> None:
        if subject.startswith(OWN_IRI):
            self._builder.left_out["inferred"] += 1
            self._describe(subject, predicate, value)
        elif predicate == RDF_TYPE:
            self._builder.add_type(subject, value)
        else:
            self._builder.add_fact(subject, predicate, value)

    def add_unordered(self, statements: list[_Statement]) -> None:
        """For a source without an order: numbers its blank nodes, named "_:…", by what surrounds them."""
        links = [(subject, name, value) for subject, name, value in statements if isinstance(value, str)]
        marks = {node: "" for link in links for node in link[::2] if node.startswith(_BLANK)}
        distinct = 0
        for _ in range(20):
            around: dict[str, list[str]] = {node: [mark] for node, mark in marks.items()}
            for subject, predicate, value in links:
                around.get(subject, []).append(f">{predicate} {marks.get(value, value)}")
                around.get(value, []).append(f"<{predicate} {marks.get(subject, subject)}")
            marks = {
                node: hashlib.sha256("\n".join(sorted(seen)).encode()).hexdigest()
                for node, seen in around.items()
            }
            if distinct == (distinct := len(set(marks.values()))):
                break
        names = {
            node: f"_:b{i}" for i, node in enumerate(sorted(marks, key=marks.__getitem__), self._blank_nodes)
        }
        self._blank_nodes += len(names)
        for subject, predicate, term in statements:
            if isinstance(term, str):
                self.add_link(names.get(subject, subject), predicate, names.get(term, term))
            elif subject in names:
                self.add_literal(names[subject], predicate, *term)

    def wants(self, predicate: str) -> bool:
        """Whether the predicate's literals are of any use."""
        builder = self._builder
        is_name = predicate in LABEL_RANKS or builder.display_names.may_name(predicate)
        return is_name or (builder.reads_values and not builder.withholds(predicate))

    def add_literal(self, node: str, predicate: str, text: str, datatype: str, language: str | None) -> None:
        builder, value = self._builder, literal_value(text, datatype)
        if node.startswith(OWN_IRI):
            self._describe(node, predicate, value and ValueName(value, tag_of(datatype, language)))
            return
        if predicate in LABEL_RANKS:
            self.offer_label(node, predicate, text, language)
        if value and builder.display_names.may_name(predicate):
            builder.display_names.offer(node, predicate, text, language)
        if not builder.reads_values:
            return
        if value is None:
            builder.leave_out_values(
                predicate, LONG_TEXTS if len(text) > LONGEST_TEXT else OTHERS, nodes=[node]
            )
            return
        tag = tag_of(datatype, language)
        # Properties and classes have labels too.
        (builder.add_value_if_entity if predicate in LABEL_RANKS else builder.add_value)(
            node, predicate, value, tag
        )

    def offer_label(self, node: str, predicate: str, text: str, language: str | None) -> None:
        """English or untagged wins, then skos:prefLabel, then the alphabet: never the order of the file."""
        self._builder.display_names.properties.add(predicate)
        offer = (is_foreign(language), LABEL_RANKS[predicate], " ".join(text.split()))
        if offer[2] and offer <= self._best_labels.get(node, offer):
            self._best_labels[node] = offer
            self._builder.labels[node] = offer[2]

    def admits(self, graph: str) -> bool:
        """Whether a graph is read. Those that kg-lnn keeps in a store are read only if asked for."""
        if graph not in self._graphs_met:
            self._graphs_met[graph] = graph in self._graphs if self._graphs else not graph.startswith(JOB_IRI)
        return self._graphs_met[graph]

    def finish(self) -> None:
        builder = self._builder
        if self._described:
            builder.withdraw(self._inferred())
        for graph in self._graphs:
            if graph not in self._graphs_met:
                raise KgLnnError(Directory("graph", sorted(self._graphs_met), Vocabulary()).unknown(graph))
        named = any(read and graph != DEFAULT_GRAPH for graph, read in self._graphs_met.items())
        builder.origin = replace(
            builder.origin, kind="rdf", graphs=tuple(self._graphs), has_named_graphs=named
        )
        for prefix, iri in WELL_KNOWN_PREFIXES.items():
            if iri not in builder.prefixes.values() and builder.uses_namespace(iri):
                builder.prefixes.setdefault(prefix, iri)

    def _describe(self, statement: str, predicate: str, term: str | None) -> None:
        if predicate in ROLES:
            self._described[statement, predicate].append(term)

    def _inferred(self) -> Iterator[tuple[str, str, str]]:
        """The facts that the provenance is about, once for each time that it was read."""
        for statement in {statement for statement, _ in self._described}:
            for head, name, tail in zip(
                *(self._described.get((statement, role), ()) for role in ROLES), strict=False
            ):
                if tail is not None:
                    yield str(head), str(name), tail

    def _add(self, quads: Iterable[Quad], with_blanks: list[_Statement] | None, *, has_graphs: bool) -> None:
        """`with_blanks` takes the links of blank nodes, if they are to be numbered later.

        Each look at a part of a quad makes an object, so this looks as little as it can.
        """
        blank_names = defaultdict[str, str](map("_:b{}".format, count(self._blank_nodes)).__next__)
        add_fact, add_type = self._builder.add_fact, self._builder.add_type
        literals = filtered = 0
        wants, of_blanks = cache(self.wants), list[tuple[str, str, RdfLiteral]]()
        last_graph: object = None
        admitted = has_graphs or self.admits(DEFAULT_GRAPH)
        quad: Any
        for quad in quads:
            if has_graphs and (graph := quad.graph_name) != last_graph:
                last_graph = graph
                admitted = self.admits(DEFAULT_GRAPH if type(graph) is DefaultGraph else graph.value)
            relation, value = quad.predicate.value, quad.object
            kind = type(value)
            if not admitted or kind is Triple:  # a term of RDF 1.2
                filtered += 1
                continue
            if kind is Literal:
                literals += 1
                if wants(relation):
                    if (language := value.language) and value.direction:
                        language += f"--{value.direction}"
                    # A text with a language has no other datatype to look at.
                    subject, parts = (
                        quad.subject,
                        (value.value, "" if language else value.datatype.value, language),
                    )
                    if type(subject) is NamedNode:
                        self.add_literal(subject.value, relation, *parts)
                    else:
                        of_blanks.append((subject.value, relation, RdfLiteral(*parts)))
                        if relation in LABEL_RANKS:
                            _ = blank_names[subject.value]
                continue
            subject = quad.subject
            head = subject.value if type(subject) is NamedNode else blank_names[subject.value]
            tail = value.value if kind is NamedNode else blank_names[value.value]
            if with_blanks is not None and _BLANK in (head[:2], tail[:2]):
                with_blanks.append((head, relation, tail))
            elif head.startswith(OWN_IRI):
                self.add_link(head, relation, tail)
            elif relation == RDF_TYPE:
                add_type(head, tail)
            else:
                add_fact(head, relation, tail)
        # These come last, so that blank nodes have the same numbers with values and without.
        for blank, relation, literal in of_blanks:
            if blank in blank_names and with_blanks is None:
                self.add_literal(blank_names[blank], relation, *literal)
            elif blank in blank_names and with_blanks is not None:
                with_blanks.append((blank_names[blank], relation, literal))
        self._builder.left_out.update(literals=literals, filtered=filtered)
        self._blank_nodes += len(blank_names) if with_blanks is None else 0
