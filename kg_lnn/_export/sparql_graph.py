"""SPARQL patterns that see the graph as the model's source was read."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from .._origin import Origin
from . import sparql_text as sparql
from .layout import block, joined


@dataclass(frozen=True)
class SparqlGraph:
    origin: Origin
    excluded: Collection[str]
    term: sparql.Terms

    def stated(self, triple: str) -> list[str]:
        return sparql.stated(triple, self.origin.graphs, named_too=self.origin.has_named_graphs)

    def links(self, subject: str, predicate: str, value: str) -> list[str]:
        """Literals are no nodes, so walks neither end at one nor pass through it."""
        return [*self.stated(f"{subject} {predicate} {value}"), f"FILTER(isIRI({value}) || isBlank({value}))"]

    def nodes(self, variable: str) -> list[str]:
        """Binds each entity once."""
        s, p, o, end = (f"{variable}{part}" for part in ("Subject", "Predicate", "Object", "End"))
        lines = [
            *self.links(s, p, o),
            f"VALUES {end} {{ 0 1 }}",
            f"BIND(IF({end} = 0 || {p} = {self.term(sparql.RDF_TYPE)}, {s}, {o}) AS {variable})",
        ]
        return select(f"DISTINCT {variable}", lines)


def select(projection: str, lines: Iterable[str], group_by: str = "") -> list[str]:
    """rdflib makes one empty group out of no rows, which HAVING takes away again."""
    grouping = group_by and f" GROUP BY {group_by} HAVING(COUNT(*) > 0)"
    return block(f"{{ SELECT {projection} WHERE {{", lines, f"}}{grouping} }}")


def values(variables: str, rows: Iterable[Iterable[object]]) -> list[str]:
    return block(f"VALUES ({variables}) {{", (f"({' '.join(map(str, row))})" for row in rows))


def union(branches: Iterable[list[str]]) -> list[str]:
    return joined("UNION", (block("{", lines) for lines in branches))
