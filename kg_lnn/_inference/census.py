"""Sorts the pairs that a target's rules reach into groups of like pairs, and counts each group's known and absent ones.

A group is a *level* of scores and a *cell*: how many facts of the relation each end has, and whether a constraint is
in the way. A known fact is hidden while it is placed, so it falls where it would if it were missing.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints, are_listed, first_of_runs
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.claims import usual_limit
from kg_lnn._grounding.mirrors import find_mirrors
from kg_lnn._rules.model import TIE
from kg_lnn._rules.tree import LIMITS, ONE_TAIL, ClassHead, Clause, RelationHead, ValueHead
from .engine import Engine

# Counts are coarse, since exact ones tell known pairs from absent ones by themselves.
_COUNTS = 4
_CELLS = 2 * _COUNTS**2
_FIRM = (0.9, 0.985)
_CONFIDENCES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.95, *_FIRM)
_MOST_QUANTILES, _FACTS_FOR_QUANTILE = 5, 25
_MOST_FACTS_SCORED = 1500
# A node counts as full if it has the usual number of facts, and at most this share of the nodes has more.
_MOST_OVER_LIMIT = 0.1
_ROUNDING = 0.005  # of a confidence
# A head is crowded if the rules offer it this many times as many facts as any node has. A placeholder does that.
_CROWD = 3


class Census(NamedTuple):
    """The counts are [level, cell]. Level 0 has the scores that are too low to be counted."""

    edges: Floats  # the lowest score of each further level
    known: Floats
    unmirrored: Floats  # the known facts again with their mirrors hidden too, if the relation has any
    absent: Floats
    displaced: Floats  # false pairs that would fall here if the one fact that rules them out were missing
    surplus: Floats  # [level]: the share of its absent pairs that the graph which was learned from does not explain
    crowded: Ints  # [node]: the highest level at which it is, or 0
    is_fitted: bool  # whether many weights give the scores, which may then flatter the known facts

    @property
    def is_free(self) -> Bools:
        """[cell]: whether no constraint is in the way."""
        return np.arange(_CELLS) < _COUNTS**2

    def is_refuted(self, level: int) -> bool:
        """Whether stored facts contradict its rules too often for them to be laws.

        Pairs with an end that has no other fact are left out: a wrong guess there does not show that none is due.
        """
        cells = np.all(np.divmod(np.arange(_CELLS), _COUNTS), axis=0)
        known, displaced = self.known[level, cells].sum(), self.displaced[level, cells].sum()
        return bool(known < _FIRM[0] * (known + displaced))

    def levels(self, heads: Ints, scores: Floats) -> Ints:
        """[pair]: its level, or -1 if its head is crowded at that level."""
        levels = np.searchsorted(self.edges, scores, "right")
        return (
            np.where((levels > 0) & (levels <= self.crowded[heads]), -1, levels)
            if len(self.crowded)
            else levels
        )


class Cells:
    """Places one target's pairs by what the graph holds at their ends."""

    def __init__(self, engine: Engine, target: str) -> None:
        self._engine, self._target, kind = engine, target, engine.learned.relations[target].kind
        counted = 2 if kind is RelationHead else 0 if kind is ClassHead else 1
        ends = engine.known_pairs(target).T
        self._fans = [np.bincount(ends[end], minlength=engine.graph.width) for end in range(counted)]
        self._limits = [
            usual_limit(fans[fans > 0], _MOST_OVER_LIMIT) if counted == 2 else 1 for fans in self._fans
        ]
        self.most_facts = int(np.bincount(ends[0]).max(initial=0)) or engine.graph.width

    def of(self, heads: Ints, tails: Ints, *, are_known: bool = False) -> tuple[Ints, Ints, Floats]:
        """[pair]: its cell, that which it would have if a fact in its way were missing, and how many such facts."""
        counts = np.zeros((2, len(heads)), np.int64)
        # [at the head, at the tail or on the pair]: the stored facts of which one must go. 0 if none would do.
        in_way = np.full((3, len(heads)), np.inf)
        for end, (fans, limit) in enumerate(zip(self._fans, self._limits, strict=True)):
            counts[end] = fans[(heads, tails)[end]] - are_known
            if limit:
                in_way[end, counts[end] >= limit] = limit
        pair, *ends = self._engine.orientations(self._target, heads, tails)
        for claims in self._engine.claims_on(self._target):
            kind = claims.constraint.kind
            is_barred = claims.bars(*ends, are_known=are_known)
            is_turned = np.arange(len(pair)) >= len(heads)
            place = (is_turned != (kind != ONE_TAIL)) * 1 if kind in LIMITS else np.full_like(pair, 2)
            np.minimum.at(
                in_way, (place[is_barred], pair[is_barred]), claims.constraint.most * claims.has_rivals
            )
        is_blocked = np.isfinite(in_way)
        cells, freed = (
            np.array([_COUNTS, 1]) @ own.clip(0, _COUNTS - 1) for own in (counts, counts - is_blocked[:2])
        )
        weights = np.where(is_blocked.sum(axis=0) == 1, in_way.min(axis=0), 0)
        return cells + _COUNTS**2 * is_blocked.any(axis=0), freed, weights


