"""Gathers a job's constraints: the user's, then those of the graph's OWL, then those that its facts obey."""

from collections.abc import Collection, Iterable, Mapping
from typing import TypeAlias

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.claims import Claims
from kg_lnn._rules.model import FROM_OWL, GIVEN, Evidence, undirected_in
from kg_lnn._rules.switching import without_constraints
from kg_lnn._rules.tree import ASYMMETRIC, CONSTRAINT_KINDS, UNDIRECTED, Constraint, RelationHead
from .direction import Direction
from .ends import end_classes, limits
from .groups import disjoint_classes, exclusive_relations
from .stated import given_constraints, owl_constraints

# Whether to find any, or the user's own, which are then added to those.
WantedConstraints: TypeAlias = bool | PathLike | Iterable[str]


def find_constraints(
    source: IndexedGraph,
    graph: IndexedGraph,
    wanted: WantedConstraints,
    undirected: Iterable[str],
    rules_off: Collection[str],
) -> tuple[dict[Constraint, Evidence], IndexedGraph]:
    """`graph` is the `source` without what is excluded. It is returned with its undirected links both ways."""
    given = [Constraint(UNDIRECTED, (graph.relation_directory.require(name),)) for name in undirected]
    given += [] if isinstance(wanted, bool) else given_constraints(wanted, graph)
    for name in undirected_in(given):
        if Constraint(ASYMMETRIC, (name,)) in given:
            raise KgLnnError(f"{name!r} cannot be both undirected and asymmetric")
    stated = dict.fromkeys(owl_constraints(source, graph) if wanted is not False else (), FROM_OWL)
    stated |= dict.fromkeys(given, GIVEN)
    relations = [i for i in range(len(graph.relations)) if wanted is not False and len(graph.pairs(i))]
    found: dict[Constraint, Evidence] = {}
    for i in relations:
        is_directed = Constraint(ASYMMETRIC, (graph.relations[i],)) in stated
        found |= Direction(graph, i).constraints(may_be_undirected=not is_directed)
    for name in undirected_in(stated):
        links, constraint = Direction(graph, graph.relation_ids[name]), Constraint(UNDIRECTED, (name,))
        if stated[constraint] == GIVEN or Constraint(ASYMMETRIC, (name,)) not in stated:
            found[constraint] = Evidence(stated[constraint], links.pairs, links.reversed_pairs)
    both_ways = undirected_in(without_constraints(found, rules_off, source.vocabulary))
    graph = graph.undirected(both_ways)
    for i in relations:
        is_undirected = graph.relations[i] in both_ways
        for step in (step_of(i), step_of(i, True))[: 2 - is_undirected]:
            found |= limits(graph, step, is_undirected=is_undirected) | end_classes(graph, step)
    if relations:
        found |= exclusive_relations(graph) | disjoint_classes(graph)
    found |= {
        one: Evidence(stated[one], *Claims(graph, one).counts()) for one in stated if one.kind != UNDIRECTED
    }
    kept = set(without_constraints(found, rules_off, source.vocabulary))
    kept -= {Constraint(ASYMMETRIC, (name,)) for name in both_ways}
    return {
        one: found[one]
        for one in sorted(kept, key=lambda one: (CONSTRAINT_KINDS.index(one.kind), one.predicates, one.most))
    }, graph


def as_identity(constraints: Mapping[Constraint, Evidence], target: str) -> dict[Constraint, Evidence]:
    """The target has no direction, and its clusters take the place of its other constraints."""
    others = {one: its for one, its in constraints.items() if RelationHead(target) not in one.heads}
    return {Constraint(UNDIRECTED, (target,)): Evidence(GIVEN, 0, 0), **others}
