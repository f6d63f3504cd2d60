"""Learns the missing values of a property, and keeps the theory only if it beats the most common value."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import bdtr

from kg_lnn._base.arrays import Ints, sorted_set
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.bodies import known_pairs
from kg_lnn._grounding.clauses import GroundedClause
from kg_lnn._inference.predictor import Predictor
from kg_lnn._learning.context import Context
from kg_lnn._learning.theories.learning import most_clauses, stated_clauses
from kg_lnn._rules.clauses import size_of
from kg_lnn._rules.formulas import comparisons_in
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE, Baseline, Rules
from kg_lnn._rules.printer import value_text
from kg_lnn._rules.tree import TAIL, Is, Literals, Match, ValueHead
from .branches import first_values
from .clauses import find_clauses, within
from .copies import copy_clauses, merit
from .examples import draw_examples
from .fitting import fit_theory, without_theory

_LEAST_NODES, _HELD_OUT_SHARE, _MOST_JUDGED, _MOST_FOR_COPIES = 20, 0.25, 6000, 1500
# Clauses that name a value are sought for this many of the commonest, if each has that share of the nodes.
_MOST_NAMED, _LEAST_NAMED_SHARE = 8, 0.02
_LEAST_MERIT, _LEAST_MERIT_SHARE = 3, 0.004
_NEARLY_ALL, _AS_MANY = 0.95, 0.99
_SIGNIFICANCE = 0.05


def learn_property(context: Context, head: ValueHead, random: np.random.Generator) -> Rules:
    graph = context.graph
    holders = sorted_set(graph.values.of(head.name)[:, 0])

    def fitted(clauses: Sequence[Literals], nodes: Ints) -> Rules:
        return fit_theory(context, head, clauses, nodes, np.ones(len(nodes)))

    if (stated := stated_clauses(context, head.name)) is not None:
        return fitted(stated, holders) if stated else without_theory(context, head, "no given clause is left")
    if len(holders) < _LEAST_NODES:
        return without_theory(context, head, f"fewer than {_LEAST_NODES} nodes have it")
    held, seen = np.split(random.permutation(holders), [int(_HELD_OUT_SHARE * len(holders))])
    held, seen = np.sort(held[:_MOST_JUDGED]), seen[:_MOST_JUDGED]
    truth = first_values(graph.values, head.name, seen)
    values, counts = np.unique(truth, return_counts=True)
    values, counts = (one[np.argsort(-counts, kind="stable")] for one in (values, counts))
    domain = context.node_conditions.domain(head, holders)
    offers = [within(graph, domain, one) for one in copy_clauses(context, head, seen[:_MOST_FOR_COPIES])]
    clauses, right = _chosen(context, head, offers, np.sort(seen))
    if len(values) > 1 and (len(values) <= _MOST_NAMED or right < _NEARLY_ALL * len(seen)):
        named: list[Literals] = []
        for value in values[counts >= max(_LEAST_MERIT, _LEAST_NAMED_SHARE * len(seen))][:_MOST_NAMED]:
            name = graph.values.name(head.name, graph.values.distinct[value])
            examples = draw_examples(seen[truth == value], [(seen[truth != value], 1.0)], random)
            named += find_clauses(context, head, examples, domain, (Match((Is(TAIL, name, str(name)),)),))
        clauses, right = _chosen(context, head, offers + named, np.sort(seen))
        # A copy from nodes with an equal value only looks the answer up. Clauses that name it also tell why.
        if any(
            len(test.properties) == 2 for clause in clauses for one in clause for test in comparisons_in(one)
        ):
            plain, as_many = _chosen(context, head, named, np.sort(seen))
            clauses = plain if as_many >= _AS_MANY * right else clauses
    trial = fitted(clauses, np.sort(seen)) if clauses else None
    baseline, is_better = _judged(graph, head, trial, held, len(graph.entities) + values[0])
    if is_better:
        return replace(fitted(clauses, holders), baseline=baseline)
    commonest = value_text(graph.values.distinct[values[0]])
    reason = (
        f"no clause beats its most common value, {commonest} ({baseline.most_common:.0%} of held-out nodes)"
    )
    return replace(without_theory(context, head, reason), baseline=baseline)


def _chosen(
    context: Context, head: ValueHead, offers: list[Literals], nodes: Ints
) -> tuple[list[Literals], float]:
    """Takes the best clause for the nodes that none answers yet, until none pays. Also counts the right answers."""
    graph = context.graph
    known, answers = known_pairs(graph, head) @ np.array([graph.width, 1]), {}
    for clause in offers:
        if not context.job.rules_off.covers(head.name, clause):
            keys = GroundedClause(graph, clause).pairs(nodes)
            node = np.searchsorted(nodes, keys // graph.width)
            given, hits = (np.bincount(node, weight, len(nodes)) for weight in (None, np.isin(keys, known)))
            answers[clause] = np.array([hits, given - hits]) / np.maximum(1, given)
    chosen, left, total = list[Literals](), np.ones(len(nodes), np.bool_), 0.0
    while answers and len(chosen) < most_clauses(context):
        merits = {
            clause: merit(own[0] @ left, own[1] @ left, size_of(clause)) for clause, own in answers.items()
        }
        best = max(merits, key=merits.__getitem__)
        if merits[best] < max(_LEAST_MERIT, _LEAST_MERIT_SHARE * len(nodes)):
            break
        chosen.append(best)
        total += answers[best][0] @ left
        left &= ~answers.pop(best).any(axis=0)
    return chosen, total


def _judged(
    graph: IndexedGraph, head: ValueHead, rules: Rules | None, held: Ints, commonest: int
) -> tuple[Baseline, bool]:
    """Also whether the theory is right more often, by a sign test on the nodes where only one of the two is."""
    guesses = np.full((2, len(held)), commonest)
    if rules:
        heads, tails, _ = Predictor(graph, head.name, rules, {}).reached(
            held, rules.confidence.cutoff(DEFAULT_MIN_CONFIDENCE)
        )
        guesses[1, np.searchsorted(held, heads)] = tails
    by_baseline, by_theory = np.isin(
        held.astype(np.int64) * graph.width + guesses, known_pairs(graph, head) @ np.array([graph.width, 1])
    )
    wins, losses = np.sum(by_theory & ~by_baseline), np.sum(by_baseline & ~by_theory)
    baseline = Baseline(len(held), round(float(by_baseline.mean()), 4), round(float(by_theory.mean()), 4))
    return baseline, bool(wins > losses and bdtr(int(losses), int(wins + losses), 0.5) < _SIGNIFICANCE)
