"""The tuples of a template's leaves, indexed on a torch device."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kg_lnn._base.arrays import Ints, first_of_runs, offsets
from kg_lnn._base.devices import to_device
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import TYPE_RELATION, Triple
from kg_lnn._grounding.comparisons import value_fact
from kg_lnn._rules.formulas import choices
from kg_lnn._rules.tree import Atom, Slot


class LeafTable(NamedTuple):
    """The distinct pairs of a leaf's predicates. A leaf of one variable has pairs (node, node)."""

    key: Tensor  # first * nodes + second, sorted, and closed by a key that matches nothing
    turned_key: Tensor  # second * nodes + first, sorted
    turned_pair: Tensor
    entry_start: Tensor  # [pair]: into the entries, one for each fact that a choice has at the pair
    choice: Tensor
    fact: Tensor
    truth: Tensor  # negative for a negated choice


class Facts:
    """A graph's edges and types, numbered in one list. The numbers from `count` on are for its values."""

    def __init__(self, graph: IndexedGraph, device: torch.device) -> None:
        self.graph, self.device, self.nodes = graph, device, len(graph.entities)
        edges, truths = graph.graded_edges()
        types = graph.typed[:, [0, 1, 1]] + np.array([len(graph.relations), 0, 0])
        self._rows = np.concatenate([edges, types]).astype(np.int64)
        self._truths = np.concatenate([truths, np.ones(len(types))])
        self._start = offsets(self._rows[:, 0], len(graph.relations) + len(graph.types))
        self._tables: dict[object, LeafTable] = {}
        self.count = len(self._rows)

    def of(self, predicate: str, arity: int) -> tuple[Ints, Ints, np.ndarray]:
        """The numbers, sorted pairs and truths of one predicate's facts. There are none if the graph lacks it."""
        graph = self.graph
        position = (graph.relation_ids if arity == 2 else graph.type_ids).get(predicate)
        if position is not None and arity == 1:
            position += len(graph.relations)
        numbers = np.arange(0) if position is None else np.arange(*self._start[position : position + 2])
        return numbers, self._rows[numbers, 1:], self._truths[numbers]

    def numbers(self, predicate: str, arity: int, pairs: Ints) -> Ints:
        """The number of the predicate's fact at each pair, or -1."""
        numbers, own, _ = self.of(predicate, arity)
        keys = np.append(own @ [self.nodes, 1], -1)
        wanted = pairs.astype(np.int64) @ [self.nodes, 1]
        place = np.searchsorted(keys[:-1], wanted)
        return np.where(keys[place] == wanted, np.append(numbers, -1)[place], -1)

    def triple(self, number: int) -> Triple:
        if number >= self.count:
            return value_fact(self.graph, number - self.count)
        graph, (predicate, head, tail) = self.graph, self._rows[number].tolist()
        if predicate < len(graph.relations):
            return graph.entities[head], graph.relations[predicate], graph.entities[tail]
        return graph.entities[head], TYPE_RELATION, graph.types[predicate - len(graph.relations)]

    def table(self, leaf: Atom | Slot) -> LeafTable:
        listed = tuple(
            (atom.predicate, atom.variables != leaf.variables, negated) for atom, negated in choices(leaf)
        )
        shape = listed, len(leaf.variables), leaf.variables[0] == leaf.variables[-1]
        if shape not in self._tables:
            self._tables[shape] = self._build(*shape)
        return self._tables[shape]

    def _build(self, listed: tuple[tuple[str, bool, bool], ...], arity: int, loops_only: bool) -> LeafTable:
        parts = []
        for choice, (predicate, inverse, negated) in enumerate(listed):
            numbers, pairs, truths = self.of(predicate, arity)
            key = pairs @ ([1, self.nodes] if inverse else [self.nodes, 1])
            kept = (pairs[:, 0] == pairs[:, 1]) | (not loops_only)
            columns = key, np.full_like(key, choice), numbers, -truths if negated else truths
            parts.append([column[kept] for column in columns])
        key, *entries = (np.concatenate(column) for column in zip(*parts, strict=True))
        order = np.argsort(key, kind="stable")
        first = np.flatnonzero(first_of_runs(key[order]))
        key = key[order[first]]
        turned = key % self.nodes * self.nodes + key // self.nodes
        arrays = (
            np.append(key, np.iinfo(np.int64).max),
            np.sort(turned),
            np.argsort(turned),
            np.append(first, len(order)),
            *(column[order] for column in entries),
        )
        return LeafTable(*(to_device(array, self.device) for array in arrays))


def facts_of(graph: IndexedGraph) -> Facts:
    """For `graph.derived`."""
    return Facts(graph, torch.device(graph.device))
