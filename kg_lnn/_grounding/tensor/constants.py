"""Finds the rules with a constant that hold for given pairs, on any torch device, as cpu/constants.py does.

Each pair has two *sides*: its answer is the constant and its start must meet the condition, or the other way round.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.devices import must_fit, spans, sums_in_order
from kg_lnn._base.lockstep import Rank, together
from kg_lnn._graph.steps import inverse
from kg_lnn._grounding.cpu.constants import PRIOR_ABSENT, Conditions, RuleTable, is_rule
from kg_lnn._grounding.queries import Queries
from kg_lnn._rules.tree import FIGURES
from .edges import Edges, all_joined, closed, find, hidden_targets, spread, where_true

_FIGURES_FOR_CONFIDENCE, _FIGURES_FOR_PAIR = len(FIGURES) // 2, 2 * len(FIGURES)
_BEST = _FIGURES_FOR_CONFIDENCE - 1
_BITS_OF_CONFIDENCE = 31


class _Job(NamedTuple):
    tables: tuple[RuleTable, RuleTable]  # of the two sides
    step: int
    queries: Queries
    ends: Ints


class TensorConstants:
    """The relations of a group share their operations."""

    def __init__(self, edges: Edges, conditions: Conditions) -> None:
        self._edges, self._conditions, self._width = edges, conditions, len(conditions.step)

    def figures(self, tables: tuple[RuleTable, RuleTable], step: int, queries: Queries, ends: Ints) -> Floats:
        """[query, end · side · figure]"""
        return together(self._figures_of_all, _Job(tables, step, queries, ends), Rank.CONSTANTS)

    @cached_property
    def _held(self) -> tuple[Tensor, Tensor, Tensor]:
        """Where each node's conditions begin, the keys of (node, condition), and their steps, nodes and sizes."""
        listed, put = self._conditions, self._edges.put
        holder = np.arange(len(listed.node_start) - 1).repeat(np.diff(listed.node_start))
        with must_fit("the conditions of the graph's nodes"):
            return (
                put(listed.node_start),
                put(closed(np.sort(holder * self._width + listed.held))),
                put(np.stack([listed.step, listed.node, np.diff(listed.start)])),
            )

    def _figures_of_all(self, jobs: list[_Job]) -> list[Floats]:
        edges, queries, sizes = (
            self._edges,
            all_joined([job.queries for job in jobs]),
            [len(job.ends) for job in jobs],
        )
        job_of, steps = np.arange(len(jobs)).repeat(sizes), np.array([job.step for job in jobs])
        ends = np.concatenate([job.ends.ravel() for job in jobs])
        listed = np.flatnonzero(ends >= 0)
        query = np.arange(len(job_of)).repeat(np.repeat([job.ends.shape[1] for job in jobs], sizes))[listed]
        figures = np.zeros((len(ends), _FIGURES_FOR_PAIR), np.float32)

        def match_batch(part: slice, most: float) -> None:
            own, job = query[part], job_of[query[part]]
            rules = self._rules([table for one in jobs[job[0] : job[-1] + 1] for table in one.tables])
            pairs = edges.put(np.stack([ends[listed[part]], steps[job], job - job[0]]))
            found = self._match(rules, [edges.put(column) for column in queries.take(own)], pairs, most)
            figures[listed[part]] = _best_and_sums(*found, len(own)).cpu().numpy()

        if len(listed):
            edges.in_batches(match_batch, len(listed))
        parts = np.split(figures, np.cumsum([job.ends.size for job in jobs[:-1]], dtype=np.int64))
        return [
            own.reshape(len(job.ends), job.ends.shape[1] * _FIGURES_FOR_PAIR)
            for job, own in zip(jobs, parts, strict=True)
        ]

    def _key(self, table: Tensor, constant: Tensor, condition: Tensor) -> Tensor:
        return (table * self._edges.nodes + constant) * self._width + condition

    def _rules(self, tables: list[RuleTable]) -> tuple[Tensor, Tensor, Tensor]:
        """The sorted, closed keys of all tables' rules, their support and their nodes with a fact."""
        number = np.arange(len(tables) + 1).repeat([*(len(one.constant) for one in tables), 1])
        table, constant, condition, support, with_fact = self._edges.put(
            np.vstack([number, np.hstack([*map(np.stack, tables), np.zeros((4, 1), np.int32)])])
        )
        keys, order = self._key(table, constant, condition).sort()
        return keys, support[order], with_fact[order]

    def _match(
        self, rules: tuple[Tensor, Tensor, Tensor], queries: list[Tensor], pairs: Tensor, most: float
    ) -> tuple[Tensor, Tensor]:
        """For each rule that holds, its pair · side and its two confidences. Each pair has its own query."""
        edges, (keys, supports, with_facts), (node_start, held, conditions) = self._edges, rules, self._held
        (end, step, job), start = pairs, queries[0]
        hidden = hidden_targets(queries, torch.arange(len(end), device=end.device), start, step)
        # The last is the node by which the hidden fact supports the rules for that constant.
        node, constant, step, table, supporter = torch.stack(
            [
                torch.stack([start, end, step, 2 * job, start.where(end == hidden, -1)]),
                torch.stack([end, start, inverse(step), 2 * job + 1, hidden]),
            ],
            2,
        ).flatten(1)
        side, entry = spread(node_start[node], node_start[node + 1] - node_start[node], most)
        condition = held[entry] % self._width
        rule, exists = find(keys, self._key(table, constant, 0 * table)[side] + condition)
        kept = where_true(exists)
        side, condition, rule = side[kept], condition[kept], rule[kept]

        (by, named, size), holder = conditions[:, condition], node[side]
        lost = hidden_targets(queries, side // 2, holder, by)
        is_lost = (
            (by >= 0) & (lost >= 0) & (lost == named).where(named >= 0, edges.ranges(holder, by)[1] == 1)
        )
        support = supports[rule] - find(held, supporter[side] * self._width + condition)[1].long()
        with_fact = with_facts[rule] - (edges.ranges(node, step)[1] > 0).long()[side]
        counted = support * (is_rule(support, with_fact) & ~is_lost)
        return side, counted[:, None].float() / (torch.stack([size - 1, with_fact], 1) + PRIOR_ABSENT)


def _best_and_sums(side: Tensor, confidences: Tensor, pairs: int) -> Tensor:
    """[pair, side · kind · figure]. Floats that are not negative sort as their bits do."""
    group, highest = 2 * side[:, None] + torch.arange(2, device=side.device), 2**_BITS_OF_CONFIDENCE - 1
    keys, order = (group * (highest + 1) + highest - confidences.view(torch.int32)).flatten().sort()
    groups, lengths = (keys >> _BITS_OF_CONFIDENCE).unique_consecutive(return_counts=True)
    values, figures = (
        confidences.flatten()[order],
        confidences.new_zeros((4 * pairs, _FIGURES_FOR_CONFIDENCE)),
    )
    owner, rank = spans(0 * lengths, lengths, len(keys))
    # The rules past the best few go to the place of the sum, which is filled last.
    figures[groups[owner], rank.clamp(max=_BEST)] = values
    figures[groups, _BEST] = sums_in_order(values * values * 0.25, lengths)
    return figures.view(pairs, _FIGURES_FOR_PAIR)
