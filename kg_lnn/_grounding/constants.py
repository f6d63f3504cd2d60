"""A relation's rules with a constant in their head, such as `speaks(X,"english") <- born_in(X,"canada")`.

With B the matrix [node, condition] and R the relation's, BᵀR has the support of them all.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Floats, Ints, first_of_runs, spans, stretches
from kg_lnn._base.threads import scratch
from kg_lnn._graph.adjacency import fans, groups_at
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import inverse, step_of
from kg_lnn._rules.tree import FIGURES, HEAD, TAIL, Literals
from .condition import Condition, can_name
from .cpu.constants import (
    COUNT_FOR_CERTAINTY,
    PRIOR_ABSENT,
    Conditions,
    Found,
    RuleTable,
    count_rules,
    match_rules,
)
from .node_conditions import NodeConditions
from .queries import Queries

__all__ = ["COUNT_FOR_CERTAINTY", "ConstantRules", "conditions_at_ends"]

# Of the conditions that name the ends of one step, a hub meets only this many, the commonest.
_MOST_FOR_STEP = 48
_RULES_AT_FIRST = _ENTRIES_AT_ONCE = 1_000_000
_QUERIES_AT_ONCE = 2000


class ConstantRule(NamedTuple):
    literals: Literals
    confidence: float


class ConstantRules:
    """They are counted when they are first needed."""

    def __init__(self, graph: IndexedGraph, relation: int) -> None:
        self._graph, self._relation = graph, relation
        self._tables: dict[tuple[int, bool], RuleTable] = {}

    def figures(self, queries: Queries, ends: Ints, *, from_tail: bool) -> tuple[Ints, Ints, Floats]:
        """Those that are not zero, as the cell of `ends`, the figure's number and its value.

        The `FIGURES` of the rules with the answer as their constant come first, and then those with the start.
        """
        parts, width, no_weights = (
            [],
            2 * len(FIGURES),
            (np.zeros((0, len(FIGURES)), np.float32), np.zeros(0)),
        )
        for first in range(0, max(1, len(ends)), _QUERIES_AT_ONCE):
            part = slice(first, first + _QUERIES_AT_ONCE)
            values = np.zeros((len(ends[part]), ends.shape[1] * width))
            self._match(queries.take(part), ends[part], no_weights, values, from_tail)
            at = np.flatnonzero(values.ravel() > 0).astype(np.int32)
            parts.append((first * ends.shape[1] + at // width, at % width, values.take(at)))
        cell, figure, value = map(np.concatenate, zip(*parts, strict=True))
        return cell, figure, value

    def add_scores(
        self,
        queries: Queries,
        weights: Mapping[str, Floats],
        offsets: Floats,
        scores: Floats,
        *,
        from_tail: bool,
    ) -> None:
        """`weights` is [figure, grade] by variable. `scores` is [query, node], or [query] for the partners."""
        nothing = np.zeros((len(FIGURES), 1 + len(offsets)))
        sides = [weights.get(end, nothing).T for end in ((HEAD, TAIL) if from_tail else (TAIL, HEAD))]
        graded = np.ascontiguousarray(np.stack(sides, axis=1), np.float32).reshape(-1, len(FIGURES))
        ends = queries.partner[:, None][:, : scores.ndim == 1].copy()
        self._match(
            queries, ends, (graded, offsets), scores[:, None] if scores.ndim == 1 else scores, from_tail
        )

    def best_rule(self, head: int, tail: int, variable: str) -> ConstantRule | None:
        """The most confident that holds for an absent pair and has its constant for this variable."""
        graph, conditions = self._graph, self._graph.derived(_listed_for_rules)
        other, node, constant = (HEAD, head, tail) if variable == TAIL else (TAIL, tail, head)
        table = self._table(step_of(self._relation, variable == HEAD), by_condition=False)
        own = np.arange(*np.searchsorted(table.constant, np.array([constant, constant + 1], np.int32)))
        own = own[
            np.isin(table.condition[own], conditions.held[slice(*conditions.node_start[node : node + 2])])
        ]
        if not len(own) or not can_name(graph, constant):
            return None
        confidence = table.support[own] / (_sizes(conditions, table.condition[own]) - 1 + PRIOR_ABSENT)
        condition = graph.derived(NodeConditions).condition(table.condition[own[confidence.argmax()]], other)
        literals = Condition(variable, node=constant).match(graph), condition.match(graph)
        return ConstantRule(literals, float(confidence.max()))

    def leading_counts(self, variable: str) -> tuple[int, int, int]:
        """The known facts, absent pairs and those of PCA, for the rule with most support × confidence."""
        table = self._table(step_of(self._relation, variable == HEAD), by_condition=False)
        sizes = _sizes(self._graph.derived(_listed_for_rules), table.condition)
        best = (table.support * (table.support / (sizes + PRIOR_ABSENT))).argmax()
        support, absent = int(table.support[best]), int(sizes[best] - table.support[best])
        return support, absent, int(table.with_fact[best]) - support if variable == TAIL else absent

    def _match(
        self, queries: Queries, ends: Ints, weights: tuple[Floats, Floats], result: Floats, from_tail: bool
    ) -> None:
        graph, step = self._graph, step_of(self._relation, from_tail)
        conditions = graph.derived(_listed_for_rules)
        tables = self._table(step, by_condition=True), self._table(inverse(step), by_condition=False)
        found = scratch(_new_found, max(len(graph.entities), ends.shape[1]), len(conditions.step))
        match_rules(graph.adjacency, conditions, tables, step, queries, ends, weights, found, result)

    def _table(self, step: int, *, by_condition: bool) -> RuleTable:
        """The rules for the constants that `step` leads to, sorted by constant or else by condition."""
        if (step, by_condition) not in self._tables:
            if by_condition:
                table = self._table(step, by_condition=False)
                shape = len(self._graph.derived(_listed_for_rules).step), len(self._graph.entities)
                rules = np.arange(len(table.support), dtype=np.int32)
                order = sparse.csr_array((rules, (table.condition, table.constant)), shape=shape)
                columns = (column[order.data] for column in table[:-1])
                self._tables[step, True] = RuleTable._make([*columns, order.indptr.astype(np.int32)])
            else:
                self._tables[step, False] = self._count(step, _RULES_AT_FIRST)
        return self._tables[step, by_condition]

    def _count(self, step: int, room: int) -> RuleTable:
        conditions, table = self._graph.derived(_listed_for_rules), RuleTable(*np.empty((5, room), np.int32))
        size = count_rules(
            self._graph.adjacency, conditions, step, scratch(_new_counts, len(conditions.step)), table
        )
        return RuleTable(*(column[:size] for column in table)) if size <= room else self._count(step, size)


def conditions_at_ends(graph: IndexedGraph, facts: Queries) -> float:
    """About how many conditions the two ends of a fact meet. Counting the rules visits those of every fact."""
    _, _, low, high = groups_at(graph.adjacency, np.append(facts.start, facts.partner))
    return float((1 + (high - low).clip(max=_MOST_FOR_STEP)).sum() / len(facts.start))


def _listed_for_rules(graph: IndexedGraph) -> Conditions:
    """The conditions that the rules may have."""
    listed = graph.derived(NodeConditions)
    (step, node), rows = listed.edges(), listed.matrix.astype(np.bool_)
    sizes = np.bincount(rows.indices)
    for low, high in stretches(rows.indptr, _ENTRIES_AT_ONCE):
        holder, entry = spans(rows.indptr[low:high], rows.indptr[low + 1 : high + 1])
        condition = rows.indices[entry]
        at_hub = np.flatnonzero(node[condition] >= 0)
        at_hub = at_hub[fans(graph.adjacency, low + holder[at_hub], step[condition[at_hub]]) > _MOST_FOR_STEP]
        entry, holder, condition = entry[at_hub], holder[at_hub], condition[at_hub]
        order = np.lexsort((-sizes[condition], step[condition], holder))
        first = np.flatnonzero(first_of_runs(holder[order], step[condition[order]]))
        _, place = spans(0 * first, np.diff(first, append=len(order)))
        rows.data[entry[order[place >= _MOST_FOR_STEP]]] = False
    rows.eliminate_zeros()
    columns = rows.tocsc()
    arrays = rows.indptr, rows.indices, columns.indptr, columns.indices, step, node
    return Conditions(*(np.asarray(one, np.int32) for one in arrays))


def _sizes(conditions: Conditions, listed: Ints) -> Ints:
    sizes: Ints = conditions.start[listed + 1] - conditions.start[listed]
    return sizes


def _new_counts(conditions: int) -> Ints:
    return np.zeros((3, conditions + 1), np.int32)


def _new_found(nodes: int, conditions: int) -> Found:
    places, marks = np.zeros((2, nodes + 1), np.int32), np.zeros((2, conditions), np.int32)
    return Found(np.zeros((2 * nodes + 2, len(FIGURES)), np.float32), *places, *marks)
