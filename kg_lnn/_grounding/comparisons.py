"""Where a test on values holds in one graph. A *row* is a position among the rows of the graph's `ValueTable`."""

from bisect import bisect_left, bisect_right
from decimal import MAX_PREC, Context, Decimal, localcontext
from typing import Any, NamedTuple

import numpy as np

from kg_lnn._base.arrays import Ints, sorted_set, spans, unique_rows
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple
from kg_lnn._graph.values import BOOLEAN, KINDS, LONGEST_TEXT, TEXT, ValueName
from kg_lnn._rules.tree import EQUALS, EQUALS_IN_ANY_CASE, ORDERS, STARTS_WITH, Compare

_FLIPPED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_PAST_ANY_TEXT = chr(0x10FFFF) * LONGEST_TEXT


class Join(NamedTuple):
    """A test between two nodes, seen from one. The other side's values are sorted so that those which pass against
    one of this side's lie in a few ranges. So neither an order nor a much-shared value is ever listed pair by pair.
    """

    ranges: Ints  # [entry, 4]: sorted (node, first place, place after the last, row)
    holders: Ints  # [place]: the other node
    rows: Ints  # [place]
    places: Ints  # [place, 2]: sorted (other node, place)

    @property
    def size(self) -> int:
        """A bound on the pairs that it holds for."""
        return int((self.ranges[:, 2] - self.ranges[:, 1]).sum())


def passing_rows(graph: IndexedGraph, test: Compare) -> Ints:
    """The rows that pass a test against a constant."""
    assert test.constant
    (rows, _, ids), distinct, (kind, datum) = _side(graph, test, 0), graph.values.distinct, test.constant
    if test.operator == EQUALS_IN_ANY_CASE:
        return rows[[distinct[i].kind == TEXT and distinct[i].datum.lower() == datum.lower() for i in ids]]
    first, last = graph.values.kind_range(kind)
    low, high = bisect_left(distinct, test.constant), bisect_right(distinct, test.constant)
    if test.operator == STARTS_WITH:
        high = bisect_left(distinct, (TEXT, datum + _PAST_ANY_TEXT))
    low, high = _between(test.operator, first, low, high, last)
    passing: Ints = rows[(low <= ids) & (ids < high)]
    return passing


def passing_nodes(graph: IndexedGraph, test: Compare) -> Ints:
    """The sorted nodes that pass a test against a constant."""
    return sorted_set(graph.values.rows[passing_rows(graph, test), 1])


def join_of(graph: IndexedGraph, test: Compare, side: int = 0) -> Join:
    """`side` is the position among the test's variables of the node that it is seen from."""
    (rows, nodes, ids), (other_rows, holders, keys) = _side(graph, test, side), _side(graph, test, 1 - side)
    if test.operator == EQUALS_IN_ANY_CASE:
        ids, keys = np.split(graph.values.in_any_case[np.append(ids, keys)], [len(ids)])
    order = np.argsort(keys, kind="stable")
    other_rows, holders, keys = other_rows[order], holders[order], keys[order]
    if test.operator == STARTS_WITH and side == 0:
        owner, ids = _prefixes(graph, ids, keys)
        rows, nodes = rows[owner], nodes[owner]
    low, high = _ranges(graph, test, side, ids, keys)
    ranges = np.column_stack([nodes, low, high, rows])[low < high]
    places = np.argsort(holders, kind="stable")
    return Join(unique_rows(ranges), holders, other_rows, np.column_stack([holders[places], places]))


def witness_rows(graph: IndexedGraph, test: Compare, nodes: list[Ints]) -> Ints:
    """[query, property]: rows that make the test hold for these nodes of its variables, or -1 if none do."""
    found = np.full((len(nodes[0]), len(test.variables)), -1)
    if len(test.variables) == 1:
        rows = passing_rows(graph, test)
        query, entry = _entries(graph.values.rows[rows, 1], nodes[0])
        found[query, 0] = rows[entry]
        return found
    join = join_of(graph, test)
    query, entry = _entries(join.ranges[:, 0], nodes[0])
    pair, other = _entries(join.places[:, 0], nodes[1][query])
    (_, low, high, row), place = join.ranges[entry[pair]].T, join.places[other, 1]
    holds = (low <= place) & (place < high)
    found[query[pair][holds]] = np.column_stack([row, join.rows[place]])[holds]
    return found[:, : len(test.properties)]


