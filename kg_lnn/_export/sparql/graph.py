"""SPARQL patterns that see the graph as the model's source was read.

Their shape is what lets each engine use a hash join. Oxigraph takes a variable for a join key only if it
is sure to be bound, so none comes from an IF. Jena runs a subquery again for each row unless it has
an OFFSET, and keeps the first side of a join in memory. QLever has no sameTerm, so nodes are compared by `=`.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from kg_lnn._export.layout import block, joined
from kg_lnn._graph.marks import OWN_IRI
from kg_lnn._graph.origin import Origin
from kg_lnn._rules.tree import Step
from . import text as sparql

# SPARQL has no parameters, and engines differ on whether a pre-bound variable reaches into a subquery.
START_NODE = f"<{OWN_IRI}head>"


@dataclass(frozen=True)
class SparqlGraph:
    origin: Origin
    excluded: Collection[str]
    term: sparql.Terms
    from_node: bool
    undirected: Collection[str] = ()

    def path(self, relation: str) -> str:
        return sparql.path(self.term, relation, self.undirected)

    def heads(self) -> list[str]:
        return [f"VALUES ?head {{ {START_NODE} }}"] * self.from_node

    def stated(self, triple: str, variable: str = "?graph") -> list[str]:
        return sparql.stated(
            triple, self.origin.graphs, named_too=self.origin.has_named_graphs, variable=variable
        )

    def links(self, subject: str, predicate: str, value: str) -> list[str]:
        """Literals are no nodes, so walks neither end at one nor pass through it."""
        return [*self.stated(f"{subject} {predicate} {value}"), f"FILTER(isIRI({value}) || isBlank({value}))"]

    def turned_links(self, subject: str, predicate: str, value: str) -> list[list[str]]:
        """A further branch beside `links`, for the undirected ones that are stored the other way, if there are any."""
        names = ", ".join(map(self.term, self.undirected))
        return (
            [[*self.links(value, predicate, subject), f"FILTER({predicate} IN ({names}))"]] if names else []
        )

    def edges(self, start: str, step: str, end: str, numbers: Mapping[Step, int]) -> list[str]:
        """Binds once each edge of the given steps, and `step` to its number."""
        branches, predicate = [], f"{step}Predicate"
        for backwards, (subject, value) in ((False, (start, end)), (True, (end, start))):
            rows = [
                (self.term(name), i)
                for (name, back), i in numbers.items()
                if back == backwards or name in self.undirected
            ]
            if rows:
                branches.append(
                    [*values(f"{predicate} {step}", rows), *self.links(subject, predicate, value)]
                )
        return distinct(f"{start} {step} {end}", union(branches))

    def nodes(self, node: str) -> list[str]:
        """Binds each entity once."""
        predicate, other = f"{node}Predicate", f"{node}Other"
        is_fact = f"FILTER({predicate} != {self.term(sparql.RDF_TYPE)})"
        ends = [self.links(node, predicate, other), [*self.links(other, predicate, node), is_fact]]
        return distinct(node, union(ends))


def select(projection: str, lines: Iterable[str], group_by: str | None = None) -> list[str]:
    """rdflib makes one empty group out of no rows, which HAVING takes away again."""
    grouping = "" if group_by is None else f"{group_by and ' GROUP BY '}{group_by} HAVING(COUNT(*) > 0)"
    return block(f"{{ SELECT {projection} WHERE {{", lines, f"}}{grouping} OFFSET 0 }}")


def distinct(variables: str, lines: Iterable[str]) -> list[str]:
    return select(f"DISTINCT {variables}", lines)


def deferred(subquery: list[str]) -> list[str]:
    """For the second side of a join whose first may be empty.

    Jena 5.6 fails when it closes a join that it has set up but not begun. It sets up a UNION only on demand.
    Oxigraph sees that the first branch is empty, and rdflib would take a plain `false` for no filter at all.
    """
    return ["{ SELECT * WHERE { { FILTER(!true) } UNION", *subquery, "} OFFSET 0 }"]


def values(variables: str, rows: Iterable[Iterable[object]]) -> list[str]:
    return block(f"VALUES ({variables}) {{", (f"({' '.join(map(str, row))})" for row in rows))


def union(branches: Iterable[list[str]]) -> list[str]:
    parts = list(branches)
    return parts[0] if len(parts) == 1 else joined("UNION", (block("{", lines) for lines in parts))
