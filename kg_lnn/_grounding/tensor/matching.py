"""Grounds a match by joining one part at a time, on any torch device, as the kernels of cpu/matching.py do.

A *row* is a partial grounding for one query. Its truth is the product of its edges' truths, so gradients reach them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.comparisons import witness_rows
from kg_lnn._grounding.cpu.matching import lottery
from kg_lnn._grounding.programs import node_id
from kg_lnn._grounding.queries import Queries, hiding_nothing
from kg_lnn._rules.clauses import ENDS, Part, distinct_pairs, variables_of
from kg_lnn._rules.tree import HEAD, TAIL, Atom, Compare, Is, Match, Same
from .edges import Edges, hidden_targets, spread, where_true
from .walks import add_messages


class _Rows(NamedTuple):
    query: Tensor
    truth: Tensor
    nodes: dict[str, Tensor]  # by variable

    def take(self, chosen: Tensor) -> "_Rows":
        return _Rows(
            self.query[chosen], self.truth[chosen], {v: own[chosen] for v, own in self.nodes.items()}
        )

    def binding(self, variable: str, nodes: Tensor) -> "_Rows":
        """With these nodes for the variable. If it has some already, only the rows that agree are left."""
        if variable in self.nodes:
            return self.take(where_true(self.nodes[variable] == nodes))
        return self._replace(nodes=self.nodes | {variable: nodes})


def count_groundings(graph: IndexedGraph, edges: Edges, match: Match, queries: Queries) -> Tensor:
    """[query]: the summed truths of the match's groundings for the query's pair."""

    def count(part: slice, most: float) -> Tensor:
        rows = _Joiner(graph, edges, queries.take(part), most).ground(match, ENDS)
        return add_messages(rows.truth, rows.query, part.stop - part.start)

    return torch.cat(edges.in_batches(count, len(queries.start)))


def list_pairs(graph: IndexedGraph, edges: Edges, match: Match, starts: Ints, share: float) -> Ints:
    """The pairs that the match holds for, as head × nodes + tail, if their `lottery` is below `share`."""

    def list_from(part: slice, most: float) -> Ints:
        rows = _Joiner(graph, edges, hiding_nothing(starts[part]), most).ground(match, [HEAD])
        keys, counts = (rows.nodes[HEAD] * edges.nodes + rows.nodes[TAIL]).unique(return_counts=True)
        return np.asarray(keys[where_true(counts >= match.least)].cpu().numpy())

    keys = np.concatenate(edges.in_batches(list_from, len(starts)))
    return np.asarray(keys[lottery(keys) < share])


class _Joiner:
    def __init__(self, graph: IndexedGraph, edges: Edges, queries: Queries, most: float) -> None:
        self._graph, self._edges, self._most = graph, edges, most
        self._queries = [edges.put(column) for column in queries]

    def ground(self, match: Match, given: Sequence[str]) -> _Rows:
        """The queries give nodes to the ends `given`. Tests go before the parts that multiply the rows."""
        query = torch.arange(len(self._queries[0]), device=self._edges.device)
        ends = dict(zip(given, self._queries, strict=False))
        rows, left = _Rows(query, torch.ones_like(query, dtype=torch.float64), ends), list(match.parts)

        def cost(part: Part) -> tuple[int, bool]:
            unbound = set(variables_of(part)) - rows.nodes.keys()
            is_apart = len(unbound) == len(set(variables_of(part)))
            return 0 if isinstance(part, Is) else len(unbound) + is_apart, isinstance(part, Compare)

        while left:
            left.remove(part := min(left, key=cost))
            rows = self._joined(rows, part)
        for first, second in distinct_pairs(match):
            rows = rows.take(where_true(rows.nodes[first] != rows.nodes[second]))
        return rows

    def _joined(self, rows: _Rows, part: Part) -> _Rows:
        graph, edges = self._graph, self._edges
        if isinstance(part, Same):
            return rows.binding(TAIL, rows.nodes[HEAD])
        if isinstance(part, Is):
            node = node_id(graph, part.node)
            rows = rows.binding(part.variable, torch.full_like(rows.query, node))
            return rows if node >= 0 else rows.take(rows.query[:0])
        if isinstance(part, Atom) and len(part.variables) == 2:
            return self._along(rows, part)
        for variable in sorted(set(part.variables) - rows.nodes.keys()):
            row, each = spread(0 * rows.query, torch.full_like(rows.query, edges.nodes), self._most)
            rows = rows.take(row).binding(variable, each)
        nodes = [rows.nodes[variable] for variable in part.variables]
        if isinstance(part, Atom):
            return rows.take(where_true(torch.isin(nodes[0], edges.put(graph.members_of(part.predicate)))))
        passing = witness_rows(graph, part, [own.cpu().numpy() for own in nodes])[:, 0] >= 0
        return rows.take(edges.put(np.flatnonzero(passing)))

    def _along(self, rows: _Rows, atom: Atom) -> _Rows:
        edges, backwards = self._edges, atom.variables[0] not in rows.nodes
        here, there = atom.variables[:: -1 if backwards else 1]
        if (relation := self._graph.relation_ids.get(atom.predicate)) is None:
            return rows.binding(there, rows.nodes[here]).take(rows.query[:0])
        node, step = rows.nodes[here], torch.full_like(rows.query, step_of(relation, backwards))
        if there in rows.nodes:
            edge, exists = edges.between(node, step, rows.nodes[there])
            row = where_true(exists)
            edge = edge[row]
        else:
            row, edge = spread(*edges.ranges(node, step), self._most)
        seen = where_true(edges.targets(edge) != hidden_targets(self._queries, rows.query, node, step)[row])
        rows, edge = rows.take(row[seen]), edge[seen]
        return rows._replace(truth=edges.carried(rows.truth, edge)).binding(there, edges.targets(edge))
