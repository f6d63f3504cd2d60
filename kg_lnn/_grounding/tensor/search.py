"""Runs the programs of matches breadth first, on any torch device.

A *search* is one program for one query, and a *row* is one of its partial groundings. One round carries out the next
instruction for all rows of all searches, so the number of tensor operations grows with the longest program alone.
Rows keep the order in which backtracking would reach them.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kg_lnn._base.arrays import Ints
from kg_lnn._base.devices import must_fit
from kg_lnn._grounding.programs import (
    COPY,
    EDGE,
    EQUAL,
    JOIN,
    JOIN_APART,
    JOINED,
    NODE,
    PUT,
    TYPE,
    WALK,
    WALK_APART,
    Programs,
)
from kg_lnn._grounding.queries import Queries
from .edges import Edges, check_size, closed, find, hidden_targets, spread, where_true
from .value_joins import ValueJoins

_WALKS, _JOINS = {WALK, WALK_APART}, {JOIN, JOIN_APART}


class Searches(NamedTuple):
    """Each query runs one or more consecutive programs. Searches are numbered by query and then program."""

    queries: Queries
    program: Ints  # [query]: its first
    start: Ints  # [query]: its first search, and last the number of all

    def take(self, chosen: Ints) -> "Searches":
        start = np.append(0, np.cumsum(np.diff(self.start)[chosen]))
        return Searches(self.queries.take(chosen), self.program[chosen], start)

    def queries_of(self, part: slice) -> slice:
        first, last = np.searchsorted(self.start, [part.start, part.stop - 1], "right").tolist()
        return slice(first - 1, last)

    def locate(
        self, edges: Edges, part: slice, search: Tensor | None = None
    ) -> tuple[Queries, Tensor, Tensor]:
        """The queries of a part, and the query among them and the program of each `search`, by default all of it."""
        own = self.queries_of(part)
        search = torch.arange(part.start, part.stop, device=edges.device) if search is None else search
        start, shift = edges.put(np.stack([self.start[own], self.program[own] - self.start[own]]))
        query = torch.searchsorted(start, search, right=True) - 1
        return self.queries.take(own), query, search + shift[query]


class _Rows(NamedTuple):
    search: Tensor
    instruction: Tensor
    nodes: Tensor  # [row, slot]: -1 until the slot has a node


class _Instructions(NamedTuple):
    """One for each row."""

    operation: Tensor
    a: Tensor
    b: Tensor
    c: Tensor  # the slot that is set or tested
    named: Tensor  # how many slots the new node must differ from
    enough: Tensor  # the most choices worth trying
    is_last: Tensor


class Search:
    def __init__(self, edges: Edges, programs: Programs, width: int, limits: Ints, *, any_tail: bool) -> None:
        """Groundings are sure to be found only up to `limits`, [program]: with `any_tail`, for each node as Y."""
        self._edges, self._width, self._slots, self._any_tail = edges, width, programs.slots, any_tail
        code, lengths = programs.code, np.diff(programs.start)
        depths = np.arange(len(code)) - np.repeat(programs.start[:-1], lengths)
        # A round leaves out the work of every operation that no program has at that depth.
        self._operations = [set(code[depths == depth, 0].tolist()) for depth in range(lengths.max())]
        self._lengths = set(lengths.tolist())
        sets = (i * width + programs.members[slice(*code[i, 2:])] for i in np.flatnonzero(code[:, 0] == TYPE))
        with must_fit("a clause"):
            self._table = edges.put(_instruction_table(programs, limits, any_tail).T)
            self._first, self._ends = edges.put(np.stack([programs.start[:-1], programs.ends]))
            self._members = edges.put(closed(np.concatenate([code[:0, 0], *sets])))
            self._joins = ValueJoins(edges, programs) if len(programs.holders) else None

    def run(self, searches: Searches, part: slice, most: float) -> tuple[Tensor, Tensor]:
        """The search and the Y of each grounding, for a part of the searches."""
        edges = self._edges
        check_size(part.stop - part.start, most)
        search = torch.arange(part.start, part.stop, device=edges.device)
        queries, query, program = searches.locate(edges, part, search)
        hides = bool((queries.hidden >= 0).any())
        given = [edges.put(one) for one in queries]
        nodes = search.new_full((len(search), self._slots), -1)
        for end in range(1 if self._any_tail else 2):
            nodes[:, end] = torch.where(self._ends[program] & (1 << end) > 0, given[end][query], -1)
        rows, found, tails = _Rows(search, self._first[program], nodes), [search[:0]], [search[:0]]
        for length, operations in enumerate(self._operations, 1):
            if not len(rows.search):
                break
            hiding = (given, query[rows.search - part.start]) if hides else None
            rows, holds, is_last = self._advance(rows, operations, hiding, most)
            if length in self._lengths:
                done = where_true(holds & is_last)
                found.append(rows.search[done])
                tails.append(rows.nodes[:, 1][done])
            if length < len(self._operations):
                kept = where_true(holds & ~is_last)
                rows = _Rows(rows.search[kept], rows.instruction[kept] + 1, rows.nodes[kept])
        return torch.cat(found), torch.cat(tails)

    def _advance(
        self, rows: _Rows, operations: set[int], hiding: tuple[list[Tensor], Tensor] | None, most: float
    ) -> tuple[_Rows, Tensor, Tensor]:
        """A row for each choice, whether it holds, and whether that was its program's last instruction."""
        edges, now = self._edges, _Instructions(*self._table[:, rows.instruction])
        source, node = (rows.nodes.gather(1, slot[:, None])[:, 0] for slot in (now.a, now.c))
        if PUT in operations:
            node = torch.where(now.operation == PUT, now.b, node)
        if COPY in operations:
            node = torch.where(now.operation == COPY, source, node)
        skipped = hidden_targets(*hiding, source, now.b) if hiding else torch.full_like(node, -1)
        holds = self._test(rows, now, operations, source, node, skipped, most)
        if operations.isdisjoint(_WALKS | _JOINS):
            nodes = rows.nodes.scatter(1, now.c[:, None], node[:, None])
            return rows._replace(nodes=nodes), holds, now.is_last > 0

        low, fan = torch.zeros_like(node), holds.long()
        walks, joins = _is_among(now.operation, WALK, WALK_APART), _is_among(now.operation, JOIN, JOIN_APART)
        if operations & _WALKS:
            first, count = edges.ranges(source, now.b)
            low, fan = first * walks, fan + count.minimum(now.enough) * walks
        if self._joins and operations & _JOINS:
            first, count = self._joins.ranges(source, now.b * joins)
            low, fan = low + first * joins, fan + count * joins
        row, choice = spread(low, fan, most)
        node, nodes, slot, walks = node[row], rows.nodes[row], now.c[row, None], walks[row]
        if operations & _WALKS:
            target = edges.targets(choice * walks)
            node = torch.where(walks, torch.where(target == skipped[row], -1, target), node)
        if self._joins and operations & _JOINS:
            own = where_true(joins[row])
            node[own] = self._joins.partners(source[row[own]], now.b[row[own]], choice[own], most)
        slots = torch.arange(self._slots, device=edges.device)
        # Whether Y may be X is up to the clause.
        is_apart = (slots < now.named[row, None]) & (slots >= (slot == 1))
        holds = (node >= 0) & ~((nodes == node[:, None]) & is_apart).any(1)
        rows = _Rows(rows.search[row], rows.instruction[row], nodes.scatter_(1, slot, node[:, None]))
        return rows, holds, now.is_last[row] > 0

    def _test(
        self,
        rows: _Rows,
        now: _Instructions,
        operations: set[int],
        source: Tensor,
        node: Tensor,
        skipped: Tensor,
        most: float,
    ) -> Tensor:
        """[row]: whether its instruction has at most one choice, and that holds."""
        operation, holds = now.operation, torch.zeros_like(node, dtype=torch.bool)
        if operations & {PUT, NODE}:
            holds |= _is_among(operation, PUT, NODE) & (node == now.b)
        if operations & {COPY, EQUAL}:
            holds |= _is_among(operation, COPY, EQUAL) & (node == source)
        if EDGE in operations:
            holds |= (operation == EDGE) & (node != skipped) & self._edges.has(source, now.b, node)
        if TYPE in operations:
            holds |= (operation == TYPE) & find(self._members, rows.instruction * self._width + source)[1]
        if self._joins and JOINED in operations:
            own = where_true(operation == JOINED)
            holds[own] = self._joins.holds(source[own], now.b[own], node[own], most)
        return holds


def _is_among(operation: Tensor, first: int, second: int) -> Tensor:
    return (operation == first) | (operation == second)


def _instruction_table(programs: Programs, limits: Ints, any_tail: bool) -> Ints:
    """[instruction, field of `_Instructions`]"""
    table = []
    for program, limit in enumerate(limits.tolist()):
        code = programs.code[programs.start[program] : programs.start[program + 1]].tolist()
        for depth, (operation, a, b, c) in enumerate(code, 1):
            slot, later = a if operation in (TYPE, PUT, NODE) else c, code[depth:]
            named = programs.named[program] if operation in (WALK_APART, JOIN_APART) else 0
            # If nothing depends on which neighbour is chosen, a hub need not be expanded past the limit.
            matters = (any_tail and slot == 1) or any(named or slot in (one[1], one[3]) for one in later)
            table.append((operation, a, b, slot, named, 2**62 if matters else limit + named + 1, not later))
    return np.array(table, np.int64)
