"""A relation's whole network as a function of one vector of free parameters, and of the edges' truths.

Whatever the vector is, a PRED's weights are not negative, and an AND or OR lies in its feasible region.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from kg_lnn import logic
from kg_lnn._base.arrays import Ints
from kg_lnn._base.devices import to_device
from kg_lnn._grounding.clauses import Matcher
from kg_lnn._grounding.kernels import count_walks
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.tensor.arithmetic import Arithmetic
from kg_lnn._grounding.tensor.edges import Edges
from kg_lnn._grounding.tensor.matching import count_groundings
from kg_lnn._grounding.tensor.walks import add_messages, walks_between
from kg_lnn._grounding.trie import Trie
from kg_lnn._inference.branch_terms import BranchTerms
from kg_lnn._inference.predictor import Predictor
from kg_lnn._inference.walk_terms import WalkTerms
from kg_lnn._rules.clauses import is_loop, match_of
from kg_lnn._rules.formulas import nodes_in, rebuilt
from kg_lnn._rules.model import TIE, Rules, Task
from kg_lnn._rules.network import branches_of
from kg_lnn._rules.tree import And, Body, Branch, Clause, Formula, Grade, Not, Or, Pred, Slot

# An output, a clause, or the name of a template's operator or slot.
_Part: TypeAlias = tuple[Task] | Clause | str
# The slope of a clamp above 1. It moves no value, and lets gradients reach inputs that are wholly true.
_LEAK = 0.1


class Parameters:
    """Where each part of the network has its free parameters. A part's *point* is its β, or bias, and its weights."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self._operators = rules, dict[_Part, logic.And | logic.Or]()
        points: dict[_Part, Sequence[float]] = {
            (task,): (own.intercept, *own.weights) for task, own in rules.outputs.items()
        }
        nodes = (node for one in rules.weights(Branch) for node in nodes_in(one))
        parts: dict[_Part, Clause | And | Or | Slot] = {one: one for one in rules.weights(Clause)}
        parts.update((node.name, node) for node in nodes if isinstance(node, And | Or | Slot) and node.name)
        for part, node in parts.items():
            points[part] = node.beta, *node.weights
            if not isinstance(node, Slot):
                kind = logic.Or if isinstance(node, Or) else logic.And
                self._operators[part] = kind(
                    len(node.weights), alpha=rules.alpha, max_weight=rules.max_weight
                )
                points[part] = self._operators[part]._free_for(points[part])
        bounds = np.cumsum([0, *map(len, points.values())]).tolist()
        self._places = {part: slice(*bounds[i : i + 2]) for i, part in enumerate(points)}
        self.initial = torch.tensor(
            [value for point in points.values() for value in point], dtype=torch.float64
        )

    def __contains__(self, part: _Part) -> bool:
        return part in self._places

    def point(self, free: Tensor, part: _Part) -> Tensor:
        own = free[self._places[part]]
        return (
            self._operators[part]._point_at(own)
            if part in self._operators
            else torch.cat([own[:1], own[1:].clamp(min=0)])
        )

    def as_rules(self, free: Tensor) -> Rules:
        """The rules with these parameters. Their statistics and confidences are as they were."""

        def fitted(node: Any, part: _Part) -> Any:
            beta, *weights = self.point(free, part).tolist()
            return replace(node, beta=beta, weights=tuple(weights))

        def change(node: Formula) -> Formula:
            return (
                fitted(node, node.name) if isinstance(node, And | Or | Slot) and node.name in self else node
            )

        bodies: dict[Body, Body] = {one: fitted(one, one) for one in self.rules.weights(Clause)}
        for branch in self.rules.weights(Branch):
            definitions = tuple(replace(one, body=rebuilt(one.body, change)) for one in branch.definitions)
            bodies[branch] = branches_of(definitions)[branch.number]
        outputs = {}
        for task, output in self.rules.outputs.items():
            bias, *weights = self.point(free, (task,)).tolist()
            signed: dict[Grade, float] = {
                replace(grade, body=bodies.get(grade.body, grade.body)): np.copysign(weight, before).item()
                for (grade, before), weight in zip(output.signed(), weights, strict=True)
                if weight
            }
            outputs[task] = Pred.from_signed(bias, signed)
        return replace(
            self.rules,
            outputs=outputs,
            bodies={bodies.get(one, one): own for one, own in self.rules.bodies.items()},
        )


