"""A graph as sorted names and integer arrays."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, TypeVar

import numpy as np

from kg_lnn._base.arrays import Floats, Ints, first_of_runs, offsets, unique_rows
from kg_lnn._base.errors import KgLnnError
from .names import Directory, Node, Triple, Vocabulary, node_order
from .origin import Origin
from .stored_names import StoredIds, StoredNames
from .value_table import ValueTable
from .values import ValueName

if TYPE_CHECKING:
    from .adjacency import Adjacency
    from .conditions import ConditionTable


# Path rules walk the facts that are at least this true, and take the others for absent.
LEAST_TRUTH = 0.5
_MOST_EDGES = 1_070_000_000
_Index = TypeVar("_Index")
_BUILDING = threading.RLock()


def check_size(edges: int, entities: int, relations: int) -> None:
    """An edge's place must fit in 31 bits, and its three ids together in 63."""
    if max(edges, entities) > _MOST_EDGES:
        raise KgLnnError(
            f"{edges:,} links between {entities:,} entities are past the limit of {_MOST_EDGES:,}"
        )
    if relations * entities**2 >= 2**63:
        raise KgLnnError(
            f"{entities:,} entities can have at most {2**63 // entities**2:,} relations, not {relations:,}"
        )


class Uncertain(NamedTuple):
    """The facts with a truth below 1."""

    rows: Ints  # sorted (relation, head, tail)
    truths: Floats


