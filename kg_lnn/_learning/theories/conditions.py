"""The conditions on one end that a clause may use, and the best clauses with a constant in their head."""

from typing import Any, NamedTuple

import numpy as np

from kg_lnn._base.arrays import Ints, spans
from kg_lnn._graph.adjacency import fans, groups_at
from kg_lnn._graph.steps import inverse, step_of
from kg_lnn._grounding.condition import Condition, can_name, has_shared_value
from kg_lnn._learning import priors
from kg_lnn._learning.target import Target
from kg_lnn._rules.tree import HEAD, TAIL

_LEAST_SUPPORT = 3
_MOST_PLAIN, _MOST_WITH_CONSTANT = 60, 40  # conditions for each end
_MOST_HEAD_CONSTANTS, _MOST_SEEDS = 40, 12  # for each end
_LEAST_CONFIDENCE = 0.2
# A hub's other edges say nothing of it, and would take most of the time.
_MOST_FAN = 64


class Conditions(NamedTuple):
    listed: list[Condition]
    seeds: list[tuple[Condition, Condition]]  # a condition on one end, and the constant that the other end is
    tried: int  # how many such pairs the seeds were chosen from


def find_conditions(target: Target) -> Conditions:
    listed, seeds, tried = dict[Condition, None](), list[tuple[Condition, Condition]](), 1
    for end, other in ((HEAD, TAIL), (TAIL, HEAD)):
        facts = target.facts if end == HEAD else target.facts.turned()
        table = _Table(target, end, facts.start, facts.partner)
        listed |= dict.fromkeys(table.most_telling())
        found, count = table.seeds(other)
        listed |= dict.fromkeys(condition for seed in found for condition in seed)
        seeds, tried = seeds + found, tried + count
    return Conditions(list(listed), seeds, tried)


class _Table:
    """The conditions that hold at one end of enough of the sampled facts, each fact being hidden from its own."""

    def __init__(self, target: Target, end: str, nodes: Ints, partners: Ints) -> None:
        self._target, self._end, self._partners = target, end, partners
        graph, adjacency = target.graph, target.graph.adjacency
        own, *mirrors = (
            step if end == HEAD else inverse(step) for step in (step_of(target.relation), *target.mirrors)
        )
        fact, step, first, last = groups_at(adjacency, nodes)
        # A mirror is the fact itself, stored again.
        usable = ~np.isin(step, mirrors) & (last - first > (step == own))
        # A condition's code is (step + 1) × width + node + 1, or below zero for a type and then a shared value.
        self._width = len(graph.entities) + 1
        facts, codes = [fact[usable]], [(step[usable] + 1).astype(np.int64) * self._width]
        few = usable & (last - first <= _MOST_FAN)
        owner, edge = spans(first[few], last[few])
        at, by, to = fact[few][owner], step[few][owner], adjacency.targets[edge]
        visible = (by != own) | (to != partners[at])
        facts.append(at[visible])
        codes.append(((by + 1).astype(np.int64) * self._width + to + 1)[visible])
        if graph.types:
            typed = graph.conditions.types[nodes].tocoo()
            facts.append(typed.row)
            codes.append(-1 - typed.col.astype(np.int64))
        shared = graph.values.shared
        holder, member = spans(
            np.searchsorted(shared.nodes, nodes), np.searchsorted(shared.nodes, nodes, "right")
        )
        facts.append(holder)
        codes.append(-1 - len(graph.types) - shared.groups[member])
        distinct, column, support = np.unique(np.concatenate(codes), return_inverse=True, return_counts=True)
        self._met, kept = len(distinct), support >= _LEAST_SUPPORT
        entries = kept[column]
        self._codes, self._support = distinct[kept], support[kept]
        self._fact, self._column = np.concatenate(facts)[entries], (np.cumsum(kept) - 1)[column[entries]]
        self._sizes = self._member_counts()

    def most_telling(self) -> list[Condition]:
        """The commonest plain conditions, and those with a constant that best pick out the facts' nodes."""
        has_constant = ((self._codes > 0) & (self._codes % self._width > 0)) | (
            self._codes < -len(self._target.graph.types)
        )
        plain = np.argsort(-self._support * ~has_constant, kind="stable")[
            : min(_MOST_PLAIN, (~has_constant).sum())
        ]
        worth = self._support * np.sqrt(np.minimum(1, self._support / self._sizes)) * has_constant
        named = np.argsort(-worth, kind="stable")[: min(_MOST_WITH_CONSTANT, has_constant.sum())]
        found = map(self._condition, [*plain, *named])
        return [condition for condition in found if can_name(self._target.graph, condition.node)]

    def seeds(self, other_end: str) -> tuple[list[tuple[Condition, Condition]], int]:
        """With B the [fact, condition] matrix and R the [fact, constant] one, BᵀR has the support of every clause."""
        partners, column, counts = np.unique(self._partners, return_inverse=True, return_counts=True)
        common = np.argsort(-counts, kind="stable")[
            : min(_MOST_HEAD_CONSTANTS, (counts >= _LEAST_SUPPORT).sum())
        ]
        place = np.full(len(partners), -1)
        place[common] = np.arange(len(common))
        entries = place[column[self._fact]]
        cells = self._column[entries >= 0] * len(common) + entries[entries >= 0]
        support = np.bincount(cells, minlength=len(self._codes) * len(common)).reshape(
            len(self._codes), len(common)
        )
        scale = self._target.size / self._target.sampled
        confidence = np.minimum(
            1, (support - 1) * scale / (self._sizes[:, None] - 1 + priors.CONSTANT_ABSENT)
        )
        worth: Any = support * confidence * (support >= _LEAST_SUPPORT) * (confidence >= _LEAST_CONFIDENCE)
        # Each further seed for one constant is worth less, so that the seeds do not all say the same.
        worth = worth / (1 + np.argsort(np.argsort(-worth, axis=0, kind="stable"), axis=0))
        best = np.argsort(-worth, axis=None, kind="stable")[: min(_MOST_SEEDS, np.count_nonzero(worth))]
        seeds = [
            (self._condition(row), Condition(other_end, node=int(partners[common[i]])))
            for row, i in zip(*np.divmod(best, max(1, len(common))), strict=True)
        ]
        return [
            seed for seed in seeds if all(can_name(self._target.graph, one.node) for one in seed)
        ], self._met * len(partners)

    def _condition(self, column: int) -> Condition:
        code, graph = int(self._codes[column]), self._target.graph
        if code < -len(graph.types):
            return has_shared_value(graph, self._end, -1 - len(graph.types) - code)
        step, node = divmod(code, self._width)
        return Condition(self._end, kind=-1 - code) if code < 0 else Condition(self._end, step - 1, node - 1)

    def _member_counts(self) -> Ints:
        graph, (step, node) = self._target.graph, np.divmod(self._codes, self._width)
        sizes = np.empty(len(self._codes), np.int64)
        is_type, is_plain = self._codes < 0, (self._codes > 0) & (node == 0)
        named = ~is_type & ~is_plain
        sizes[is_type] = np.append(np.diff(graph.type_start), graph.values.shared.sizes)[
            -1 - self._codes[is_type]
        ]
        sizes[is_plain] = np.diff(graph.adjacency.step_start)[step[is_plain] - 1]
        sizes[named] = fans(graph.adjacency, node[named] - 1, inverse(step[named] - 1))
        return sizes
