"""The tests on values that a relation's clauses may use."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from kg_lnn._base.arrays import Floats, Ints, spans
from kg_lnn._graph.adjacency import neighbours
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import step_of
from kg_lnn._graph.values import NUMBER, TEXT, Value
from kg_lnn._grounding.condition import Condition, can_name
from kg_lnn._learning import priors
from kg_lnn._learning.conditions.likelihood import signed_gains
from kg_lnn._learning.conditions.scales import Scale, best_cut, commonest
from kg_lnn._learning.target import Target
from kg_lnn._rules.clauses import ENDS
from kg_lnn._rules.tree import EQUALS, EQUALS_IN_ANY_CASE, HEAD, ORDERS, STARTS_WITH, TAIL, Compare
from .bits import Bits, unpacked
from .pairs import Pairs

_FACTS_SCREENED, _MOST_VALUES_SCREENED = 300, 16
_LEAST_SUPPORT, _LEAST_SHARE = 3, 0.02
_MOST_JOINS, _MOST_CUTS, _MOST_CONSTANTS = 12, 24, 8
_LEAST_CONFIDENCE = 0.2


def find_joins(target: Target) -> tuple[list[Compare], int]:
    """The equalities and prefixes that hold between the ends of more facts than of shuffled ones, and how many
    were tried.
    """
    graph, facts = target.graph, target.facts.take(slice(_FACTS_SCREENED))
    heads, tails = (_values_at(graph, nodes) for nodes in (facts.start, facts.partner))
    held, shuffled = _passed(heads, tails), _passed(heads, tails[1:] + tails[:1])
    least = max(_LEAST_SUPPORT, _LEAST_SHARE * len(heads))

    def is_telling(test: Compare) -> bool:
        """A looser test is only for what equality misses."""
        return (
            held[test] - held[_as_equality(test)] * (test.operator != EQUALS) >= least
            and held[test] > shuffled[test]
        )

    names = [{name for values in side for name, _ in values} for side in (heads, tails)]
    joins = sorted(filter(is_telling, held), key=lambda test: shuffled[test] - held[test])[:_MOST_JOINS]
    return joins, 4 * len(names[0]) * len(names[1])


def find_cuts(pairs: Pairs, scales: Sequence[Scale], seeds: Bits) -> list[Compare]:
    """The thresholds and orders that best tell each seed's known pairs from its absent ones, beyond chance."""
    target, gains = pairs.target, dict[Compare, float]()
    own = [commonest(scales, nodes) for nodes in target.facts[:2]]
    for seed in seeds:
        rows = np.flatnonzero(unpacked(seed & pairs.real))
        ends = pairs.queries.start[rows], pairs.queries.partner[rows]
        for test, gain in _cuts(target.graph, own, ends, *pairs.labels[:, rows]):
            if gain > least_gain(target, test, len(rows) * (1 + len(own[0])) * (1 + len(own[1]))):
                gains[test] = max(gain, gains.get(test, 0.0))
    return sorted(gains, key=lambda test: -gains[test])[:_MOST_CUTS]


def threshold_seeds(target: Target, scales: Sequence[Scale]) -> list[tuple[Condition, Condition]]:
    """A threshold on one end, and a common constant that the other end then is."""
    graph, seeds = target.graph, []
    for end, other, facts in ((HEAD, TAIL, target.facts), (TAIL, HEAD, target.facts.turned())):
        partners, counts = np.unique(facts.partner, return_counts=True)
        common = np.argsort(-counts, kind="stable")[: min(_MOST_CONSTANTS, (counts > _LEAST_SUPPORT).sum())]
        for partner, scale, upwards in itertools.product(
            partners[common].tolist(), commonest(scales, facts.start), (True, False)
        ):
            is_known = np.isin(
                scale.nodes, neighbours(graph.adjacency, partner, step_of(target.relation, end == HEAD))
            )
            cut = best_cut(scale.keys[int(upwards)], 1.0 * is_known, 1.0 * ~is_known, upwards=upwards)
            if (
                cut
                and cut.gain > np.log(len(is_known) * len(partners) * len(scales)) + priors.VALUE_TEST_NATS
                and can_name(graph, partner)
            ):
                passes = (scale.keys[int(upwards)] - cut.outside) * (cut.inside - cut.outside) > 0
                if is_known[passes].mean() > _LEAST_CONFIDENCE:
                    seeds.append(
                        (
                            Condition(end, test=scale.threshold(graph, end, cut)),
                            Condition(other, node=partner),
                        )
                    )
    return seeds


