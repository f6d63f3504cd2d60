"""Which node has which values."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kg_lnn._base.arrays import Floats, Ints, first_of_runs, offsets, unique_rows
from .values import NUMBER, TEXT, Value, ValueName, literal_value

_LEAST_HOLDERS = 3


class SharedValues(NamedTuple):
    """A *group* is the nodes that have one value of one property, if there are several."""

    properties: Ints  # [group]
    values: Ints
    sizes: Ints
    nodes: Ints  # [member]: sorted
    groups: Ints


@dataclass(frozen=True, eq=False)
class ValueTable:
    """Values are sorted by kind and then in their own order, and an id is a position among them."""

    properties: tuple[str, ...] = ()
    distinct: tuple[Value, ...] = ()
    # Sorted, distinct rows of (property, entity, value).
    rows: Ints = field(default_factory=lambda: np.empty((0, 3), np.int32))
    tags: tuple[str, ...] = ()  # as in `ValueName`
    tag_ids: Ints = field(default_factory=lambda: np.empty(0, np.int32))  # [row]
    left_out: Mapping[str, int] = field(default_factory=dict)  # by reason
    credentials: tuple[str, ...] = ()  # the properties that were not read
    naming: tuple[str, ...] = ()  # those that gave labels or display names, read or not
    # Each property with some value that was left out, and the entities that are known to have such a one.
    unread: Mapping[str, Ints] = field(default_factory=dict)

    @cached_property
    def longest_prefix(self) -> Ints:
        """For each text, the id of the longest other one that it starts with, or -1. Its prefixes sort before it."""
        longest, chain = np.full(len(self.distinct), -1), list[int]()
        for i, (kind, text) in enumerate(self.distinct):
            if kind == TEXT:
                while chain and not text.startswith(self.distinct[chain[-1]].datum):
                    chain.pop()
                longest[i] = chain[-1] if chain else -1
                chain.append(i)
        return longest

    @cached_property
    def in_any_case(self) -> Ints:
        """Texts that differ only in case get the id of the first of them."""
        first: dict[str, int] = {}
        ids = [
            first.setdefault(text.lower(), i) if kind == TEXT else i
            for i, (kind, text) in enumerate(self.distinct)
        ]
        return np.array(ids, np.int64)

    @cached_property
    def property_ids(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.properties)}

    @cached_property
    def ids(self) -> dict[Value, int]:
        return {value: i for i, value in enumerate(self.distinct)}

    @cached_property
    def start(self) -> Ints:
        return offsets(self.rows[:, 0], len(self.properties))

    @cached_property
    def texts(self) -> Any:
        """[value]: its text, as an array of Arrow."""
        import pyarrow

        return pyarrow.array([value.text for value in self.distinct], pyarrow.large_string())

    @cached_property
    def numbers(self) -> Floats:
        """[value]: NaN unless it is a number."""
        return np.array([datum if kind == NUMBER else np.nan for kind, datum in self.distinct], float)

    @cached_property
    def decimals(self) -> NDArray[np.object_]:
        """[value]: a number as it is written, in which 4.1 - 3.1 is 1."""
        return np.array([Decimal(str(datum)) if kind == NUMBER else None for kind, datum in self.distinct])

    @cached_property
    def shared(self) -> SharedValues:
        keys, group, sizes = np.unique(
            self.rows[:, 0].astype(np.int64) * len(self.distinct) + self.rows[:, 2],
            return_inverse=True,
            return_counts=True,
        )
        kept = sizes >= _LEAST_HOLDERS
        rows = np.flatnonzero(kept[group])
        rows = rows[np.argsort(self.rows[rows, 1], kind="stable")]
        properties, values = np.divmod(keys[kept], max(1, len(self.distinct)))
        return SharedValues(
            properties, values, sizes[kept], self.rows[rows, 1], (np.cumsum(kept) - 1)[group[rows]]
        )

    def of(self, name: str) -> Ints:
        """The sorted (entity, value) rows of a property. There are none if the graph lacks it."""
        i = self.property_ids.get(name)
        return self.rows[slice(0) if i is None else slice(self.start[i], self.start[i + 1]), 1:]

    def at(self, name: str, node: int) -> list[Value]:
        own = self.of(name)
        return [self.distinct[i] for i in own[slice(*np.searchsorted(own[:, 0], [node, node + 1])), 1]]

    def kind_range(self, kind: str) -> tuple[int, int]:
        """The first id of the values of a kind, and the one after the last."""
        return bisect_left(self.distinct, (kind,)), bisect_left(self.distinct, (f"{kind}~",))

    def name(self, of: str, value: Value) -> ValueName:
        """As the property mostly spells this value, or else its other values of that kind."""
        i = self.ids.get(value)
        tag = None if i is None else self._commonest_tag(of, i, i + 1)
        if tag is None and literal_value(value.text, tag := self.tag_of(of, value.kind)) != value:
            tag = ""
        return ValueName(value, tag or "")

    def tag_of(self, name: str, kind: str = TEXT) -> str:
        return self._commonest_tag(name, *self.kind_range(kind)) or ""

    def _commonest_tag(self, name: str, first: int, last: int) -> str | None:
        if not any(self.tags):
            return ""
        (keys, tag_ids), start = self._by_value, self.property_ids.get(name, -1) * len(self.distinct)
        own = tag_ids[slice(*np.searchsorted(keys, [start + first, start + last]))]
        return self.tags[np.bincount(own).argmax()] if len(own) else None

    @cached_property
    def _by_value(self) -> tuple[Ints, Ints]:
        keys = self.rows[:, 0].astype(np.int64) * len(self.distinct) + self.rows[:, 2]
        order = np.argsort(keys)
        return keys[order], self.tag_ids[order]

    @property
    def tagged_rows(self) -> Ints:
        """A copy of the rows, with the id of each one's tag."""
        return np.column_stack([self.rows, self.tag_ids])

    def with_rows(self, tagged_rows: Ints) -> ValueTable:
        """Of a node's spellings of one value, the first stays."""
        rows = unique_rows(tagged_rows).astype(np.int32, copy=False)
        is_first = first_of_runs(*rows.T[:3])
        return replace(self, rows=rows[is_first, :3], tag_ids=rows[is_first, 3])

    def adding(self, name: str, entities: Ints, values: Iterable[ValueName]) -> ValueTable:
        """The table must have ids for the values."""
        properties, tags = (
            tuple(dict.fromkeys([*self.properties, name])),
            {t: i for i, t in enumerate(self.tags)},
        )
        new = [(self.ids[one.value], tags.setdefault(one.tag, len(tags))) for one in values]
        rows = np.column_stack([np.full(len(new), properties.index(name)), entities, new])
        return replace(self, properties=properties, tags=tuple(tags)).with_rows(
            np.vstack([self.tagged_rows, rows])
        )

    def without(self, names: Collection[str]) -> ValueTable:
        """Values keep their ids."""
        kept = np.array([name not in names for name in self.properties], np.bool_)
        if kept.all():
            return self
        own = kept[self.rows[:, 0]]
        rows, properties = self.rows[own], tuple(name for name in self.properties if name not in names)
        rows[:, 0] = (np.cumsum(kept) - 1)[rows[:, 0]]
        return replace(self, properties=properties, rows=rows, tag_ids=self.tag_ids[own])

    def including(self, values: Iterable[Value]) -> ValueTable:
        """The same rows, with ids also for these values. Other ids may change."""
        new = {value for value in values if value not in self.ids}
        if not new:
            return self
        wider = replace(self, distinct=tuple(sorted([*self.distinct, *new])), rows=self.rows.copy())
        wider.rows[:, 2] = np.array([wider.ids[value] for value in self.distinct], np.int32)[self.rows[:, 2]]
        return wider
