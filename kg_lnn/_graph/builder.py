"""Collects statements into an `IndexedGraph`."""

from __future__ import annotations

import logging
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from itertools import compress, count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kg_lnn._base.arrays import Bools, Floats, Ints, first_of_runs, is_among, sorted_set, unique_rows
from kg_lnn._base.errors import KgLnnError
from .credentials import is_withheld
from .display import DisplayNames, local_name
from .indexed import LEAST_TRUTH, IndexedGraph, Uncertain, check_size
from .merging import merged
from .names import TYPE_RELATION, TYPE_RELATIONS, Node, Triple, Vocabulary, node_order
from .origin import Needs, Origin
from .value_table import ValueTable
from .values import Value, ValueName

_log = logging.getLogger("kg_lnn")
_MOST_RELATIONS = 65_536
UNNEEDED = "unneeded"


def numbering() -> dict[Any, int]:
    """Looking up a new name gives it the next number."""
    return defaultdict(count().__next__)


class Coded(NamedTuple):
    """A column as its names, which may repeat, and each row's place among them."""

    names: list[Any]
    codes: Ints

    def each(self, function: Callable[[Any], Any]) -> NDArray[Any]:
        """The function's result for each row, from one call for each name."""
        results: NDArray[Any] = np.array(list(map(function, self.names)))[self.codes]
        return results

    def numbered(self, ids: dict[Any, int], rows: Bools) -> Ints:
        """The ids in those rows. A name that is only in other rows gets none."""
        codes, numbers = self.codes[rows], np.zeros(len(self.names), np.intc)
        is_used = np.zeros(len(self.names), np.bool_)
        is_used[codes] = True
        numbers[is_used] = np.fromiter(map(ids.__getitem__, compress(self.names, is_used.tolist())), np.intc)
        return numbers[codes]


def gives_types(relations: Coded, tails: Coded) -> Bools:
    """[row]: whether it has `rdf:type` and a plain name, and so gives its head a type."""
    return np.asarray(relations.each(TYPE_RELATIONS.__contains__) & isinstance(tails.names[0], str))


