"""The terms of one wide sum: grounding them on its examples, and reading their weights back."""

import numpy as np

from kg_lnn._base.arrays import Floats
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.bodies import condition_body, path_body
from kg_lnn._grounding.constants import COUNT_FOR_CERTAINTY
from kg_lnn._grounding.cpu.counting import WalkCounts
from kg_lnn._grounding.kernels import count_walks
from kg_lnn._grounding.trie import Path, build_trie, reverse
from kg_lnn._inference.weights import Key, PredWeights
from kg_lnn._learning.context import Context
from kg_lnn._learning.examples import Examples
from kg_lnn._learning.solver.design import Counts, build_design, labels_of
from kg_lnn._learning.solver.objective import Objective
from kg_lnn._learning.solver.problem import GRADES
from kg_lnn._learning.target import Target
from kg_lnn._rules.model import Task
from kg_lnn._rules.tree import FIGURES, HEAD, TAIL, Body, Constants


class Terms:
    """They are numbered: the paths, their damped counts, the figures of the rules with a constant, the conditions."""

    def __init__(
        self,
        context: Context,
        target: Target,
        task: Task,
        examples: Examples,
        paths: list[Path],
        *,
        in_full: bool,
    ) -> None:
        """Unless it is `in_full`, the sum has only what a database can compute: walk counts and conditions."""
        graph, from_tail, ends = (
            target.graph,
            task == "head",
            (HEAD, TAIL) if task == "head" else (TAIL, HEAD),
        )
        mirrors = [i for i, path in enumerate(paths) if target.is_mirror(path)]
        trie = build_trie([reverse(path) for path in paths] if from_tail else paths, damped=in_full)
        walks = _without_mirrors_of_negatives(
            count_walks(graph, trie, examples.queries, examples.ends, context.threads), examples, mirrors
        )
        self._paths, self._damped = paths, paths * in_full
        is_mined = target.name not in context.job.given_paths and not context.job.chains
        self._constants = ends * (in_full and is_mined and target.affords_constants)
        given, first = [Counts(*walks[:3])], len(paths) + len(self._damped)
        if in_full:
            given.append(Counts(walks.pair, walks.path, walks.damped, len(paths), 1, graded_only=True))
        if self._constants:
            cell, figure, value = target.constants.figures(
                examples.queries, examples.ends, from_tail=from_tail
            )
            given.append(Counts(cell, figure, COUNT_FOR_CERTAINTY * value, first, 1))
        first += len(self._constants) * len(FIGURES)
        design = build_design(graph, examples, given, first, both_ends=task == "fact")
        self._conditions = [
            (end, i) for end, ids in zip(ends, design.conditions, strict=False) for i in ids.tolist()
        ]

        self.bodies: list[Key] = [*paths, *self._constants, *self._conditions]
        terms_of = [len(FIGURES)] * len(self._constants) + [1] * len(self._conditions)
        body = np.concatenate(
            [
                np.arange(len(paths)),
                np.arange(len(self._damped)),
                len(paths) + np.arange(len(terms_of)).repeat(terms_of),
            ]
        )
        weighed = np.ones((len(body), len(GRADES)), np.bool_)
        weighed[len(paths) : len(paths) + len(self._damped), 0] = False
        off = context.job.bodies_off.get(target.name)
        allowed = np.array([not off or body_of(graph, key) not in off for key in self.bodies], np.bool_)
        if task == "fact":
            # A hidden fact lowers these counts and an absent pair does not, so they would tell the two apart.
            own = {
                (end, i)
                for end in ends
                for i in (step_of(target.relation, end == TAIL), graph.conditions.degree)
            }
            allowed[[key in own for key in self.bodies]] = False
        labels = labels_of(examples, ranking=task != "fact")
        self.objective = Objective(
            design.matrix, labels, body, weighed, len(paths), mirrors, allowed, context.solve
        )

    def weights(self, intercept: float, rows: Floats) -> PredWeights:
        """`rows` is [term, grade]. Bodies without weight are left out."""
        sizes = len(self._paths), len(self._damped), len(self._constants) * len(FIGURES)
        plain, damped, constants, conditions = np.split(rows, np.cumsum(sizes))
        is_used = np.asarray(plain.any(axis=1))
        is_used[: len(damped)] |= damped.any(axis=1)
        by_end = zip(self._constants, constants.reshape(-1, len(FIGURES), len(GRADES)), strict=True)
        return PredWeights(
            GRADES,
            intercept,
            paths={self._paths[i]: plain[i] for i in np.flatnonzero(is_used).tolist()},
            conditions={
                self._conditions[i]: conditions[i] for i in np.flatnonzero(conditions.any(axis=1)).tolist()
            },
            damped={self._paths[i]: damped[i] for i in np.flatnonzero(damped.any(axis=1)).tolist()},
            constants={end: own for end, own in by_end if own.any()},
        )


def body_of(graph: IndexedGraph, key: Key) -> Body:
    match key:
        case str(variable):
            return Constants(variable)
        case (str(variable), int(condition)):
            return condition_body(graph, condition, variable)
    return path_body(graph, tuple(map(int, key)))


def _without_mirrors_of_negatives(counts: WalkCounts, examples: Examples, mirrors: list[int]) -> WalkCounts:
    """Where a known fact's mirror is hidden, its negatives' must be too, or having one would count against a pair."""
    if not mirrors:
        return counts
    hides = np.asarray((examples.queries.hidden[:, 1:] >= 0).any(axis=1))
    return counts.take(~(np.isin(counts.path, mirrors) & hides[counts.pair // examples.ends.shape[1]]))
