"""The labelled tuples that a template is fitted on, grounded and ready for training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._base.devices import to_device
from kg_lnn._graph.indexed import LEAST_TRUTH
from kg_lnn._grounding.tensor.arithmetic import Arithmetic
from kg_lnn._grounding.tensor.joins import MOST_TUPLES, Grounding, TooLargeError, ground
from kg_lnn._grounding.tensor.tuples import Facts
from kg_lnn._learning import priors
from kg_lnn._learning.sampling import mixture, sample_nodes
from kg_lnn._rules.tree import Atom, Formula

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

    def take(self, chosen: Ints | Bools) -> "Labels":
        return Labels(self.pairs[chosen], self.truth[chosen], self.weight[chosen])


class LabelBatch(NamedTuple):
    """The labelled tuples of one batch that the formula generates. The others' scores do not depend on weights."""

    grounding: Grounding
    truth: Tensor
    weight: Tensor
    labels: Ints  # their positions
    tuples: int


@dataclass(frozen=True)
class TemplateTask:
    facts: Facts
    head: Atom
    formula: Formula
    false: Ints  # pairs
    false_are_all: bool  # otherwise every absent tuple is a negative too
    held_out: Callable[[Ints], Bools] | None = None  # marks the pairs that no label is drawn for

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
    task: TemplateTask,
    arithmetic: Arithmetic,
    priority: Callable[[Floats], Floats],
    random: np.random.Generator,
) -> Labels:
    """In random order. Absent tuples are drawn half evenly and half by the `priority` of their present scores."""
    positives = _thinned(task.known, _MOST_POSITIVES, None, random)
    weight = np.full(len(task.false), 1.0 if task.false_are_all else priors.FALSE_WEIGHT)
    drawn = [
        positives,
        _thinned(Labels(task.false, np.zeros(len(weight)), weight), _MOST_NEGATIVES, None, random),
    ]
    if not task.false_are_all:
        absent, scores = _absent(task, arithmetic, random)
        chance = mixture((0.5, absent.weight), (0.5, absent.weight * priority(scores)))
        drawn.append(_thinned(absent, min(_MOST_NEGATIVES, 2000 + 6 * len(positives.pairs)), chance, random))
    labels = Labels(*map(np.concatenate, zip(*drawn, strict=True)))
    labels = labels.take(random.permutation(len(labels.pairs)))
    return labels.take(~task.held_out(labels.pairs)) if task.held_out else labels


def ground_labels(task: TemplateTask, formula: Formula, labels: Labels) -> list[LabelBatch]:
    """Grounds as many labels as fit in memory, each with its own fact hidden, and weights them up for the rest."""
    bound = dict(zip(task.head.variables, labels.pairs.T, strict=False))
    batches, tuples = [], 0
    for batch in ground(task.facts, formula, bound, task.numbers(labels.pairs), _TUPLES_FOR_STEP):
        batches.append(batch)
        tuples += batch.tuples
        if tuples > MOST_TUPLES:
            if batch.queries.stop < min(_LEAST_LABELS, len(labels.pairs)):
                raise TooLargeError(batch.largest)
            break
    grounded = []
    for batch in batches:
        rows = batch.queries.start + batch.grounding.row.cpu().numpy()
        weight = labels.weight[rows] * len(labels.pairs) / batches[-1].queries.stop
        truth, weights = (
            to_device(values.astype(np.float32), task.facts.device) for values in (labels.truth[rows], weight)
        )
        grounded.append(LabelBatch(batch.grounding, truth, weights, rows, batch.tuples))
    return [one for one in grounded if len(one.labels)]


def _absent(task: TemplateTask, arithmetic: Arithmetic, random: np.random.Generator) -> tuple[Labels, Floats]:
    """The absent tuples that the formula generates from a sample of heads, and their scores."""
    first, last = task.head.variables[0], task.head.variables[-1]
    heads = np.bincount(task.known.pairs[:, 0], minlength=task.facts.nodes)
    starts, weights = sample_nodes(
        mixture((0.5, np.sqrt(heads)), (0.5, np.ones(len(heads)))), _MOST_STARTS, random
    )
    order = random.permutation(len(starts))
    starts, weights = starts[order], weights[order]
    parts, tuples = [], 0
    for batch in ground(task.facts, task.formula, {first: starts}, np.full(len(starts), -1)):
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
    kept = (task.numbers(pairs) < 0) & ((pairs[:, 0] != ends) | task.self_loops)
    weight = weights[query[kept]] * len(starts) / batch.queries.stop
    return Labels(pairs[kept], np.zeros(len(weight)), weight), scores[kept]


def _thinned(labels: Labels, most: int, priority: Floats | None, random: np.random.Generator) -> Labels:
    if len(labels.pairs) <= most:
        return labels
    order = random.permutation(len(labels.pairs))
    chosen, weights = sample_nodes(np.ones(len(order)) if priority is None else priority[order], most, random)
    chosen = order[chosen]
    return Labels(labels.pairs[chosen], labels.truth[chosen], labels.weight[chosen] * weights)
