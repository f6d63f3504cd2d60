"""What a node's number of facts says of its absent pairs.

A node is *full* if it has as many facts as any node has, as a child with two parents does. Its absent pairs are not
missing but false, and count as much as those that a person rejected.

In a clause for r, the literals `not r(X,_)` and `not r(_,Y)` ask for a *gap*: a node that lacks the relation.
Hiding a node's only fact opens a gap, so such a clause would look certain even if it fitted every Y. Its other pairs
at that node are the errors that it would make there. They count against it, as far as facts are taken to be missing.
"""

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._graph.adjacency import fans, step_fans
from kg_lnn._graph.steps import step_of
from kg_lnn._learning.examples import FALSE_WEIGHT
from kg_lnn._learning.target import Target
from kg_lnn._rules.tree import HEAD, TAIL, Atom, Match, Not

# Where it matters, a graph is taken to lack one fact for every four that it holds.
MISSING_FOR_KNOWN = 0.25
# An end has a limit if it has this many nodes, most of them have the same number of facts, and next to none has more.
_LEAST_NODES, _LEAST_SHARE_AT_LIMIT, _MOST_SHARE_ABOVE = 30, 0.6, 0.02


def limit_at(target: Target, end: str) -> float:
    """The number of facts that makes a node at this end full. It is infinite if there is none."""
    counts = step_fans(target.graph.adjacency, step_of(target.relation, end == TAIL))
    usual = int(np.bincount(counts).argmax())
    is_limit = (
        np.mean(counts == usual) >= _LEAST_SHARE_AT_LIMIT and np.mean(counts > usual) <= _MOST_SHARE_ABOVE
    )
    return usual if is_limit and len(counts) >= _LEAST_NODES else np.inf


def absent_weights(target: Target, heads: Ints, tails: Ints, false_pairs: Ints) -> Floats:
    """[pair]: how much each counts against a clause, if it is absent."""
    nodes = len(target.graph.entities)
    is_false = np.isin(heads.astype(np.int64) * nodes + tails, false_pairs @ np.array([nodes, 1]))
    for end, own in ((HEAD, heads), (TAIL, tails)):
        if (limit := limit_at(target, end)) < np.inf:
            is_false |= fans(target.graph.adjacency, own, step_of(target.relation, end == TAIL)) >= limit
    return np.where(is_false, FALSE_WEIGHT, 1.0)


def gap_literal(target: Target, end: str) -> Not[Match]:
    return Not(Match((Atom(target.name, (HEAD, "_1") if end == HEAD else ("_1", TAIL)),)))


def has_one_fact(target: Target, end: str, heads: Ints, tails: Ints) -> Bools:
    """[pair]: whether its node at that end would have a gap if one fact were hidden."""
    step = step_of(target.relation, end == TAIL)
    is_single: Bools = fans(target.graph.adjacency, heads if end == HEAD else tails, step) == 1
    return is_single
