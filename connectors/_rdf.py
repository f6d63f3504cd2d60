"""Reads RDF with pyoxigraph, which never touches the network."""

import codecs
import re
from collections.abc import Iterable
from io import BufferedReader

from pyoxigraph import BlankNode, Literal, NamedNode, Quad, RdfFormat, parse

from .._builder import GraphBuilder
from .._errors import KgLnnError

RDF_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
SYNTAXES = {
    "ttl": RdfFormat.TURTLE,
    "nt": RdfFormat.N_TRIPLES,
    "nq": RdfFormat.N_QUADS,
    "trig": RdfFormat.TRIG,
    "n3": RdfFormat.N3,
    "rdf": RdfFormat.RDF_XML,
    "owl": RdfFormat.RDF_XML,
    "xml": RdfFormat.RDF_XML,
    "jsonld": RdfFormat.JSON_LD,
    "json": RdfFormat.JSON_LD,
}
# Relative IRIs resolve against this and not against the file's place, so that names survive a move.
_BASE = "http://relative.invalid/"
_LABEL_RANKS = {
    "http://www.w3.org/2004/02/skos/core#prefLabel": 0,
    "http://www.w3.org/2000/01/rdf-schema#label": 1,
}
_NESTED_ENTITY = re.compile(rb"""<!ENTITY\s[^"'>]*(?:"[^"]*|'[^']*)&(?!#|amp;|lt;|gt;|quot;|apos;)""")


class RdfReader:
    """Adds any number of documents to one builder."""

    def __init__(self, builder: GraphBuilder) -> None:
        self._builder = builder
        self._blank_nodes = 0
        self._best_labels: dict[str, tuple[bool, int, str]] = {}

    def read(self, file: BufferedReader, name: str, syntax: RdfFormat) -> None:
        beginning = file.peek()
        if beginning.startswith(codecs.BOM_UTF8):
            file.read(len(codecs.BOM_UTF8))
        if syntax == RdfFormat.RDF_XML and _NESTED_ENTITY.search(beginning):
            raise KgLnnError(
                f"{name}: an XML entity is defined through another, which can expand without bound"
            )
        try:
            parser = parse(file, syntax, base_iri=_BASE)
            self._add(parser)
        except SyntaxError as error:
            place = f"{name}:{error.lineno}" if error.lineno else name
            cause = re.sub(r"^Parser error (at|between) .*?: ", "", error.msg)
            raise KgLnnError(f"{place}: not valid {syntax.name}: {cause}") from error
        for prefix, iri in parser.prefixes.items():
            self._builder.prefixes.setdefault(prefix, iri)

    def _add(self, quads: Iterable[Quad]) -> None:
        builder = self._builder
        blank_names: dict[str, str] = {}

        def name_of(node: NamedNode | BlankNode) -> str:
            if type(node) is NamedNode:
                return node.value
            # Numbered by first appearance, since the parser's own ids are random or clash between files.
            return blank_names.setdefault(node.value, f"_:b{self._blank_nodes + len(blank_names)}")

        for subject, predicate, value, _ in quads:
            relation = predicate.value
            if type(value) is Literal:
                builder.left_out["literals"] += 1
                if relation in _LABEL_RANKS:
                    self._offer_label(name_of(subject), value, _LABEL_RANKS[relation])
            elif not isinstance(value, NamedNode | BlankNode) or not isinstance(
                subject, NamedNode | BlankNode
            ):
                builder.left_out["triple_terms"] += 1
            elif relation == RDF_TYPE:
                builder.add_type(name_of(subject), name_of(value))
            else:
                builder.add_fact(name_of(subject), relation, name_of(value))
        self._blank_nodes += len(blank_names)

    def _offer_label(self, node: str, label: Literal, rank: int) -> None:
        """English or untagged wins, then skos:prefLabel, then the alphabet: never the order of the file."""
        offer = ((label.language or "en").partition("-")[0] != "en", rank, " ".join(label.value.split()))
        if offer[2] and offer <= self._best_labels.get(node, offer):
            self._best_labels[node] = offer
            self._builder.labels[node] = offer[2]
