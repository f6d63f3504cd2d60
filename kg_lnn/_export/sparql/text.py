"""Names and values as SPARQL, and the pattern that matches a user's own triples."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping

from kg_lnn._base.errors import KgLnnError
from kg_lnn._export.layout import double
from kg_lnn._graph.marks import INFERRED_GRAPH, JOB_IRI
from kg_lnn._graph.origin import DEFAULT_GRAPH

WELL_KNOWN_PREFIXES = {
    "dcterms": "http://purl.org/dc/terms/",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "owl": "http://www.w3.org/2002/07/owl#",
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
RDF_TYPE = WELL_KNOWN_PREFIXES["rdf"] + "type"
LABEL_RANKS = {WELL_KNOWN_PREFIXES["skos"] + "prefLabel": 0, WELL_KNOWN_PREFIXES["rdfs"] + "label": 1}
# Relative IRIs resolve against this and not against the file's place, so that names survive a move.
STAND_IN_BASE = "http://relative.invalid/"

_IRI = re.compile(r'[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x20<>"{}|^`\\]*')
_PLAIN_PREFIX = re.compile(r"([A-Za-z][A-Za-z0-9_-]*)?")
_PLAIN_LOCAL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")

number = double


def is_iri(name: str) -> bool:
    return bool(_IRI.fullmatch(name))


def iri(name: str) -> str:
    if not is_iri(name):
        raise KgLnnError(f"{name!r} is not an IRI, so SPARQL cannot name it; was the model learned from RDF?")
    return f"<{name}>"


def path(term: Callable[[str], str], relation: str, undirected: Collection[str]) -> str:
    return f"({term(relation)}|^{term(relation)})" if relation in undirected else term(relation)


def string(text: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
    escaped = text.translate(str.maketrans(escapes))
    # Some servers decode \uXXXX before they parse, even after a backslash that is itself escaped.
    return '"' + re.sub(r"(?<=\\)[uU]", lambda letter: f"\\U{ord(letter[0]):08X}", escaped) + '"'


class Terms:
    """Writes IRIs with prefixes where it can, and remembers which it used."""

    def __init__(self, prefixes: Mapping[str, str]) -> None:
        self._prefixes = {p: base for p, base in prefixes.items() if _PLAIN_PREFIX.fullmatch(p)}
        self._used: dict[str, str] = {}

    def __call__(self, name: str) -> str:
        whole = iri(name)
        for prefix, base in self._prefixes.items():
            if (
                name.startswith(base)
                and _PLAIN_LOCAL_NAME.fullmatch(name, len(base))
                and _IRI.fullmatch(base)
            ):
                self._used[prefix] = base
                return f"{prefix}:{name[len(base) :]}"
        return whole

    def declarations(self) -> list[str]:
        return [f"PREFIX {prefix}: {iri(base)}" for prefix, base in sorted(self._used.items())]


def in_named_graphs(triple: str, variable: str = "?graph") -> str:
    return f"GRAPH {variable} {{ {triple} }} FILTER(!STRSTARTS(STR({variable}), {string(JOB_IRI)}))"


def unless_inferred(triple: str, condition: str = "") -> list[str]:
    """A filter against the triples that a job holds, and that meet the condition.

    A job's marker shows in the default graph only where that is the union of all graphs, and only there need the job's
    triples be taken out of it. rdflib refuses GRAPH in a plain graph, so it must not get there without a marker.
    QLever runs each EXISTS as a query of its own, so its own patterns must bind every variable that it tests.
    """
    marker = f"?job a {iri(INFERRED_GRAPH)}"
    return [
        f"FILTER(IF(EXISTS {{ {marker} }},",
        f"  NOT EXISTS {{ {marker} GRAPH ?job {{ {triple} }}{condition} }}, true))",
    ]


def stated(
    triple: str, graphs: Iterable[str], *, named_too: bool = True, variable: str = "?graph"
) -> list[str]:
    """Lines that match a triple pattern in the given graphs, or else in all but those that kg-lnn keeps.

    A triple may match more than once, and binds `variable` to its graph.
    """
    first, last = unless_inferred(triple, f" FILTER NOT EXISTS {{ {in_named_graphs(triple)} }}")
    default = [f"{{ {triple}", f"  {first}", f"  {last} }}"]
    branches = [
        default if graph == DEFAULT_GRAPH else [f"{{ GRAPH {iri(graph)} {{ {triple} }} }}"]
        for graph in graphs
    ]
    if not branches:
        branches = [default, *([[f"{{ {in_named_graphs(triple, variable)} }}"]] * named_too)]
    return [
        ("UNION " if i and not j else "") + line
        for i, lines in enumerate(branches)
        for j, line in enumerate(lines)
    ]