def value_fact(graph: IndexedGraph, row: int) -> Triple:
    table = graph.values
    name, node, value = table.rows[row].tolist()
    tail = ValueName(table.distinct[value], table.tags[table.tag_ids[row]])
    return graph.entities[node], table.properties[name], tail


def _entries(sorted_nodes: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    return spans(np.searchsorted(sorted_nodes, wanted), np.searchsorted(sorted_nodes, wanted, "right"))


def _side(graph: IndexedGraph, test: Compare, side: int) -> tuple[Ints, Ints, Ints]:
    """The row, node and value id of each of a side's values that the test can apply to."""
    table = graph.values
    if side == len(test.properties):
        ids = np.arange(len(table.distinct))
        return np.full_like(ids, -1), len(graph.entities) + ids, ids
    name = test.properties[side]
    nodes, ids = table.of(name).T.astype(np.int64)
    rows = np.arange(len(ids)) + (table.start[table.property_ids[name]] if len(ids) else 0)
    kept = np.ones(len(ids), np.bool_)
    if test.constant or test.operator != EQUALS:
        kind = test.constant.kind if test.constant else BOOLEAN if test.operator in ORDERS else TEXT
        first, last = graph.values.kind_range(kind)
        kept = ((first <= ids) & (ids < last)) != (kind == BOOLEAN and not test.constant)
    return rows[kept], nodes[kept], ids[kept]


def _ranges(graph: IndexedGraph, test: Compare, side: int, ids: Ints, keys: Ints) -> tuple[Ints, Ints]:
    """For each of `ids`, the part of the sorted `keys` that passes against it."""
    distinct = graph.values.distinct
    low, high = np.searchsorted(keys, ids), np.searchsorted(keys, ids, "right")
    if test.operator == STARTS_WITH and side == 1:
        ends = [bisect_left(distinct, (TEXT, distinct[i].datum + _PAST_ANY_TEXT)) for i in ids.tolist()]
        high = np.searchsorted(keys, np.array(ends, np.int64))
    if test.constant:
        low, high = _at_distance(graph, test, side, ids, keys)
    bounds = np.array(
        sorted({0, len(distinct), *(end for kind in KINDS for end in graph.values.kind_range(kind))})
    )
    kind = np.searchsorted(bounds, ids, "right").clip(max=len(bounds) - 1)
    first, last = np.searchsorted(keys, bounds[kind - 1]), np.searchsorted(keys, bounds[kind])
    ranges: tuple[Ints, Ints] = _between(
        test.operator if side else _FLIPPED.get(test.operator, EQUALS), first, low, high, last
    )
    return ranges


def _between(name: str, first: Any, low: Any, high: Any, last: Any) -> tuple[Any, Any]:
    """The values that stand in this order to one whose equals are `low:high`, in a kind that is `first:last`."""
    return {"<": (first, low), "<=": (first, high), ">": (high, last), ">=": (low, last)}.get(
        name, (low, high)
    )


def _at_distance(graph: IndexedGraph, test: Compare, side: int, ids: Ints, keys: Ints) -> tuple[Ints, Ints]:
    """For each of `ids`, the part of the sorted `keys` whose difference from it is exactly the test's constant."""
    assert test.constant
    table, (own, place) = graph.values, np.unique(ids, return_inverse=True)
    with localcontext(Context(prec=MAX_PREC, traps=[])):
        # Seen from the second side, the difference rises along the keys. From the first, its negative does.
        limits = table.decimals[own] + Decimal(test.constant.text) * (1 if side else -1)
        low, high = (np.searchsorted(table.decimals[keys], limits, end)[place] for end in ("left", "right"))
    # Two equal infinities have no difference. With its ends swapped, their part passes no test.
    is_void = np.isinf(table.numbers[ids]) & ("=" in test.operator)
    return np.where(is_void, high, low), np.where(is_void, low, high)


def _prefixes(graph: IndexedGraph, texts: Ints, others: Ints) -> tuple[Ints, Ints]:
    """A position among `texts` and the id of one of `others` that it starts with, for all such."""
    is_other = np.zeros(len(graph.values.distinct), np.bool_)
    is_other[others] = True
    rows = np.column_stack([np.arange(len(texts)), texts])
    found = [rows[:0]]
    while len(rows):
        found.append(rows[is_other[rows[:, 1]]])
        rows[:, 1] = graph.values.longest_prefix[rows[:, 1]]
        rows = rows[rows[:, 1] >= 0]
    owner, prefix = np.concatenate(found).T
    return owner, prefix
