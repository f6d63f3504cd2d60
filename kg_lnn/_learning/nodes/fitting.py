"""Counts the clauses of a class or a property exactly, and trains their theory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints, are_listed
from kg_lnn._graph.values import ValueName
from kg_lnn._grounding.bodies import known_pairs
from kg_lnn._grounding.clauses import GroundedClause, covered_pairs, width_for
from kg_lnn._inference.predictor import winners
from kg_lnn._learning.context import Context
from kg_lnn._learning.theories.learning import decided_by
from kg_lnn._learning.theories.patterns import Patterns, as_patterns
from kg_lnn._learning.theories.training import train
from kg_lnn._rules.clauses import head_constants
from kg_lnn._rules.model import Rules, Statistics
from kg_lnn._rules.printer import value_text
from kg_lnn._rules.tree import Head, Literals

_MOST_NODES = 200_000


def fit_theory(
    context: Context, head: Head, clauses: Sequence[Literals], nodes: Ints, against: Floats
) -> Rules:
    """The clauses are judged on the sorted `nodes`. `against` is [node]: how much a wrong fact about it counts."""
    graph, known, stride = context.graph, known_pairs(context.graph, head), 1 + len(nodes) // _MOST_NODES
    width = width_for(graph, clauses[0])
    heads, tails, holding = covered_pairs(
        [GroundedClause(graph, one) for one in clauses], nodes[::stride], width
    )
    is_known = are_listed(heads, tails, known)
    order = np.argsort(-(holding @ (1 * is_known)), kind="stable")
    clauses, holding = [clauses[i] for i in order], holding[order]
    weights = stride * np.array([is_known, ~is_known * against[np.searchsorted(nodes, heads)]])

    def patterns(pairs: Bools) -> Patterns:
        codes = (1 << np.arange(len(clauses))) @ holding[:, pairs]
        counts = [1.0 * np.bincount(codes, own, 1 << len(clauses)) for own in weights[:, pairs]]
        return as_patterns(counts[0], counts[1], *weights @ holding.T)

    statistics = [
        Statistics(
            support=stride * int(np.sum(own & is_known)),
            absent=stride * int(np.sum(own & ~is_known)),
            absent_pca=stride * int(np.sum(own & ~is_known)),
            count=1,
            estimated=stride > 1,
        )
        for own in holding
    ]
    theory = train(clauses, patterns(np.ones(len(heads), np.bool_)))
    # Only a node's best value is ever inferred, so that is what a confidence is about.
    inferred = winners(heads, np.array(theory.weights) @ holding)
    named = (one.node for clause in clauses for one in head_constants(clause).values())
    names = [graph.values.name(head.name, one.value) for one in named if isinstance(one, ValueName)]
    tags = {value_text(one.value): one.tag for one in names if one.tag != one.value.usual_tag}
    return decided_by(
        replace(without_theory(context, head, ""), tags=tags), theory, patterns(inferred), statistics
    )


def without_theory(context: Context, head: Head, reason: str) -> Rules:
    return Rules(len(known_pairs(context.graph, head)), no_rule=reason, kind=type(head))
