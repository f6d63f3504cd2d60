"""Turns labelled pairs into a target's graded clauses, whose score is the log-odds of a pair."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from kg_lnn._base.arrays import Floats, first_of_runs
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.likeness.candidates import Search
from kg_lnn._grounding.likeness.literals import GradedLiteral
from kg_lnn._grounding.queries import Queries
from kg_lnn._inference.graded_terms import GradedTerms
from kg_lnn._learning import priors
from kg_lnn._rules.clauses import likeness, likeness_in, measures_for
from kg_lnn._rules.model import ConfidenceMap, Rules, Statistics
from kg_lnn._rules.tree import Clause, ClauseLiteral, Gate, Grade, Literals, Pred
from .gates import Examples, Network, fit_gates

_MOST_PAIRS = 12_000
# A weight or a shortfall below this is dropped.
_LEAST_EFFECT = 0.02
_POINTS_IN_MAP = 40


class Labelled(NamedTuple):
    pairs: Queries
    labels: Floats
    counts: Floats  # how many pairs each counts as

    def sampled(self, random: np.random.Generator) -> "Labelled":
        """At most so many, of which the true ones have up to half."""
        is_true, chances = self.labels > 0.5, np.ones(len(self.labels))
        for own in (is_true, ~is_true):
            chances[own] = (self.counts[own] * _MOST_PAIRS / 2 / max(1, self.counts[own].sum())).clip(max=1)
        kept = random.random(len(chances)) < chances
        counts = (self.counts / chances)[kept]
        return Labelled(
            self.pairs.take(kept), self.labels[kept], counts * min(1, _MOST_PAIRS / max(1, counts.sum()))
        )


def choose_clauses(
    graph: IndexedGraph,
    search: Search,
    offered: Literals,
    crisp: Literals,
    labelled: Labelled,
    random: np.random.Generator,
    *,
    leads: bool,
    most: int,
) -> Pred:
    """Up to `most` clauses, each of the `crisp` literals, the first of the `offered` and those others that help."""
    while True:
        output = _fit(
            graph, search, [(*crisp, *offered)] * most, offered, labelled, random, leads=leads, prunes=True
        )
        texts = [grade.body.literals for grade, _ in output.signed() if isinstance(grade.body, Clause)]
        # Two clauses that read the same would be told apart by nobody.
        if len(set(texts)) == len(texts):
            return output
        most -= 1


def weigh_clauses(
    graph: IndexedGraph,
    search: Search,
    clauses: Sequence[Literals],
    labelled: Labelled,
    random: np.random.Generator,
) -> Pred:
    """The clauses as they were given. Only their `~` is graded."""
    graded = tuple(dict.fromkeys(one for literals in clauses for one in literals if likeness_in(one)))
    return _fit(graph, search, clauses, graded, labelled, random, leads=True, prunes=False)


def graded_rules(
    graph: IndexedGraph, rules: Rules, labelled: Labelled, most_confidence: float = 0.99
) -> Rules:
    """With confidences, and each clause's figures on the pairs for which it is at least half as true as for any."""
    output, terms = rules.outputs["fact"], GradedTerms(graph, rules)
    query, body, truth, gain = terms.held(labelled.pairs)
    true, bodies = labelled.labels[query], {}
    for i, clause in enumerate(terms.bodies):
        holds = (body == i) & (truth >= truth[body == i].max(initial=0) / 2)
        support, absent = (round(float(own[holds].sum())) for own in (true, 1 - true))
        importance = float((gain * true)[body == i].sum() / max(1e-9, gain @ true))
        bodies[clause] = Statistics(
            support, absent, absent, 1, len(labelled.labels) > _MOST_PAIRS / 4, round(importance, 4)
        )
    scores = np.linspace(output.intercept, output.intercept + sum(output.weights), _POINTS_IN_MAP).round(4)
    confidences = np.append(0, most_confidence * expit(scores[1:])).round(4)
    ordered = dict(sorted(bodies.items(), key=lambda one: -one[1].importance))
    no_rule = None if output.operands else "no likeness of values tells its facts from other pairs"
    return replace(
        rules,
        bodies=ordered,
        confidence=ConfidenceMap(tuple(scores.tolist()), tuple(confidences.tolist())),
        no_rule=no_rule,
    )


def conjunction_of(gates: dict[ClauseLiteral, Gate | None]) -> Clause:
    """Łukasiewicz's AND, which is classical at α = 1."""
    return Clause(
        1.0, (1.0,) * len(gates), tuple(gates), tuple(gates.values()) if any(gates.values()) else ()
    )


def _fit(
    graph: IndexedGraph,
    search: Search,
    clauses: Sequence[Literals],
    graded: Literals,
    labelled: Labelled,
    random: np.random.Generator,
    *,
    leads: bool,
    prunes: bool,
) -> Pred:
    pairs, labels, counts = labelled
    names, columns = [], []
    for literal in graded:
        may_lead = leads and literal == likeness(*search.properties)
        own = [name for name in measures_for(literal) if name != "key" and (may_lead or "lead" not in name)]
        names += [(literal, name) for name in own]
        columns.append(GradedLiteral(graph, literal, search).measures(own, pairs))
    allowed = np.ones((len(clauses), len(labels)), np.bool_)
    for row, literals in zip(allowed, clauses, strict=True):
        for literal in set(literals).difference(graded):
            row &= GradedLiteral(graph, literal, search).holds(pairs)
    measures, literal_of = np.hstack(columns), np.array([graded.index(literal) for literal, _ in names])
    # A measure that never varies is left out, but each literal keeps its first.
    kept = (np.ptp(measures, axis=0) > 0) | first_of_runs(literal_of)
    uses = np.array([[one in literals for one in graded] for literals in clauses])
    examples = Examples(measures[:, kept], literal_of[kept], uses, allowed, labels, counts)
    network = fit_gates(examples, random, may_drop=prunes)
    return _output(
        network,
        examples,
        [name for name, own in zip(names, kept, strict=True) if own],
        clauses,
        prunes=prunes,
    )


def _output(
    network: Network,
    examples: Examples,
    names: list[tuple[ClauseLiteral, str]],
    clauses: Sequence[Literals],
    *,
    prunes: bool,
) -> Pred:
    """Scales each clause so that every literal is wholly true for some pair, which changes no pair's score."""
    graded, weights = list(dict.fromkeys(literal for literal, _ in names)), dict[Grade, float]()
    network.gates[network.gates < _LEAST_EFFECT] = 0
    shortfalls = network.shortfalls(examples.measures, examples.literal_of).clip(0)
    for literals, gated, biases, weight, own in zip(clauses, *network[:3], shortfalls, strict=True):
        least, gates = own.min(axis=1), dict[ClauseLiteral, Gate | None].fromkeys(literals)
        if (scale := 1 - least.sum()) * weight < _LEAST_EFFECT:
            continue
        for i, literal in enumerate(graded):
            if prunes and i and np.ptp(own[i]) < _LEAST_EFFECT:
                del gates[literal]
            elif literal in gates:
                chosen = sorted(np.flatnonzero(gated * (examples.literal_of == i)), key=lambda j: -gated[j])
                beta, *shares = (
                    round(float(one / scale), 3) for one in (1 - biases[i] - least[i], *gated[chosen])
                )
                gates[literal] = Gate(beta, tuple(shares), tuple(names[j][1] for j in chosen))
        weights[Grade(conjunction_of(gates))] = round(float(priors.GRADED_STEEPNESS * scale * weight), 3)
    return Pred.from_signed(round(float(priors.GRADED_STEEPNESS * network.offset[0]), 3), weights)