class Pass(Arithmetic):
    """One forward pass, in float64 on the device of `free`.

    With `edges`, messages pass along them as tensors. Without, the CPU's kernels give the same counts sooner.
    `truths` has one for each of the graph's edges, if they are not all 1.
    """

    def __init__(
        self,
        parameters: Parameters,
        free: Tensor,
        predictor: Predictor,
        edges: Edges | None,
        truths: Tensor | None,
    ) -> None:
        super().__init__(free.device)
        self._point, self._parts = partial(parameters.point, free), parameters
        self._predictor, self._edges, self._truths = predictor, edges, truths

    def scores(self, queries: Queries) -> Tensor:
        """[query]: what `Predictor.answers` gives."""
        terms, fallback, point = self._predictor.terms, self._predictor.fallback, self._point(("fact",))
        if isinstance(terms, WalkTerms):
            return self._walk_scores(terms, "fact", queries)
        sums = point.new_zeros(len(queries.start))
        for weight, (grade, _) in zip(point[1:], self._parts.rules.outputs["fact"].signed(), strict=True):
            if isinstance(grade.body, Clause):
                sums = sums + weight * self._clause(grade.body, queries)
            elif isinstance(grade.body, Branch) and isinstance(terms, BranchTerms):
                sums = sums + weight * terms.truths(grade.body, queries, self)
        if fallback:
            ranked, odds = (sums == 0).nonzero()[:, 0], fallback.odds
            own = queries.take(ranked.cpu().numpy())
            mean = torch.stack([self._walk_scores(fallback, task, own) for task in fallback.tasks]).mean(0)
            sums = sums.index_add(
                0, ranked, torch.nn.functional.logsigmoid(odds.offset + odds.slope * mean).clamp(max=-TIE)
            )
        return point[0] + sums

    def parameters(self, node: And | Or | Slot) -> Tensor:
        return self._point(node.name) if node.name in self._parts else super().parameters(node)

    def facts(self, truths: Tensor, numbers: Tensor) -> Tensor:
        if self._truths is None:
            return truths
        # Types and values are numbered after the edges, and are wholly true.
        return (
            truths * torch.cat([self._truths, self._truths.new_ones(1)])[numbers.clamp(max=len(self._truths))]
        )

    def clamp(self, scores: Tensor) -> Tensor:
        return scores.clamp(0, 1) + _LEAK * (scores - scores.detach()) * (scores > 1)

    def _clause(self, clause: Clause, queries: Queries) -> Tensor:
        graph, truths, point = self._predictor.terms.graph, [], self._point(clause)
        for literal in clause.literals:
            match = match_of(literal)
            if self._edges:
                count = count_groundings(graph, self._edges, match, queries)
            else:
                count = self._put(1.0 * Matcher(graph, [match]).counts(queries)[0])
            truth = self.clamp(count - (match.least - 1))
            truths.append(1 - truth if isinstance(literal, Not) else truth)
        fits = self._put(1.0 * ((queries.start == queries.partner) == is_loop(clause.literals)))
        return fits * self.clamp(point[0] - point[1:] @ (1 - torch.stack(truths)))

    def _walk_scores(self, terms: WalkTerms, task: Task, queries: Queries) -> Tensor:
        """One output's bias, and its paths, conditions and rules with a constant."""
        features, point = terms.features(task), self._point((task,))
        operand, feature, grade, sign = self._put(features.terms.T)
        weights = point.new_zeros((len(features.listed), 1 + len(features.offsets)))
        weights = weights.index_put((feature, grade), sign * point[1 + operand], accumulate=True)
        counting: Callable[..., tuple[Any, ...]] = (
            self._walks if self._edges else partial(count_walks, terms.graph)
        )
        scores = point[0].expand(len(queries.start))
        for query, own, times in features.counts(queries, counting):
            gains = features.gains(
                weights[self._put(own)], times if isinstance(times, Tensor) else self._put(times)
            )
            scores = scores + add_messages(gains, self._put(query).long(), len(scores))
        return scores

    def _walks(self, trie: Trie, queries: Queries, ends: Ints) -> tuple[Any, ...]:
        assert self._edges
        cell, path, walks = walks_between(self._edges, trie, queries, ends)
        return cell.cpu().numpy(), path.cpu().numpy(), walks[:, 0], walks[:, -1]

    def _put(self, array: Any) -> Tensor:
        return to_device(array, self.device)
