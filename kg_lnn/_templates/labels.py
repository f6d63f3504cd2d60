"""The labelled tuples that a template is fitted on, grounded and ready for training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from .._arrays import Floats, Ints
from .._devices import to_device
from .._indexed import LEAST_TRUTH
from .._learning.examples import FALSE_WEIGHT
from .._learning.sampling import mixed, sample_nodes
from .._tree import Atom, Formula
from .arithmetic import Arithmetic
from .joins import MOST_TUPLES, Grounding, TooLargeError, ground
from .tuples import Facts

_MOST_POSITIVES = 4000
_MOST_NEGATIVES = 24_000
_MOST_STARTS = 4000
_LEAST_STARTS = 30
_LEAST_LABELS = 200
_TUPLES_FOR_STEP = 150_000


class Labels(NamedTuple):
    pairs: Ints  # (node, node) if the target is a type
    truth: Floats
    weight: Floats  # how many tuples this one stands for


class Lesson(NamedTuple):
    """The labels of one batch that the formula generates. The others score the same whatever is learned."""

    grounding: Grounding
    truth: Tensor
    weight: Tensor
    labels: Ints  # their positions
    tuples: int


@dataclass(frozen=True)
class Goal:
    facts: Facts
    head: Atom
    formula: Formula
    false: Ints  # pairs
    false_are_all: bool  # otherwise every absent tuple is a negative too

    @property
    def known(self) -> Labels:
        _, pairs, truths = self.facts.of(self.head.predicate, len(self.head.variables))
        return Labels(pairs, truths, np.ones(len(pairs)))

    @property
    def self_loops(self) -> bool:
        pairs, truths, _ = self.known
        return bool(((pairs[:, 0] == pairs[:, 1]) & (truths >= LEAST_TRUTH)).any())

    def numbers(self, pairs: Ints) -> Ints:
        return self.facts.numbers(self.head.predicate, len(self.head.variables), pairs)


def draw_labels(
    goal: Goal, arithmetic: Arithmetic, appeal: Callable[[Floats], Floats], random: np.random.Generator
) -> Labels:
    """In random order. Absent tuples are drawn half evenly and half by the `appeal` of their present scores."""
    positives = _thinned(goal.known, _MOST_POSITIVES, None, random)
    weight = np.full(len(goal.false), 1.0 if goal.false_are_all else FALSE_WEIGHT)
    drawn = [
        positives,
        _thinned(Labels(goal.false, np.zeros(len(weight)), weight), _MOST_NEGATIVES, None, random),
    ]
    if not goal.false_are_all:
        absent, scores = _absent(goal, arithmetic, random)
        chance = mixed((0.5, absent.weight), (0.5, absent.weight * appeal(scores)))
        drawn.append(_thinned(absent, min(_MOST_NEGATIVES, 2000 + 6 * len(positives.pairs)), chance, random))
    order = random.permutation(sum(len(labels.pairs) for labels in drawn))
    return Labels(*(np.concatenate(parts)[order] for parts in zip(*drawn, strict=True)))


def lessons_of(goal: Goal, formula: Formula, labels: Labels) -> list[Lesson]:
    """As many of the labels as fit in memory, weighted up to stand for the rest. Each hides its own fact."""
    bound = dict(zip(goal.head.variables, labels.pairs.T, strict=False))
    batches, tuples = [], 0
    for batch in ground(goal.facts, formula, bound, goal.numbers(labels.pairs), _TUPLES_FOR_STEP):
        batches.append(batch)
        tuples += batch.tuples
        if tuples > MOST_TUPLES:
            if batch.queries.stop < min(_LEAST_LABELS, len(labels.pairs)):
                raise TooLargeError(batch.largest)
            break
    lessons = []
    for batch in batches:
        rows = batch.queries.start + batch.grounding.row.cpu().numpy()
        weight = labels.weight[rows] * len(labels.pairs) / batches[-1].queries.stop
        truth, weights = (
            to_device(values.astype(np.float32), goal.facts.device) for values in (labels.truth[rows], weight)
        )
        lessons.append(Lesson(batch.grounding, truth, weights, rows, batch.tuples))
    return [lesson for lesson in lessons if len(lesson.labels)]


def _absent(goal: Goal, arithmetic: Arithmetic, random: np.random.Generator) -> tuple[Labels, Floats]:
    """The absent tuples that the formula generates from a sample of heads, and their scores."""
    first, last = goal.head.variables[0], goal.head.variables[-1]
    heads = np.bincount(goal.known.pairs[:, 0], minlength=goal.facts.nodes)
    starts, weights = sample_nodes(
        mixed((0.5, np.sqrt(heads)), (0.5, np.ones(len(heads)))), _MOST_STARTS, random
    )
    order = random.permutation(len(starts))
    starts, weights = starts[order], weights[order]
    parts, tuples = [], 0
    for batch in ground(goal.facts, goal.formula, {first: starts}, np.full(len(starts), -1)):
        query = batch.queries.start + batch.grounding.row.cpu().numpy()
        ends = starts[query] if first == last else batch.grounding.columns[last].cpu().numpy()
        parts.append((query, ends, batch.grounding.score(arithmetic).detach().cpu().numpy()))
        tuples += batch.tuples
        if tuples > MOST_TUPLES:
            if batch.queries.stop < min(_LEAST_STARTS, len(starts)) and tuples > 4 * MOST_TUPLES:
                raise TooLargeError(batch.largest)
            if batch.queries.stop >= _LEAST_STARTS:
                break
    query, ends, scores = (np.concatenate(column) for column in zip(*parts, strict=True))
    pairs = np.column_stack([starts[query], ends])
    kept = (goal.numbers(pairs) < 0) & ((pairs[:, 0] != ends) | goal.self_loops)
    weight = weights[query[kept]] * len(starts) / batch.queries.stop
    return Labels(pairs[kept], np.zeros(len(weight)), weight), scores[kept]


def _thinned(labels: Labels, most: int, appeal: Floats | None, random: np.random.Generator) -> Labels:
    if len(labels.pairs) <= most:
        return labels
    order = random.permutation(len(labels.pairs))
    chosen, weights = sample_nodes(np.ones(len(order)) if appeal is None else appeal[order], most, random)
    chosen = order[chosen]
    return Labels(labels.pairs[chosen], labels.truth[chosen], labels.weight[chosen] * weights)
