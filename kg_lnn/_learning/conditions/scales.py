"""The properties whose order means something, and the best thresholds on them."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats, Ints, first_of_runs
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.values import BOOLEAN, NUMBER, TEXT, Value, value_of
from kg_lnn._rules.tree import Compare
from .likelihood import signed_gains

# Texts that sort as the dates or the numbers that they spell, if all have one length.
_SORTABLE_TEXT = re.compile(r"[0-9]+|[0-9]{4}-[0-9]{2}[0-9T:. Z-]*")
_LEAST_DISTINCT, _MOST_SCALES = 3, 6


class Scale(NamedTuple):
    """A property's values of its commonest kind. A *key* is a number itself, and otherwise a value's id."""

    name: str
    kind: str
    nodes: Ints  # sorted
    keys: Floats  # [least or greatest, node]

    def at(self, nodes: Ints, *, greatest: bool) -> Floats:
        """NaN where a node has none."""
        place = np.searchsorted(self.nodes, nodes).clip(max=len(self.nodes) - 1)
        return np.where(self.nodes[place] == nodes, self.keys[int(greatest), place], np.nan)

    def threshold(self, graph: IndexedGraph, variable: str, cut: "Cut") -> Compare:
        value = cut.roundest() if self.kind == NUMBER else graph.values.distinct[int(cut.inside)]
        return Compare((self.name,), (variable,), cut.operator, value)


class Cut(NamedTuple):
    """It lies between two keys that were seen, of which one passes."""

    gain: float
    inside: float
    outside: float

    @property
    def operator(self) -> str:
        return ">=" if self.inside > self.outside else "<="

    def roundest(self) -> Value:
        sign = 1 if self.inside > self.outside else -1
        largest = math.ceil(math.log10(max(abs(self.inside), abs(self.outside))))
        for digits in range(-largest - 1, 17 - largest):
            number = round(math.floor(sign * self.inside * 10.0**digits + 1e-9) / 10.0**digits, digits)
            if sign * self.outside < number <= sign * self.inside:
                return value_of(sign * number) or Value(NUMBER, 0)
        return Value(NUMBER, self.inside)


def scales_of(graph: IndexedGraph) -> list[Scale]:
    """A database's keys are left out: their order is an accident of loading."""
    table, scales = graph.values, []
    for name in sorted(set(table.properties).difference(key for _, key in graph.origin.keys)):
        nodes, ids = table.of(name).T
        sample = [table.distinct[i] for i in ids[:: 1 + len(ids) // 200]]
        kind = Counter(value.kind for value in sample).most_common(1)[0][0]
        texts = [value.datum for value in sample if value.kind == kind == TEXT]
        if kind == BOOLEAN or len(set(map(len, texts))) > 1 or not all(map(_SORTABLE_TEXT.fullmatch, texts)):
            continue
        first, last = graph.values.kind_range(kind)
        keys = table.numbers[ids] if kind == NUMBER else 1.0 * ids
        kept = (first <= ids) & (ids < last) & np.isfinite(keys)
        nodes, keys = nodes[kept], keys[kept]
        if len(np.unique(keys)) >= _LEAST_DISTINCT:
            starts = np.flatnonzero(first_of_runs(nodes))
            scales.append(
                Scale(
                    name, kind, nodes[starts], keys[np.array([starts, np.append(starts[1:], len(keys)) - 1])]
                )
            )
    return scales


def commonest(scales: Sequence[Scale], nodes: Ints) -> list[Scale]:
    """The few that most of these nodes have a value on."""
    nodes = nodes[:: 1 + len(nodes) // 1000]
    held = [np.count_nonzero(~np.isnan(scale.at(nodes, greatest=True))) for scale in scales]
    return [
        scales[i]
        for i in np.argsort(np.negative(held), kind="stable")[:_MOST_SCALES]
        if held[i] >= _LEAST_DISTINCT
    ]


def best_cut(keys: Floats, known: Floats, absent: Floats, *, upwards: bool) -> Cut | None:
    """The cut whose passing side best gathers the known. All arrays are [example], and a NaN never passes."""
    order = np.argsort(-keys if upwards else keys, kind="stable")[: np.count_nonzero(~np.isnan(keys))]
    ends = np.flatnonzero(np.diff(keys[order]))
    if not len(ends):
        return None
    gains = signed_gains(
        np.cumsum(known[order])[ends], np.cumsum(absent[order])[ends], known.sum(), absent.sum()
    )
    best = ends[gains.argmax()]
    return (
        Cut(float(gains.max()), float(keys[order[best]]), float(keys[order[best + 1]]))
        if gains.max() > 0
        else None
    )
