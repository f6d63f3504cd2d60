"""A learned template, bound to a graph."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.names import Triple
from kg_lnn._grounding.tensor.arithmetic import Arithmetic, Tracing
from kg_lnn._grounding.tensor.joins import Batch, TooLargeError, ground
from kg_lnn._grounding.tensor.tuples import Facts
from kg_lnn._rules.formulas import branches, floor
from kg_lnn._rules.model import Task, TemplateRules
from kg_lnn._rules.printer import branch_texts
from kg_lnn._rules.tree import Formula, Or
from .predictor import Breakdown, Reason
from .results import Contribution


class TemplatePredictor:
    def __init__(self, facts: Facts, target: str, rules: TemplateRules, shown: Mapping[str, str]) -> None:
        self._facts, self._target, self._rules = facts, target, rules
        self._arithmetic, self._floor = Arithmetic(facts.device), floor(rules.formula)
        self._texts, self._unary = branch_texts(rules.definitions, shown), len(rules.variables) == 1

    def rankings(self, starts: Ints, *, from_tail: bool) -> Floats:
        rows: Floats = np.full((len(starts), self._facts.nodes), self._floor)
        if self._unary:
            rows[:] = self.scores(np.arange(self._facts.nodes), starts)
            return rows
        for query, ends, scores in self._answers(starts, from_tail):
            rows[query, ends] = scores
        return rows

    def scores(self, heads: Ints, tails: Ints, mirrors: Sequence[int] = ()) -> Floats:
        return self._scores(self._rules.formula, heads, tails, self._floor)

    def tie_breaks(self, heads: Ints, tails: Ints) -> Floats:
        return np.zeros(len(heads))

    def answer_scores(self, start: int, answers: Ints, *, from_tail: bool) -> Floats:
        starts = np.full_like(answers, start)
        return self.scores(answers, starts) if from_tail else self.scores(starts, answers)

    def new_pairs(self, cutoff: float, threads: int) -> Iterator[tuple[Ints, Ints, Floats]]:
        for heads, tails, scores in self._answers(np.arange(self._facts.nodes), from_tail=False):
            possible = (heads != tails) | self._rules.self_loops | self._unary
            new = np.flatnonzero((scores >= cutoff) & possible & (self._numbers(heads, tails) < 0))
            new = new[np.lexsort((tails[new], -scores[new], heads[new]))]
            yield heads[new], tails[new], scores[new]

    def breakdown(self, head: int, tail: int, most_paths: int, traced: int | None = None) -> Breakdown:
        """Only the best grounding counts towards a score, so that is the one path of each branch."""
        gains = self._gains(np.array([head]), np.array([tail]))[:, 0].tolist()
        contributions = [
            Contribution(self._texts[i], gain, 1, (self._witness(i, head, tail),))
            for i, gain in enumerate(gains)
            if gain
        ]
        contributions.sort(key=lambda one: -one.contribution)
        return Breakdown(
            self._floor, contributions, [t for t, gain in zip(self._texts, gains, strict=True) if not gain]
        )

    def reasons(self, heads: Ints, tails: Ints, task: Task = "fact") -> list[Reason | None]:
        gains = self._gains(heads, tails)
        return [
            (self._texts[best], self._witness(best, head, tail)) if gain > 0 else None
            for best, gain, head, tail in zip(gains.argmax(0), gains.max(0), heads, tails, strict=True)
        ]

    def pairs_by_rule(self, heads: Ints, tails: Ints) -> dict[str, Ints]:
        """A branch holds where it adds over half of what it does at best."""
        gains = zip(self._texts, self._gains(heads, tails), strict=True)
        return {text: np.flatnonzero(gain > max(0, gain.max() / 2)) for text, gain in gains}

    def _gains(self, heads: Ints, tails: Ints) -> Floats:
        """[branch, pair]: what each branch adds to the floor."""
        if not isinstance(self._rules.formula, Or):
            return self.scores(heads, tails)[None] - self._floor
        parts = branches(self._rules.formula)
        return np.array([weight * self._scores(part, heads, tails, 0.0).clip(0, 1) for weight, part in parts])

    def _witness(self, branch: int, head: int, tail: int) -> tuple[Triple, ...]:
        # The facts are found by their gradients, which the caller may have switched off.
        with torch.inference_mode(False), torch.enable_grad():
            (batch,) = self._at(branches(self._rules.formula)[branch][1], np.array([head]), np.array([tail]))
            tracing = Tracing(self._facts.device)
            return tuple(map(self._facts.triple, tracing.facts_behind(batch.grounding.score(tracing).sum())))

    def _scores(self, formula: Formula, heads: Ints, tails: Ints, otherwise: float) -> Floats:
        scores = np.full(len(heads), otherwise)
        for queries, grounding, *_ in self._at(formula, heads, tails):
            scores[queries][grounding.row.cpu().numpy()] = grounding.score(self._arithmetic).cpu().numpy()
        return scores

    def _answers(self, starts: Ints, from_tail: bool) -> Iterator[tuple[Ints, Ints, Floats]]:
        """The position among `starts`, the other end and the score of each generated tuple."""
        variables = self._rules.variables[:: -1 if from_tail else 1]
        nothing = np.full(len(starts), -1)
        for queries, grounding, *_ in self._ground(self._rules.formula, {variables[0]: starts}, nothing):
            query = queries.start + grounding.row.cpu().numpy()
            ends = starts[query] if self._unary else grounding.columns[variables[1]].cpu().numpy()
            yield query, ends, grounding.score(self._arithmetic).cpu().numpy()

    def _at(self, formula: Formula, heads: Ints, tails: Ints) -> Iterator[Batch]:
        bound = dict(zip(self._rules.variables, (heads, tails), strict=False))
        return self._ground(formula, bound, self._numbers(heads, tails))

    def _numbers(self, heads: Ints, tails: Ints) -> Ints:
        pairs = np.column_stack([heads, heads if self._unary else tails])
        return self._facts.numbers(self._target, len(self._rules.variables), pairs)

    def _ground(self, formula: Formula, bound: dict[str, Ints], hidden: Ints) -> Iterator[Batch]:
        try:
            yield from ground(self._facts, formula, bound, hidden)
        except TooLargeError as error:
            raise KgLnnError(
                f"the template for {self._target!r} cannot be applied to this graph: {error}"
            ) from None
