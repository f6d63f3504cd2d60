"""Evaluates a template's branches, whose truths are graded. Only the best grounding counts towards a truth."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.tensor.arithmetic import Arithmetic, Tracing
from kg_lnn._grounding.tensor.joins import Batch, TooLargeError, ground
from kg_lnn._grounding.tensor.tuples import facts_of
from kg_lnn._rules.formulas import floor
from kg_lnn._rules.model import Rules, Task
from kg_lnn._rules.tree import Branch
from .terms import Held, Scored, Terms, Witness


class BranchTerms(Terms):
    starts_at_once, hides_mirrors = 1024, False

    def __init__(self, graph: IndexedGraph, rules: Rules) -> None:
        weights, facts = rules.weights(Branch), graph.derived(facts_of)
        self.graph, self._facts, self._rules = graph, facts, rules
        self.bodies = self._branches = list(weights)
        self._weights, self._head = np.array(list(weights.values())), self._branches[0].head
        self._exact = Arithmetic(facts.device)

    def truths(self, branch: Branch, queries: Queries, arithmetic: Arithmetic) -> Tensor:
        """[query]"""
        truths = torch.zeros(len(queries.start), dtype=arithmetic.dtype, device=arithmetic.device)
        for own, grounding, *_ in self._at(branch, queries):
            truths = truths.index_add(
                0, own.start + grounding.row, _truth(branch, grounding.score(arithmetic), arithmetic)
            )
        return truths

    def held(self, queries: Queries) -> Held:
        truths = [self.truths(one, queries, self._exact).cpu().numpy() for one in self._branches]
        return Held.of(np.array(truths), self._weights)

    def add_rows(self, task: Task, starts: Ints, scores: Floats) -> None:
        for branch, weight in self._rules.weights(Branch, task).items():
            for query, ends, truths in self._answers(branch, starts, from_tail=task == "head"):
                scores[query, ends] += weight * truths

    def reach(self, starts: Ints, least: float) -> Scored:
        nodes, parts = self._facts.nodes, []
        for branch, weight in zip(self._branches, self._weights, strict=True):
            for query, ends, truths in self._answers(branch, starts, from_tail=False):
                parts.append((starts[query] * nodes + ends, weight * truths))
        keys, gains = map(np.concatenate, zip(*parts, strict=True))
        keys, pair = np.unique(keys, return_inverse=True)
        heads, tails = np.divmod(keys, nodes)
        may_loop = self._rules.self_loops or len(self._head.variables) == 1
        # A weak fact is an input here, so it is not absent.
        new = ((heads != tails) | may_loop) & (self._numbers(heads, tails) < 0)
        return heads[new], tails[new], np.bincount(pair, gains, len(keys))[new]

    def witnesses(self, body: int, queries: Queries, most: int, *, simple: bool) -> list[list[Witness]]:
        def witness(query: int) -> Witness:
            (batch,), tracing = (
                self._at(self._branches[body], queries.take(slice(query, query + 1))),
                Tracing(self._facts.device),
            )
            return tuple(map(self._facts.triple, tracing.facts_behind(batch.grounding.score(tracing).sum())))

        # The facts are found by their gradients, which the caller may have switched off.
        with torch.inference_mode(False), torch.enable_grad():
            return [[witness(query)] for query in range(len(queries.start))]

    def _answers(self, branch: Branch, starts: Ints, *, from_tail: bool) -> Iterator[Scored]:
        """The position among `starts`, the other end and the truth of each generated tuple."""
        first, *last = self._head.variables[:: -1 if from_tail else 1]
        for own, grounding, *_ in self._ground(branch, {first: starts}, np.full(len(starts), -1)):
            query = own.start + grounding.row.cpu().numpy()
            ends = grounding.columns[last[0]].cpu().numpy() if last else starts[query]
            yield query, ends, _truth(branch, grounding.score(self._exact), self._exact).cpu().numpy()

    def _at(self, branch: Branch, queries: Queries) -> Iterator[Batch]:
        bound = dict(zip(self._head.variables, queries[:2], strict=False))
        return self._ground(branch, bound, self._numbers(queries.start, queries.partner))

    def _numbers(self, heads: Ints, tails: Ints) -> Ints:
        return self._facts.numbers(
            self._head.predicate, len(self._head.variables), np.column_stack([heads, tails])
        )

    def _ground(self, branch: Branch, bound: dict[str, Ints], hidden: Ints) -> Iterator[Batch]:
        try:
            yield from ground(self._facts, branch.formula, bound, hidden)
        except TooLargeError as error:
            raise KgLnnError(
                f"the template for {self._head.predicate!r} cannot be applied to this graph: {error}"
            ) from None


def _truth(branch: Branch, scores: Tensor, arithmetic: Arithmetic) -> Tensor:
    if not branch.is_whole:
        return arithmetic.clamp(scores)
    above: Tensor = scores - floor(branch.formula, arithmetic.parameters)
    # A sum in another order than the floor's may leave a trace where no input holds.
    return above - above.detach() * (above.abs() < 1e-12)