def take_census(engine: Engine, target: str, threads: int = 1) -> Census:
    curve, nothing = engine.learned.relations[target].confidence, np.zeros(0, np.int64)
    lowest, cells = curve.cutoff(_CONFIDENCES[0]), Cells(engine, target)
    if lowest == np.inf or engine.learned.relations[target].states_probabilities:
        return _blank(np.zeros(0), is_fitted=False)
    (heads, tails, *scores), weight, batches = _reached(engine, target, lowest, threads)
    edges = _edges(np.array([curve.cutoff(one) for one in _CONFIDENCES]), scores[-1][scores[-1] >= lowest])
    census = _blank(edges, is_fitted=not engine.learned.relations[target].weights(Clause))
    crowded = np.zeros(len(engine.graph.entities), np.int8)

    def add(counts: Floats, levels: Ints, cell: Ints, weights: Floats | float) -> None:
        counts += np.bincount(levels * _CELLS + cell, (levels > 0) * weights, counts.size).reshape(
            counts.shape
        )

    for own_heads, own_tails, own_scores in batches:
        levels, (cell, freed, in_way) = census.levels(own_heads, own_scores), cells.of(own_heads, own_tails)
        is_free = census.is_free[cell]
        _mark_crowded(crowded, own_heads[is_free], levels[is_free], _CROWD * cells.most_facts)
        is_crowd = levels <= crowded[own_heads]
        add(census.absent, levels * ~is_crowd, cell, 1.0)
        add(census.displaced, levels * ~is_crowd, freed, in_way)
    census = census._replace(crowded=crowded if crowded.any() else nothing)
    cell = cells.of(heads, tails, are_known=True)[0]
    for counts, own in zip((census.known, census.unmirrored), scores, strict=False):
        add(counts, census.levels(heads, own).clip(0), cell, weight)
    return census._replace(surplus=_surplus(engine, target, census, scores, weight))


def _blank(edges: Floats, *, is_fitted: bool) -> Census:
    known, unmirrored, absent, displaced = np.zeros((4, len(edges) + 1, _CELLS))
    return Census(
        edges, known, unmirrored, absent, displaced, np.zeros(len(known)), np.zeros(0, np.int8), is_fitted
    )


def _surplus(
    engine: Engine, target: str, census: Census, known_scores: list[Floats], weight: float
) -> Floats:
    """Only rules that had few exceptions tell, since the others have more or fewer from one graph to the next."""
    rules, surplus = engine.learned.relations[target], np.zeros(len(census.absent))
    clauses = map(rules.bodies.__getitem__, rules.weights(Clause))
    # Clauses tell more digits than the highest confidence does.
    top_odds = max((one.absent / one.support for one in clauses if one.confidence >= _FIRM[-1]), default=None)
    confidences = engine.confidences(target, np.array(known_scores))
    by_level = engine.confidences(target, np.append(-np.inf, census.edges + TIE))
    if not confidences.size:
        return by_level  # The graph has no fact of the relation, so it lacks them all.

    def odds(confidences: Floats) -> Floats:
        rounded = 1 / (confidences - _ROUNDING).clip(_ROUNDING) - 1
        return rounded if top_odds is None else np.where(confidences >= _FIRM[-1], top_odds, rounded)

    is_labelled = rules.is_labelled  # Then any further node is unlabelled, however loose the rule.
    for least in _CONFIDENCES[:1] if is_labelled else _FIRM:
        band, absent = by_level >= least, census.absent.sum(axis=1)
        foreseen = weight * (odds(confidences) * (confidences >= least)).sum(axis=1).max()
        excess = 1 - (foreseen + 2 * np.sqrt(foreseen) * (not is_labelled) + 0.25) / max(
            0.25, absent[band].sum()
        )
        # The further pairs have their exceptions too.
        surplus[band] = surplus[band].clip(excess / (1 + odds(by_level[band])))
    return surplus


def _reached(
    engine: Engine, target: str, lowest: float, threads: int
) -> tuple[tuple[Any, ...], float, Iterator[tuple[Ints, Ints, Floats]]]:
    """Known facts and their scores, how many each stands for, and batches of absent pairs that reach `lowest`."""
    predictor, known = engine.predictor(target), engine.known_pairs(target)
    if engine.learned.relations[target].kind is ValueHead:
        # The wrong values of nodes that have one show how often a guess is right.
        heads, tails, scores = predictor.reached(np.arange(len(engine.graph.entities)), lowest)
        is_known = are_listed(heads, tails, known)
        found, absent = ((heads[own], tails[own], scores[own]) for own in (is_known, ~is_known))
        return found, 1.0, iter([absent])
    drawn = np.random.default_rng(0).choice(len(known), min(len(known), _MOST_FACTS_SCORED), replace=False)
    heads, tails = known[np.sort(drawn)].T
    by_hiding = [
        predictor.scores(heads, tails, own) if len(heads) else np.zeros(0)
        for own in _hidden_with(engine, target)
    ]
    return (heads, tails, *by_hiding), len(known) / max(1, len(heads)), predictor.new_pairs(lowest, threads)


def _hidden_with(engine: Engine, target: str) -> list[list[int]]:
    """The steps that go missing with a fact: at least, and if its mirrors may too, at most."""
    if target in engine.classes or not engine.predictor(target).terms.hides_mirrors:
        return [[]]
    relation = engine.graph.relation_ids[target]
    least = [step_of(relation, True)] * (target in engine.learned.undirected)
    most = find_mirrors(engine.graph, relation)
    return [least, most] if set(most) - set(least) else [least]


def _edges(by_confidence: Floats, known_scores: Floats) -> Floats:
    """The known facts' scores are split further, since the best pairs tell most about what is missing."""
    parts = min(_MOST_QUANTILES, len(known_scores) // _FACTS_FOR_QUANTILE)
    quantiles = np.sort(known_scores)[np.arange(1, parts) * len(known_scores) // max(1, parts)] - TIE
    return np.unique(
        np.append(by_confidence[by_confidence < np.inf], quantiles[quantiles > by_confidence[0]])
    )


def _mark_crowded(crowded: Ints, heads: Ints, levels: Ints, most: int) -> None:
    """The pairs come by head, and then by falling level."""
    first = np.flatnonzero(first_of_runs(heads))
    over = first[np.diff(first, append=len(heads)) > most] + most
    crowded[heads[over]] = levels[over]
