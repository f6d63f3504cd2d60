"""A PRED as arrays over one graph's ids, and its translation to and from the rule tree."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from kg_lnn._base.arrays import Floats
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.bodies import condition_body, condition_of, path_body, path_of
from kg_lnn._grounding.trie import Path
from kg_lnn._rules.tree import Body, Grade, Pred, condition_variable, is_path


@dataclass(frozen=True)
class PredWeights:
    """Each body has a signed weight for each of `grades`, of which the first is None."""

    grades: tuple[int | None, ...]
    intercept: float = 0.0
    paths: dict[Path, Floats] = field(default_factory=dict)  # from head to tail
    conditions: dict[tuple[str, int], Floats] = field(default_factory=dict)  # by variable and condition
    damped: dict[Path, Floats] = field(default_factory=dict)  # as `paths`, for the damped grades


def weights_of(graph: IndexedGraph, pred: Pred) -> PredWeights:
    """Leaves out the bodies that cannot hold because the graph lacks a name in them."""
    grades = (None, *sorted({grade.offset for grade, _ in pred.signed() if grade.offset is not None}))
    weights = PredWeights(grades, pred.intercept)
    for grade, weight in pred.signed():
        row: Floats = np.zeros(len(grades))
        if not is_path(grade.body):
            if (condition := condition_of(graph, grade.body)) is not None:
                row = weights.conditions.setdefault((condition_variable(grade.body), condition), row)
        elif (path := path_of(graph, grade.body)) is not None:
            row = (weights.damped if grade.damped else weights.paths).setdefault(path, row)
        row[grades.index(grade.offset)] += weight
    return weights


def pred_of(graph: IndexedGraph, weights: PredWeights, order: Iterable[Body]) -> Pred:
    """Builds the tree for these weights. Operands come in the model file's `order`, so a saved model adds up the
    same.
    """
    rows = {(path_body(graph, path), False): row for path, row in weights.paths.items()}
    rows |= {(path_body(graph, path), True): row for path, row in weights.damped.items()}
    rows |= {(condition_body(graph, i, end), False): row for (end, i), row in weights.conditions.items()}
    signed = {
        Grade(body, offset, damped): weight
        for body in order
        for damped in (False, True)
        if (body, damped) in rows
        for offset, weight in zip(weights.grades, rows[body, damped].tolist(), strict=True)
        if weight
    }
    return Pred.from_signed(weights.intercept, signed)