class GraphBuilder:
    """Collects statements in any order, from any number of sources."""

    def __init__(
        self,
        *,
        values: bool = True,
        display: Sequence[str] = (),
        needs_display: bool = True,
        include: Sequence[str] = (),
        merge: Sequence[Triple] = (),
        needs: Needs | None = None,
    ) -> None:
        """`include` has the properties to read although they are named like credentials. `merge` is as in `merged`.

        With `needs`, other relations and properties are left empty. Their names and nodes stay.
        """
        self._merge, self.needs = merge, needs
        self._include, self._credentials = tuple(include), set[str]()
        self.reads_values, self._display, self.display_names = (
            values,
            tuple(display),
            DisplayNames(display, needs_display),
        )
        self._values_left_out, self._unread = Counter[str](), defaultdict[str, list[Node]](list)
        self.labels: dict[Node, str] = {}
        self.prefixes: dict[str, str] = {}
        self.origin = Origin()
        self.left_out: Counter[str] = Counter()
        self._entities: dict[Node, int] = numbering()
        self._relations: dict[str, int] = numbering()
        self._types: dict[str, int] = numbering()
        self._edges = array("i")
        self._typed = array("i")
        self._properties: dict[str, int] = numbering()
        self._values: dict[Value, int] = numbering()
        self._tags: dict[str, int] = numbering()
        self._valued = array("i")  # rows of (property, entity, value, tag)
        self._waiting: list[tuple[Node, str, Value, str]] = []
        # The rows of _edges that are not simply true, and their truths.
        self._uncertain, self._truths = array("q"), array("d")

    @property
    def size(self) -> int:
        """It grows with each statement or node that is added."""
        parts: list[Sized] = [self._edges, self._typed, self._valued, self._waiting, self._entities]
        return sum(map(len, parts)) + self._values_left_out[UNNEEDED]

    @property
    def links(self) -> Ints:
        """A view of the rows of (relation, head, tail). No link can be added while it lives."""
        return np.frombuffer(self._edges, np.intc).reshape(-1, 3)

    @property
    def ends(self) -> tuple[int, int, int]:
        """Where the next link, type and value will go."""
        return len(self._edges) // 3, len(self._typed) // 2, len(self._valued) // 4

    def entities(self) -> list[Node]:
        """By their ids in the builder."""
        return list(self._entities)

    def add_entity(self, node: Node) -> int:
        return self._entities[node]

    def add_fact(self, head: Node, relation: str, tail: Node, truth: float = 1.0) -> None:
        if truth != 1.0:
            self._uncertain.append(len(self._edges) // 3)
            self._truths.append(truth)
        self._edges.fromlist([self._relations[relation], self._entities[head], self._entities[tail]])

    def add_facts(self, relations: Sequence[str], rows: Ints, truths: Floats) -> None:
        """Each row is a place in `relations` and two results of `add_entity`."""
        ids = np.array([self._relations[name] for name in relations], np.int32)
        self._add_edges(np.column_stack([ids[rows[:, 0]], rows[:, 1:]]), truths)

    def add_block(self, heads: Coded, relations: Coded, tails: Coded, truths: Floats, kept: Bools) -> None:
        """Adds the `kept` rows of a table."""
        is_type = gives_types(relations, tails)
        facts, types = kept & ~is_type, kept & is_type & (truths >= LEAST_TRUTH)
        rows = np.empty((np.count_nonzero(facts), 3), np.intc)
        rows[:, 0] = relations.numbered(self._relations, facts)
        rows[:, 1] = heads.numbered(self._entities, facts)
        rows[:, 2] = tails.numbered(self._entities, facts)
        self._add_edges(rows, truths[facts])
        if types.any():
            typed = tails.numbered(self._types, types), heads.numbered(self._entities, types)
            self._typed.frombytes(np.column_stack(typed).tobytes())

    def _add_edges(self, rows: Ints, truths: Floats) -> None:
        uncertain = np.flatnonzero(truths != 1.0)
        self._uncertain.frombytes((uncertain + len(self._edges) // 3).astype(np.int64).tobytes())
        self._truths.frombytes(truths[uncertain].astype(np.float64).tobytes())
        self._edges.frombytes(rows.astype(np.intc, copy=False).ravel().view(np.uint8).data)

    def add_type(self, node: Node, type_name: str) -> None:
        self._typed.extend((self._types[type_name], self._entities[node]))

    def withholds(self, name: str) -> bool:
        """Whether a property that the source has is left unread as a credential, which the graph will then tell."""
        if is_credential := is_withheld(name, self._include):
            self._credentials.add(name)
        return is_credential

    def asks_for(self, name: str) -> bool:
        """Whether a store must be asked about it. The graph tells of the credentials that it was not given."""
        is_needed = not self.needs or name in self.needs.names
        return is_needed or self.display_names.may_name(name) or is_withheld(name, self._include)

    def pass_over(self, relations: Iterable[str], properties: Iterable[str]) -> None:
        """Notes names that the source has, and that are not needed."""
        _ = [self._relations[name] for name in relations], [self._properties[name] for name in properties]

    def add_value(self, node: Node, name: str, value: Value, tag: str = "") -> None:
        if name not in self._properties and self.withholds(name):
            self.add_entity(node)
            return
        place = self._properties[name], self._entities[node]
        if self.needs and name not in self.needs.names:
            self._values_left_out[UNNEEDED] += 1
        else:
            self._valued.fromlist([*place, self._values[value], self._tags[tag]])

    def add_values(self, name: str, entities: Ints, values: Sequence[Value | None], chosen: Ints) -> None:
        """Each result of `add_entity` gets the value at its `chosen` place, unless that is None."""
        ids = np.array([-1 if value is None else self._values[value] for value in values])[chosen]
        if (ids >= 0).any():
            rows = np.column_stack(np.broadcast_arrays(self._properties[name], entities, ids, self._tags[""]))
            self._valued.frombytes(rows[ids >= 0].astype(np.intc).tobytes())

    def leave_out_values(self, name: str, reason: str, count: int = 1, nodes: Iterable[Node] = ()) -> None:
        """The `nodes` that have them get no inferred value of the property. They do not become entities by this."""
        if count:
            self._values_left_out[reason] += count
            self._unread[name].extend(nodes)

    def add_value_if_entity(self, node: Node, name: str, value: Value, tag: str = "") -> None:
        """For a statement that does not by itself make its subject an entity."""
        self._waiting.append((node, name, value, tag))

    def withdraw(self, facts: Iterable[Triple]) -> None:
        """Takes back one statement of each fact, if it was added. A fact that was stated more often stays."""
        links, types, values = (Counter[tuple[int | None, ...]]() for _ in range(3))
        for head, name, tail in facts:
            node = self._entities.get(head)
            if isinstance(tail, ValueName):
                values[
                    self._properties.get(name), node, self._values.get(tail.value), self._tags.get(tail.tag)
                ] += 1
            elif name in TYPE_RELATIONS:
                types[self._types.get(str(tail)), node] += 1
            else:
                links[self._relations.get(name), node, self._entities.get(tail)] += 1
        gone = _remove(self._edges, 3, links, self._uncertain)
        self._uncertain = array("q", np.array(self._uncertain) - np.searchsorted(gone, self._uncertain))
        self.left_out["inferred"] += len(gone) + len(_remove(self._typed, 2, types))
        _remove(self._valued, 4, values)

    def drop_needless_id_spaces(self) -> None:
        """Names each (space, id) by its id alone, if that tells all nodes apart."""
        ids = [node if isinstance(node, str) else node[1] for node in self._entities]
        if len(set(ids)) == len(ids):
            renamed = dict(zip(self._entities, map(str, ids), strict=True))
            numbers = {renamed[node]: number for node, number in self._entities.items()}
            self._entities.clear()
            self._entities.update(numbers)
            self.display_names.rename(renamed)
            for nodes in self._unread.values():
                nodes[:] = (renamed.get(node, node) for node in nodes)

    def uses_namespace(self, iri: str) -> bool:
        return any(name.startswith(iri) for name in (*self._relations, *self._types, *self._properties))

    def statements(self, spans: Iterable[slice] = (slice(None),) * 3) -> list[Triple]:
        """The distinct facts in the order added, then the types as `x rdf:type T`, and then the values.

        `spans` choose among the rows of each.
        """
        rows = zip((self._edges, self._typed, self._valued), (3, 2, 4), spans, strict=True)
        edges, typed, valued = (np.reshape(flat, (-1, width))[span].tolist() for flat, width, span in rows)
        entities, relations, types = list(self._entities), list(self._relations), list(self._types)
        facts = [(entities[head], relations[relation], entities[tail]) for relation, head, tail in edges]
        facts += [(entities[node], TYPE_RELATION, types[kind]) for kind, node in typed]
        properties, values = list(self._properties), list(self._values) if valued else []
        facts += [
            (entities[node], properties[name], ValueName(values[value])) for name, node, value, _ in valued
        ]
        return list(dict.fromkeys(facts))

    def build(self, origin: str) -> IndexedGraph:
        """Raises KgLnnError, naming `origin`, if no fact and no value was added. Valid RDF need have none."""
        if not self._relations and not self._properties and self.origin.kind != "rdf":
            raise KgLnnError(f"{origin}: {why_empty(self.left_out)}")
        if len(self._relations) > _MOST_RELATIONS:
            raise KgLnnError(
                f"{origin}: {len(self._relations):,} relations are past the limit of {_MOST_RELATIONS:,}; "
                "check which column holds the relation"
            )
        # A source with none of the names stays whole, so that its reader can tell what is wrong with it.
        if self.needs and self.needs.names & {*self._relations, *self._types, *self._properties}:
            self._drop_links(self.needs)
        check_size(len(self._edges) // 3, len(self._entities), len(self._relations))
        entities, entity_id = _sorted(self._entities, node_order)
        relations, relation_id = _sorted(self._relations, str)
        types, type_id = _sorted(self._types, str)
        edges, truths = self._strongest(_renumbered(self._edges, relation_id, entity_id, entity_id))
        typed = unique_rows(_renumbered(self._typed, type_id, entity_id))
        repeats = len(self._edges) // 3 - len(edges) + len(self._typed) // 2 - len(typed)
        values = self._value_table(entity_id)
        read = set(map(local_name, values.properties))
        for name in self._include if self.reads_values else ():
            if local_name(name) not in read:
                _log.warning("%s has no property %r to include", origin, name)
        known = self._entities, self._relations, self._types, self._properties
        labels = {name: label for name, label in self.labels.items() if any(name in ids for ids in known)}
        members = {
            name: [entities[i] for i in typed[typed[:, 0] == kind, 1]]
            for kind, name in enumerate(types if self._display else ())
        }
        vocabulary = Vocabulary(labels, dict(self.prefixes))
        names = self.display_names.chosen(members, vocabulary)
        vocabulary = replace(
            vocabulary, display_names={node: names[node] for node in entities if node in names}
        )
        left_out = dict(sorted((self.left_out + Counter(duplicates=repeats)).items()))
        graph = IndexedGraph(
            entities=entities,
            relations=relations,
            types=types,
            edges=edges[truths >= LEAST_TRUTH],
            uncertain=Uncertain(edges[truths < 1], truths[truths < 1]),
            typed=typed,
            vocabulary=vocabulary,
            left_out=left_out,
            origin=replace(
                self.origin,
                no_values=self.origin.no_values or not self.reads_values,
                display=self.origin.display or self._display,
                include=self._include,
            ),
            values=values,
        )
        return merged(graph, self._merge) if self._merge else graph

    def _drop_links(self, needs: Needs) -> None:
        """Not as they arrive: only all the links tell which relations share a pair."""
        rows, names = self.links, list(self._relations)
        pairs = rows[:, 1:].min(axis=1).astype(np.int64) * len(self._entities) + rows[:, 1:].max(axis=1)
        is_needed, is_mirrored = (np.array([name in own for name in names], np.bool_) for own in needs)
        is_needed[rows[is_among(pairs, sorted_set(pairs[is_mirrored[rows[:, 0]]])), 0]] = True
        kept, truths = is_needed[rows[:, 0]], np.ones(len(rows))
        truths[np.asarray(self._uncertain)] = self._truths
        self._edges, self._uncertain, self._truths = array("i"), array("q"), array("d")
        self._add_edges(rows[kept], truths[kept])
        self.left_out[UNNEEDED] += int((~kept).sum())

    def _value_table(self, entity_id: Ints) -> ValueTable:
        for waiting in self._waiting:
            if waiting[0] in self._entities:
                self.add_value(*waiting)
        properties, property_id = _sorted(self._properties, str)
        values, value_id = _sorted(self._values, tuple)
        tags, tag_id = _sorted(self._tags, str)
        return ValueTable(
            properties,
            values,
            tags=tags,
            left_out=dict(sorted(self._values_left_out.items())),
            credentials=tuple(sorted(self._credentials)),
            naming=tuple(sorted(self.display_names.properties)),
            unread={
                name: entity_id[[self._entities[node] for node in nodes if node in self._entities]]
                for name, nodes in self._unread.items()
            },
        ).with_rows(_renumbered(self._valued, property_id, entity_id, value_id, tag_id))

    def _strongest(self, rows: Ints) -> tuple[Ints, Floats]:
        """The distinct rows, sorted, and the highest truth of each."""
        size = len(self._entities)
        keys = (rows[:, 0].astype(np.int64) * size + rows[:, 1]) * size + rows[:, 2]
        order = np.argsort(keys)
        keys.sort()
        is_first = first_of_runs(keys)
        del keys  # This is where reading needs the most memory.
        truths = np.broadcast_to(1.0, int(is_first.sum()))
        if self._truths:
            truths = np.ones(len(rows))
            truths[np.asarray(self._uncertain)] = self._truths
            truths = np.maximum.reduceat(truths[order], np.flatnonzero(is_first))
        order = order[is_first]
        return rows[order], truths


def why_empty(left_out: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{n:,} {reason}" for reason, n in sorted(left_out.items()) if n)
    return "the graph is empty: no fact links two entities" + (f" (left out: {reasons})" if reasons else "")


def _remove(flat: array[int], width: int, counts: Counter[Any], spared: Sequence[int] = ()) -> list[int]:
    """Takes each row out as often as it is counted, and returns the places that they had."""
    rows, gone = np.array(flat, np.intc).reshape(-1, width), []
    suspects = np.flatnonzero(np.isin(rows[:, 1], [row[1] for row in counts if None not in row]))
    for i in np.setdiff1d(suspects, spared).astype(int).tolist():
        if counts[row := tuple(rows[i].tolist())] > 0:
            counts[row] -= 1
            gone.append(i)
    flat[:] = array("i", np.delete(rows, gone, axis=0).tobytes())
    return gone


def _sorted(ids: dict[Any, int], key: Callable[[Any], Any]) -> tuple[tuple[Any, ...], Ints]:
    """The names in order, and the new id for each old one."""
    old = list(ids)
    keys = old if set(map(type, old)) == {str} else list(map(key, old))  # Plain names sort faster.
    order = sorted(range(len(old)), key=keys.__getitem__)
    new_id = np.empty(len(old), dtype=np.int32)
    new_id[order] = np.arange(len(old))
    return tuple(map(old.__getitem__, order)), new_id


def _renumbered(flat: array[int], *new_ids: Ints) -> Ints:
    rows = np.array(flat, dtype=np.int32).reshape(-1, len(new_ids))
    for i, new_id in enumerate(new_ids):
        rows[:, i] = new_id[rows[:, i]]
    return rows