@dataclass(frozen=True, eq=False)
class IndexedGraph:
    """Names are sorted and an id is a position among them, so the order of the input leaves no trace."""

    entities: Sequence[Node]
    relations: tuple[str, ...]
    types: tuple[str, ...]
    edges: Ints  # sorted, distinct rows of (relation, head, tail), true enough to walk
    uncertain: Uncertain
    typed: Ints  # sorted, distinct rows of (type, entity)
    vocabulary: Vocabulary
    left_out: Mapping[str, int]  # statements read that did not become edges, by reason
    origin: Origin
    values: ValueTable = field(default_factory=ValueTable)
    stored: IndexedGraph | None = None  # if inferred facts were added, the graph without them
    reversed_copies: tuple[str, ...] = ()  # the relations that PyG's `ToUndirected` added
    device: str = "cpu"  # torch's name for where rules are grounded, in this graph and in those made from it

    @cached_property
    def entity_ids(self) -> Mapping[Node, int]:
        if isinstance(self.entities, StoredNames):
            return StoredIds(self.entities)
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
    def property_directory(self) -> Directory[str]:
        return Directory("property", self.values.property_ids, self.vocabulary)

    @property
    def unread(self) -> set[str]:
        """The properties that the source is known to have, though not as values: credentials, keys and names."""
        known = {*self.values.credentials, *self.values.naming, *(key for _, key in self.origin.keys)}
        return known.difference(self.values.properties)

    @property
    def width(self) -> int:
        """Where a value stands in a node's place, as a fact's tail, its id follows those of the entities."""
        return len(self.entities) + len(self.values.distinct)

    def node(self, i: int, of: str = "") -> Node:
        """The entity with this id, or else the value, as one `of` a property."""
        if i < len(self.entities):
            return self.entities[i]
        return self.values.name(of, self.values.distinct[i - len(self.entities)])

    def unread_holders(self, name: str) -> Ints:
        """The entities that have a value of the property which was not read. Any may, if none was read."""
        if self.origin.no_values or name in self.values.credentials:
            return np.arange(len(self.entities))
        return self.values.unread.get(name, np.arange(0))

    def members_of(self, type_name: str) -> Ints:
        i = self.type_ids.get(type_name)
        return self.members[slice(0) if i is None else slice(self.type_start[i], self.type_start[i + 1])]

    @cached_property
    def relation_start(self) -> Ints:
        return offsets(self.edges[:, 0], len(self.relations))

    @cached_property
    def adjacency(self) -> Adjacency:
        from .adjacency import build_adjacency, runs_of

        runs = runs_of(map(self.pairs, range(len(self.relations))))
        return build_adjacency(runs, len(self.edges), len(self.entities), len(self.relations))

    @cached_property
    def conditions(self) -> ConditionTable:
        from .conditions import ConditionTable

        return ConditionTable(self.adjacency, self.typed, len(self.types))

    @cached_property
    def members(self) -> Ints:
        """The entities of `typed` alone: each type's members, sorted."""
        return self.typed[:, 1].astype(np.int32)

    @cached_property
    def type_start(self) -> Ints:
        return offsets(self.typed[:, 0], len(self.types))

    def build_indexes(self) -> None:
        """Builds them now, so that threads or workers share one copy."""
        _ = self.adjacency, self.conditions

    def derived(self, build: Callable[..., _Index], *arguments: Hashable) -> _Index:
        """`build(graph, *arguments)`, an index of a later layer. It is built once, and lives as long as the graph."""
        with _BUILDING:
            built: dict[Hashable, _Index] = vars(self).setdefault("_derived", {})
            if (key := (build, *arguments)) not in built:
                built[key] = build(self, *arguments)
            return built[key]

    def mark_stored(self, adjacency: Adjacency, reopen: Callable[[str], IndexedGraph]) -> None:
        """Says that it is an index on disk, which another process opens for a device in place of being sent a copy."""
        vars(self).update(adjacency=adjacency, _reopen=reopen)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        reopen = vars(self).get("_reopen")
        return (reopen, (self.device,)) if reopen else super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, object]:
        """A copy derives its own indexes."""
        return {name: value for name, value in vars(self).items() if name != "_derived"}

    def on(self, device: str) -> IndexedGraph:
        """The same graph, with its rules grounded on this device. It shares the indexes that are built."""
        if device == self.device:
            return self
        moved = replace(self)
        vars(moved).update(self.__getstate__(), device=device, stored=self.stored and self.stored.on(device))
        return moved

    def pairs(self, relation: int) -> Ints:
        """The sorted (head, tail) rows of one relation."""
        return self.edges[self.relation_start[relation] : self.relation_start[relation + 1], 1:]

    def pairs_from(self, relation: int, low: int, high: int) -> Ints:
        """Those whose head is at least `low` and below `high`."""
        pairs = self.pairs(relation)
        return pairs[slice(*np.searchsorted(pairs[:, 0], np.array([low, high], pairs.dtype)))]

    def triples(self) -> Iterator[Triple]:
        for relation, name in enumerate(self.relations):
            for head, tail in self.pairs(relation).tolist():
                yield self.entities[head], name, self.entities[tail]

    def without(self, names: Collection[str]) -> IndexedGraph:
        """Without these relations and properties. Entities keep their ids."""
        return self._without_relations(names).with_values(self.values.without(names))

    def with_values(self, values: ValueTable) -> IndexedGraph:
        return self if values is self.values else replace(self, values=values)

    def with_values_of(self, names: Iterable[Node]) -> IndexedGraph:
        """With ids also for those of the names that are values."""
        return self.with_values(
            self.values.including(one.value for one in names if isinstance(one, ValueName))
        )

    def _without_relations(self, names: Collection[str]) -> IndexedGraph:
        kept = np.array([name not in names for name in self.relations])
        if kept.all():
            return self
        new_id = np.cumsum(kept) - 1

        def remaining(rows: Ints) -> Ints:
            rows = rows[kept[rows[:, 0]]]
            rows[:, 0] = new_id[rows[:, 0]]
            return np.asarray(rows)

        rows, truths = self.uncertain
        return replace(
            self,
            relations=tuple(name for name in self.relations if name not in names),
            edges=remaining(self.edges),
            uncertain=Uncertain(remaining(rows), truths[kept[rows[:, 0]]]),
        )

    def without_facts(self, hidden: Ints) -> IndexedGraph:
        """`hidden` has rows of (relation, head, tail). Every name keeps its id."""
        rows, truths = self.uncertain
        edges, uncertain = (~np.isin(self._keys(part), self._keys(hidden)) for part in (self.edges, rows))
        return replace(self, edges=self.edges[edges], uncertain=Uncertain(rows[uncertain], truths[uncertain]))

    def with_facts(self, rows: Ints) -> IndexedGraph:
        """`rows` are (relation, head, tail), and wholly true."""
        is_weak = ~np.isin(self._keys(self.uncertain.rows), self._keys(rows))
        return replace(
            self,
            edges=unique_rows(np.concatenate([self.edges, rows.astype(self.edges.dtype)])),
            uncertain=Uncertain(self.uncertain.rows[is_weak], self.uncertain.truths[is_weak]),
        )

    def undirected(self, names: Collection[str]) -> IndexedGraph:
        """With each fact of these relations both ways, as true as the truer."""
        ids = [self.relation_ids[name] for name in names if name in self.relation_ids]
        if not ids:
            return self
        rows, truths = self.graded_edges()
        own = np.isin(rows[:, 0], ids)
        return self.with_graded_edges(
            np.concatenate([rows, rows[own][:, [0, 2, 1]]]), np.append(truths, truths[own])
        )

    def with_graded_edges(self, rows: Ints, truths: Floats) -> IndexedGraph:
        """With these facts in place of its own. One that repeats is as true as the truest."""
        order = np.lexsort((-truths, self._keys(rows)))
        order = order[first_of_runs(self._keys(rows)[order])]
        rows, truths = rows[order], truths[order]
        return replace(
            self, edges=rows[truths >= LEAST_TRUTH], uncertain=Uncertain(rows[truths < 1], truths[truths < 1])
        )

    def graded_edges(self) -> tuple[Ints, Floats]:
        """All facts, however weak, as sorted rows, and their truths."""
        rows = np.concatenate([self.uncertain.rows, self.edges])
        _, first = np.unique(self._keys(rows), return_index=True)
        return rows[first], np.concatenate([self.uncertain.truths, np.ones(len(self.edges))])[first]

    def _keys(self, rows: Ints) -> Ints:
        size = len(self.entities)
        keys: Ints = (rows[:, 0].astype(np.int64) * size + rows[:, 1]) * size + rows[:, 2]
        return keys

    def with_names(self, entities: Iterable[Node], relations: Iterable[str]) -> IndexedGraph:
        """The same edges, with ids also for names that have none. Existing ids stay."""
        new_entities = sorted({one for one in entities if one not in self.entity_ids}, key=node_order)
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
