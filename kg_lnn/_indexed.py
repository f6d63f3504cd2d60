"""A graph as sorted names and integer arrays, and the builder that makes one."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import Ints, offsets, unique_rows
from ._errors import KgLnnError
from ._names import Directory, Name, Node, Triple, Vocabulary, node_order

if TYPE_CHECKING:
    from ._grounding.adjacency import Adjacency
    from ._grounding.conditions import ConditionTable


@dataclass(frozen=True, eq=False)
class IndexedGraph:
    """Names are sorted and an id is a position among them, so the order of the input leaves no trace."""

    entities: tuple[Node, ...]
    relations: tuple[str, ...]
    types: tuple[str, ...]
    edges: Ints  # sorted, distinct rows of (relation, head, tail)
    typed: Ints  # sorted, distinct rows of (type, entity)
    vocabulary: Vocabulary
    left_out: Mapping[str, int]  # statements read that did not become edges, by reason

    @cached_property
    def entity_ids(self) -> dict[Node, int]:
        return {name: i for i, name in enumerate(self.entities)}

    @cached_property
    def relation_ids(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.relations)}

    @cached_property
    def type_ids(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.types)}

    @cached_property
    def entity_directory(self) -> Directory[Node]:
        return Directory("entity", self.entity_ids, self.vocabulary)

    @cached_property
    def relation_directory(self) -> Directory[str]:
        return Directory("relation", self.relation_ids, self.vocabulary)

    @cached_property
    def relation_start(self) -> Ints:
        return offsets(self.edges[:, 0], len(self.relations))

    @cached_property
    def adjacency(self) -> Adjacency:
        from ._grounding.adjacency import build_adjacency

        return build_adjacency(self.edges, len(self.entities), len(self.relations))

    @cached_property
    def conditions(self) -> ConditionTable:
        from ._grounding.conditions import ConditionTable

        return ConditionTable(self.adjacency, self.typed, len(self.types))

    def pairs(self, relation: int) -> Ints:
        """The sorted (head, tail) rows of one relation."""
        return self.edges[self.relation_start[relation] : self.relation_start[relation + 1], 1:]

    def triples(self) -> Iterator[Triple]:
        for relation, name in enumerate(self.relations):
            for head, tail in self.pairs(relation).tolist():
                yield self.entities[head], name, self.entities[tail]

    def without_relations(self, names: Collection[str]) -> IndexedGraph:
        """Entities keep their ids."""
        kept = np.array([name not in names for name in self.relations])
        if kept.all():
            return self
        edges = self.edges[kept[self.edges[:, 0]]]
        edges[:, 0] = (np.cumsum(kept) - 1)[edges[:, 0]]
        return replace(
            self, relations=tuple(name for name in self.relations if name not in names), edges=edges
        )

    def with_names(self, entities: Iterable[Node], relations: Iterable[str]) -> IndexedGraph:
        """The same edges, with ids also for names that have none. Existing ids stay."""
        new_entities = sorted(set(entities) - self.entity_ids.keys(), key=node_order)
        new_relations = sorted(set(relations) - self.relation_ids.keys())
        if not new_entities and not new_relations:
            return self
        return replace(
            self, entities=(*self.entities, *new_entities), relations=(*self.relations, *new_relations)
        )

    def encode(self, triples: Iterable[Triple]) -> Ints:
        """Rows of (relation, head, tail), in the order given."""
        rows = [(self.relation_ids[r], self.entity_ids[h], self.entity_ids[t]) for h, r, t in triples]
        return np.array(rows, dtype=np.int32).reshape(-1, 3)


class GraphBuilder:
    """Collects statements in any order, from any number of sources."""

    def __init__(self) -> None:
        self.labels: dict[Node, str] = {}
        self.prefixes: dict[str, str] = {}
        self.left_out: Counter[str] = Counter()
        self._entities: dict[Node, int] = {}
        self._relations: dict[str, int] = {}
        self._types: dict[str, int] = {}
        self._edges = array("i")
        self._typed = array("i")

    def add_entity(self, node: Node) -> int:
        return self._entities.setdefault(node, len(self._entities))

    def add_fact(self, head: Node, relation: str, tail: Node) -> None:
        relation_id = self._relations.setdefault(relation, len(self._relations))
        self._edges.extend((relation_id, self.add_entity(head), self.add_entity(tail)))

    def add_type(self, node: Node, type_name: str) -> None:
        self._typed.extend((self._types.setdefault(type_name, len(self._types)), self.add_entity(node)))

    def build(self, origin: str) -> IndexedGraph:
        """Raises KgLnnError, naming `origin`, if no fact was added."""
        if not self._edges:
            reasons = ", ".join(f"{count} {reason}" for reason, count in sorted(self.left_out.items()))
            raise KgLnnError(
                f"{origin}: the graph is empty: no fact links two entities"
                + (f" (left out: {reasons})" if reasons else "")
            )
        entities, entity_id = _sorted(self._entities, node_order)
        relations, relation_id = _sorted(self._relations, str)
        types, type_id = _sorted(self._types, str)
        edges = _renumbered(self._edges, relation_id, entity_id, entity_id)
        typed = _renumbered(self._typed, type_id, entity_id)
        repeats = len(self._edges) // 3 - len(edges) + len(self._typed) // 2 - len(typed)
        labels = {
            name: label
            for name, label in self.labels.items()
            if name in self._entities or name in self._relations or name in self._types
        }
        left_out = dict(sorted((self.left_out + Counter(duplicates=repeats)).items()))
        return IndexedGraph(
            entities, relations, types, edges, typed, Vocabulary(labels, dict(self.prefixes)), left_out
        )


def _sorted(ids: dict[Name, int], key: Callable[[Name], Any]) -> tuple[tuple[Name, ...], Ints]:
    """The names in order, and the new id for each old one."""
    names = tuple(sorted(ids, key=key))
    new_id = np.empty(len(names), dtype=np.int32)
    new_id[[ids[name] for name in names]] = np.arange(len(names))
    return names, new_id


def _renumbered(flat: array[int], *new_ids: Ints) -> Ints:
    rows = np.array(flat, dtype=np.int32).reshape(-1, len(new_ids))
    return unique_rows(np.column_stack([new_id[rows[:, i]] for i, new_id in enumerate(new_ids)]))
