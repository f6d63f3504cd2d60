"""Collects statements into an `IndexedGraph`."""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from ._arrays import Floats, Ints, first_of_runs, unique_rows
from ._errors import KgLnnError
from ._indexed import LEAST_TRUTH, IndexedGraph, Uncertain
from ._names import TYPE_RELATION, Name, Node, Triple, Vocabulary, node_order
from ._origin import Origin

_MOST_RELATIONS = 65_536


def numbering() -> dict[Any, int]:
    """Looking up a new name gives it the next number."""
    return defaultdict(count().__next__)


class GraphBuilder:
    """Collects statements in any order, from any number of sources."""

    def __init__(self) -> None:
        self.labels: dict[Node, str] = {}
        self.prefixes: dict[str, str] = {}
        self.origin = Origin()
        self.left_out: Counter[str] = Counter()
        self._entities: dict[Node, int] = numbering()
        self._relations: dict[str, int] = numbering()
        self._types: dict[str, int] = numbering()
        self._edges = array("i")
        self._typed = array("i")
        self._truths: dict[int, float] = {}  # of the rows of _edges that are not simply true

    def add_entity(self, node: Node) -> int:
        return self._entities[node]

    def add_fact(self, head: Node, relation: str, tail: Node, truth: float = 1.0) -> None:
        if truth != 1.0:
            self._truths[len(self._edges) // 3] = truth
        self._edges.fromlist([self._relations[relation], self._entities[head], self._entities[tail]])

    def add_facts(self, relations: Sequence[str], rows: Ints, truths: Floats) -> None:
        """Each row is a place in `relations` and two results of `add_entity`."""
        ids = np.array([self._relations[name] for name in relations], np.int32)
        uncertain = np.flatnonzero(truths != 1.0)
        self._truths.update(
            zip((uncertain + len(self._edges) // 3).tolist(), truths[uncertain].tolist(), strict=True)
        )
        self._edges.frombytes(np.column_stack([ids[rows[:, 0]], rows[:, 1:]]).astype(np.intc).tobytes())

    def add_type(self, node: Node, type_name: str) -> None:
        self._typed.extend((self._types[type_name], self._entities[node]))

    def uses_namespace(self, iri: str) -> bool:
        return any(name.startswith(iri) for name in (*self._relations, *self._types))

    def statements(self) -> list[Triple]:
        """The distinct facts in the order added, and then the types as `x rdf:type T`."""
        entities, relations, types = list(self._entities), list(self._relations), list(self._types)
        edges, typed = np.reshape(self._edges, (-1, 3)).tolist(), np.reshape(self._typed, (-1, 2)).tolist()
        facts = [(entities[head], relations[relation], entities[tail]) for relation, head, tail in edges]
        return list(
            dict.fromkeys([*facts, *((entities[node], TYPE_RELATION, types[kind]) for kind, node in typed)])
        )

    def build(self, origin: str) -> IndexedGraph:
        """Raises KgLnnError, naming `origin`, if no fact was added. Valid RDF need have none."""
        if not self._edges and self.origin.kind != "rdf":
            raise KgLnnError(f"{origin}: {why_empty(self.left_out)}")
        if len(self._relations) > _MOST_RELATIONS:
            raise KgLnnError(
                f"{origin}: {len(self._relations):,} relations are past the limit of {_MOST_RELATIONS:,}; "
                "check which column holds the relation"
            )
        entities, entity_id = _sorted(self._entities, node_order)
        relations, relation_id = _sorted(self._relations, str)
        types, type_id = _sorted(self._types, str)
        edges, truths = self._strongest(_renumbered(self._edges, relation_id, entity_id, entity_id))
        typed = unique_rows(_renumbered(self._typed, type_id, entity_id))
        repeats = len(self._edges) // 3 - len(edges) + len(self._typed) // 2 - len(typed)
        labels = {
            name: label
            for name, label in self.labels.items()
            if name in self._entities or name in self._relations or name in self._types
        }
        left_out = dict(sorted((self.left_out + Counter(duplicates=repeats)).items()))
        return IndexedGraph(
            entities=entities,
            relations=relations,
            types=types,
            edges=edges[truths >= LEAST_TRUTH],
            uncertain=Uncertain(edges[truths < 1], truths[truths < 1]),
            typed=typed,
            vocabulary=Vocabulary(labels, dict(self.prefixes)),
            left_out=left_out,
            origin=self.origin,
        )

    def _strongest(self, rows: Ints) -> tuple[Ints, Floats]:
        """The distinct rows, sorted, and the highest truth of each."""
        truths = np.ones(len(rows))
        truths[list(self._truths)] = list(self._truths.values())
        size = len(self._entities)
        keys = (rows[:, 0].astype(np.int64) * size + rows[:, 1]) * size + rows[:, 2]
        order = np.argsort(keys)
        first = np.flatnonzero(first_of_runs(keys[order]))
        return rows[order[first]], np.maximum.reduceat(truths[order], first)


def why_empty(left_out: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{n:,} {reason}" for reason, n in sorted(left_out.items()) if n)
    return "the graph is empty: no fact links two entities" + (f" (left out: {reasons})" if reasons else "")


def _sorted(ids: dict[Name, int], key: Callable[[Name], Any]) -> tuple[tuple[Name, ...], Ints]:
    """The names in order, and the new id for each old one."""
    old = list(ids)
    keys = old if set(map(type, old)) == {str} else list(map(key, old))  # Plain names sort faster.
    order = sorted(range(len(old)), key=keys.__getitem__)
    new_id = np.empty(len(old), dtype=np.int32)
    new_id[order] = np.arange(len(old))
    return tuple(map(old.__getitem__, order)), new_id


def _renumbered(flat: array[int], *new_ids: Ints) -> Ints:
    rows = np.array(flat, dtype=np.int32).reshape(-1, len(new_ids))
    return np.column_stack([new_id[rows[:, i]] for i, new_id in enumerate(new_ids)])
