"""A PRED as arrays over one graph's ids, and its translation to and from the rule tree."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from kg_lnn._base.arrays import Floats
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.bodies import condition_of, path_of
from kg_lnn._grounding.trie import Path
from kg_lnn._rules.tree import (
    FIGURES,
    Body,
    Branch,
    Clause,
    Constants,
    Grade,
    Pred,
    condition_variable,
    is_path,
)

# A body in one graph's ids: a path, a condition after its variable, or the variable that rules have a constant for.
Key: TypeAlias = Path | tuple[str, int] | str
_Key = TypeVar("_Key")


@dataclass(frozen=True)
class PredWeights:
    """Each body has a signed weight for each of `grades`, of which the first is None."""

    grades: tuple[int | None, ...]
    intercept: float = 0.0
    paths: dict[Path, Floats] = field(default_factory=dict)  # from head to tail
    conditions: dict[tuple[str, int], Floats] = field(default_factory=dict)  # by variable and condition
    damped: dict[Path, Floats] = field(default_factory=dict)  # for the damped grades, of some of `paths`
    constants: dict[str, Floats] = field(default_factory=dict)  # by variable: [figure, grade]


def mean_of(several: Sequence[PredWeights]) -> PredWeights:
    """Its scores are the mean of theirs, to four decimals in each weight. All have the same grades."""
    if len(several) == 1:
        return several[0]

    def mean(by_body: list[dict[_Key, Floats]]) -> dict[_Key, Floats]:
        totals: dict[_Key, Floats] = {}
        for key, row in itertools.chain(*(own.items() for own in by_body)):
            totals[key] = totals.get(key, 0) + row
        return {key: (total / len(several)).round(4) for key, total in totals.items()}

    return PredWeights(
        several[0].grades,
        sum(one.intercept for one in several) / len(several),
        paths=mean([one.paths for one in several]),
        conditions=mean([one.conditions for one in several]),
        damped=mean([one.damped for one in several]),
        constants=mean([one.constants for one in several]),
    )


def weights_of(graph: IndexedGraph, pred: Pred) -> PredWeights:
    """Leaves out clauses and branches, and the bodies that cannot hold because the graph lacks a name in them."""
    grades = (None, *sorted({grade.offset for grade, _ in pred.signed() if grade.offset is not None}))
    weights = PredWeights(grades, pred.intercept)
    for grade, weight in (term for term in pred.signed() if not isinstance(term[0].body, Clause | Branch)):
        row: Floats = np.zeros(len(grades))
        if isinstance(grade.body, Constants):
            rows = weights.constants.setdefault(grade.body.variable, np.zeros((len(FIGURES), len(grades))))
            row = rows[FIGURES.index(grade.figure)]
        elif not is_path(grade.body):
            if (condition := condition_of(graph, grade.body)) is not None:
                row = weights.conditions.setdefault((condition_variable(grade.body), condition), row)
        elif (path := path_of(graph, grade.body)) is not None:
            row = weights.paths.setdefault(path, row)
            row = weights.damped.setdefault(path, 0 * row) if grade.damped else row
        row[grades.index(grade.offset)] += weight
    return weights


def pred_of(weights: PredWeights, bodies: Mapping[Key, Body]) -> Pred:
    """Builds the tree for these weights. `bodies` are in the model file's order, so a saved model adds up the same."""
    signed = {}
    for key, body in bodies.items():
        if isinstance(key, str):
            rows = [(False, *own) for own in zip(FIGURES, weights.constants.get(key, ()), strict=False)]
        else:
            sources: list[Any] = [weights.paths, weights.damped] if is_path(body) else [weights.conditions]
            rows = [(bool(damped), "", own[key]) for damped, own in enumerate(sources) if key in own]
        for damped, figure, row in rows:
            for offset, weight in zip(weights.grades, row.tolist(), strict=True):
                if weight:
                    signed[Grade(body, offset, damped, figure)] = weight
    return Pred.from_signed(weights.intercept, signed)
