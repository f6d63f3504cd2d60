"""Counts the known facts and absent pairs for each pattern: each set of clauses that hold together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._graph.adjacency import fans
from kg_lnn._graph.steps import inverse, relation_of, step_of
from kg_lnn._grounding.bodies import path_steps
from kg_lnn._grounding.clauses import GroundedClause, absent_pairs
from kg_lnn._grounding.programs import node_id
from kg_lnn._grounding.queries import hiding
from kg_lnn._learning.examples import absent_weights
from kg_lnn._learning.target import Target
from kg_lnn._rules.clauses import head_constants, path_match
from kg_lnn._rules.model import Statistics
from kg_lnn._rules.tree import HEAD, TAIL, Atom, Literals, Match, Not

# Past these, the figures come from a sample of the starts, and of the facts.
_MOST_WALKS, _MOST_FACTS = 20_000_000, 100_000
_STARTS_AT_ONCE = 16_384


class Patterns(NamedTuple):
    holding: Bools  # [pattern, clause]
    known: Floats  # [pattern]
    absent: Floats


def count_patterns(
    target: Target, clauses: Sequence[Literals], false_pairs: Ints, random: np.random.Generator
) -> tuple[Patterns, list[Statistics]]:
    """Also returns each clause's own figures.

    A mirror is a pattern of its own, and is hidden from the others, which would otherwise never be seen alone.
    """
    graph, step, bit = target.graph, step_of(target.relation), 1 << np.arange(len(clauses))
    grounded = [GroundedClause(graph, literals) for literals in clauses]
    mirrors = {
        clauses.index(clause): mirror
        for mirror, clause in mirror_clauses(target).items()
        if clause in clauses
    }
    facts = graph.pairs(target.relation)[:: 1 + target.size // _MOST_FACTS]
    fact_weight = target.size / len(facts)
    own_steps = [step, *[inverse(step)] * target.is_undirected]
    holding = unmirrored = np.array(
        [clause.holds(hiding(graph.adjacency, facts[:, 0], facts[:, 1], own_steps)) for clause in grounded]
    )
    if mirrors:
        queries = hiding(graph.adjacency, facts[:, 0], facts[:, 1], [*own_steps, *mirrors.values()])
        unmirrored = np.array([clause.holds(queries) for clause in grounded])
    known = fact_weight * np.bincount(bit @ unmirrored, minlength=2 * bit[-1])
    (absent, absent_pca, against), is_sampled = _count_absent(target, clauses, grounded, false_pairs, random)

    within = np.arange(len(known))[:, None] & bit > 0
    in_gaps = [_wrong_in_gaps(target, literals) for literals in clauses]
    statistics = [
        Statistics(
            support=round(fact_weight * np.count_nonzero(own)),
            absent=round(absent @ codes) + wrong,
            absent_pca=round(absent_pca @ codes) + wrong,
            count=1,
            estimated=is_sampled or len(facts) < target.size,
        )
        for own, codes, wrong in zip(holding, within.T, in_gaps, strict=True)
    ]
    alone = against @ within
    against[within[:, list(mirrors)].any(axis=1)] = 0
    for i in mirrors:
        known[bit[i]], against[bit[i]] = statistics[i].support, alone[i]
    for i, errors in enumerate(in_gaps):
        # They are shared out among the clause's patterns as its facts are.
        against += errors * known * within[:, i] / max(1, known @ within[:, i])
        alone[i] += errors
    return as_patterns(known, against, np.array([counts.support for counts in statistics]), alone), statistics


def as_patterns(known: Floats, against: Floats, supports: Floats, alone: Floats) -> Patterns:
    """The patterns that occur, from counts by the pattern's number and each clause's own known and absent pairs.

    The pattern of each clause alone gets a pseudo-count of one pair, at that clause's confidence. It sets the weight of
    a clause that never holds alone.
    """
    bit, known, against = 1 << np.arange(len(supports)), 1.0 * known, 1.0 * against
    known[bit] += supports / (supports + alone + 1)
    against[bit] += (alone + 1) / (supports + alone + 1)
    met = np.flatnonzero((known + against > 0)[1:]) + 1
    return Patterns(met[:, None] & bit > 0, known[met], against[met])


def _wrong_in_gaps(target: Target, literals: Literals) -> int:
    """The absent pairs that the clause would hold for if their node's only fact were hidden.

    A given clause for r may have `not r(X,_)`. That holds for each hidden fact, and fails for its rivals, so without
    these the clause would look certain even if it fitted every Y.
    """
    graph, wrong = target.graph, 0
    for is_tail, variables in enumerate([(HEAD, "_1"), ("_1", TAIL)]):
        rest = tuple(one for one in literals if one != Not(Match((Atom(target.name, variables),))))
        if len(rest) < len(literals):
            starts = np.arange(len(graph.entities))
            ends = absent_pairs(graph, target.relation, [GroundedClause(graph, rest)], starts)[:2]
            wrong += int(np.sum(fans(graph.adjacency, ends[is_tail], step_of(target.relation, is_tail)) == 1))
    return wrong


def mirror_clauses(target: Target) -> dict[int, Literals]:
    steps = (
        step for step in target.mirrors if not (target.is_undirected and relation_of(step) == target.relation)
    )
    return {step: (path_match(path_steps(target.graph, (step,))),) for step in steps}


def _count_absent(
    target: Target,
    clauses: Sequence[Literals],
    grounded: list[GroundedClause],
    false_pairs: Ints,
    random: np.random.Generator,
) -> tuple[Floats, bool]:
    """[kind, pattern] and whether that is from a sample. The kinds are all absent pairs, those whose head has a fact,
    and all by their weight against a clause. A pattern's number has a bit for each clause.
    """
    graph, bit = target.graph, 1 << np.arange(len(clauses))
    chance = np.full(
        len(graph.entities), min(1.0, _MOST_WALKS / max(1, sum(clause.work() for clause in grounded)))
    )
    for literals in clauses:
        if fixed := head_constants(literals).get(HEAD):
            chance[node_id(graph, fixed.node)] = 1
    starts, counts = np.flatnonzero(random.random(len(chance)) < chance), np.zeros((3, 2 * bit[-1]))
    for first in range(0, len(starts), _STARTS_AT_ONCE):
        heads, tails, held = absent_pairs(
            graph, target.relation, grounded, starts[first : first + _STARTS_AT_ONCE]
        )
        has_fact = fans(graph.adjacency, heads, step_of(target.relation)) > 0
        weights = absent_weights(heads, tails, false_pairs)
        counts += [
            np.bincount(bit @ held, kind / chance[heads], counts.shape[1])
            for kind in (True, has_fact, weights)
        ]
    return counts, len(starts) < len(chance)