def least_gain(target: Target, test: Compare, tried: int) -> float:
    """The facts of one node all have its value, and are one piece of evidence for a test on it."""
    ends = dict(zip(ENDS, target.facts[:2], strict=True))
    facts_at_node = [
        np.sum(np.unique(ends[v], return_counts=True)[1] ** 2) / target.sampled for v in test.variables
    ]
    is_join = len(test.variables) == 2 and test.operator not in ORDERS
    return float(
        (np.log(max(1, tried)) + priors.VALUE_TEST_NATS)
        * (1 if is_join else np.exp(np.mean(np.log(facts_at_node))))
    )


def cost_of(test: Compare) -> float:
    """In atoms."""
    return (
        1.0
        + 0.5 * (len(set(test.properties)) > 1)
        + 0.5 * (test.operator != EQUALS)
        + 0.5 * bool(test.constant)
    )


def _cuts(
    graph: IndexedGraph, scales: list[list[Scale]], ends: tuple[Ints, Ints], known: Floats, absent: Floats
) -> Iterator[tuple[Compare, float]]:
    for upwards in (True, False):
        for end, nodes, own in zip(ENDS, ends, scales, strict=True):
            for scale in own:
                if cut := best_cut(scale.at(nodes, greatest=upwards), known, absent, upwards=upwards):
                    yield scale.threshold(graph, end, cut), cut.gain
        for first, second in itertools.product(*scales):
            if first.kind != second.kind:
                continue
            names = first.name, second.name
            differences = first.at(ends[0], greatest=upwards) - second.at(ends[1], greatest=not upwards)
            signed = differences if upwards else -differences
            for name, passes in (
                (">" if upwards else "<", signed > 0),
                (">=" if upwards else "<=", signed >= 0),
            ):
                yield (
                    Compare(names, ENDS, name),
                    signed_gains(known @ passes, absent @ passes, known.sum(), absent.sum()),
                )
            if first.kind == NUMBER and (cut := best_cut(differences, known, absent, upwards=upwards)):
                yield Compare(names, ENDS, cut.operator, cut.roundest()), cut.gain


def _values_at(graph: IndexedGraph, nodes: Ints) -> list[list[tuple[str, Value]]]:
    """For each node, a few of its properties' names and values, those that most of the nodes have first."""
    table, found = graph.values, [list[tuple[str, Value]]() for _ in nodes]
    held = []
    for name in table.properties:
        holders, ids = table.of(name).T
        first = np.searchsorted(holders, nodes)
        owner, row = spans(first, np.minimum(first + 3, np.searchsorted(holders, nodes, "right")))
        held.append((name, owner.tolist(), ids[row].tolist()))
    for name, owners, values in sorted(held, key=lambda one: -len(set(one[1])))[: 2 * _MOST_VALUES_SCREENED]:
        for i, value in zip(owners, values, strict=True):
            found[i].append((name, table.distinct[value]))
    return [values[:_MOST_VALUES_SCREENED] for values in found]


def _passed(heads: list[list[tuple[str, Value]]], tails: list[list[tuple[str, Value]]]) -> Counter[Compare]:
    """How many of the pairs pass each test."""
    counts = Counter[tuple[str, str, str, bool]]()
    for own, others in zip(heads, tails, strict=True):
        passed = {}
        for (p, a), (q, b) in itertools.product(own, others):
            if a == b:
                passed[p, q, EQUALS, False] = 1
            if a.kind == b.kind == TEXT:
                if a.datum.lower() == b.datum.lower():
                    passed[p, q, EQUALS_IN_ANY_CASE, False] = 1
                if a.datum.startswith(b.datum):
                    passed[p, q, STARTS_WITH, False] = 1
                if b.datum.startswith(a.datum):
                    passed[q, p, STARTS_WITH, True] = 1
        counts.update(passed)
    return Counter(
        {Compare((p, q), ENDS[:: -1 if turned else 1], name): n for (p, q, name, turned), n in counts.items()}
    )


def _as_equality(test: Compare) -> Compare:
    return Compare(test.properties[:: 1 if test.variables == ENDS else -1], ENDS, EQUALS)
