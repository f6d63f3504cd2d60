"""Which part of a graph a model's new facts depend on."""

from kg_lnn._graph.origin import Needs
from .model import Learned, Rules, premises_in
from .tree import Constants, Edges, RelationHead, Same


def needs_of(learned: Learned) -> Needs | None:
    """None stands for everything.

    All targets count, since each informs the others' probabilities. So does what is excluded, since a node must not
    be shown by such a value.
    """
    if any(map(_uses_whole_graph, learned.relations.values())):
        return None
    heads = set(learned.heads.values())
    names = {*learned.relations, *learned.settings.exclude}.union(
        *map(premises_in, learned.relations.values()),
        *(one.predicates for one in learned.constraints if heads.intersection(one.heads)),
    )
    return Needs(frozenset(names), tuple(learned.targets_of(RelationHead)))


def _uses_whole_graph(rules: Rules) -> bool:
    grades = (grade for grade, _ in rules.outputs["fact"].signed())
    is_global = any(one.damped or isinstance(one.body, Edges | Constants | Same) for one in grades)
    return is_global or rules.is_graded or bool(rules.matches)
