"""The CPU kernels that follow a `Join` between the values of two nodes."""

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import helper
from kg_lnn._grounding.programs import Programs


@helper
def first_range(programs: Programs, join: int, node: int) -> int:
    return _first_at(programs.ranges, programs.joins[join, 0], programs.joins[join + 1, 0], node)


@helper
def first_place(programs: Programs, join: int, node: int, other: int) -> int:
    """The first of the other node's places that lies in one of this node's ranges, or -1."""
    ranges, places, last = programs.ranges, programs.places, programs.joins[join + 1, 1]
    first = first_range(programs, join, node)
    for i in range(_first_at(places, programs.joins[join, 1], last, other), last):
        if places[i, 0] != other:
            break
        for entry in range(first, programs.joins[join + 1, 0]):
            if ranges[entry, 0] != node:
                break
            if ranges[entry, 1] <= places[i, 1] < ranges[entry, 2]:
                return int(places[i, 1])
    return -1


@helper
def next_partner(
    programs: Programs, join: int, node: int, place: int, entry: int
) -> tuple[np.int64, int, int]:
    """The next node that passes against this one, or -1, and the place and range to go on from.

    A node with several values is given only at the first that passes.
    """
    ranges = programs.ranges
    while entry < programs.joins[join + 1, 0] and ranges[entry, 0] == node:
        place = max(place, ranges[entry, 1])
        if place >= ranges[entry, 2]:
            entry += 1
            continue
        other = programs.holders[programs.joins[join, 1] + place]
        place += 1
        if first_place(programs, join, node, other) == place - 1:
            return other, place, entry
    return np.int64(-1), place, entry


@helper
def estimate_join(programs: Programs, join: int, own: Floats, partners: Floats, clearing: bool) -> float:
    """Adds the join's work to `own`, [node], given that which follows at its `partners`, and returns it in all."""
    first, last = programs.joins[join, 1], programs.joins[join + 1, 1]
    after, total = 1.0, 0.0
    for place in range(first, last):
        after += partners[programs.holders[place]] / (last - first)
    for entry in range(programs.joins[join, 0], programs.joins[join + 1, 0]):
        node, work = (
            programs.ranges[entry, 0],
            after * (programs.ranges[entry, 2] - programs.ranges[entry, 1]),
        )
        own[node] = 0.0 if clearing else own[node] + work
        total += work
    return 0.0 if clearing else total


@helper
def _first_at(rows: Ints, low: int, high: int, node: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rows[middle, 0] < node else (low, middle)
    return low
