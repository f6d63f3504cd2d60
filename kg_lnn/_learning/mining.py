"""Finds candidate paths by walking from both ends of known facts until the walks meet."""

from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._base.jit import helper, kernel
from kg_lnn._graph.adjacency import Adjacency, edge_range
from kg_lnn._graph.steps import inverse
from kg_lnn._grounding.queries import Queries, hidden_target
from kg_lnn._grounding.trie import Path

# Edges that one fact may scan for one length. Past that it samples, or stops if the length is long.
_SCAN = 8192
_ALWAYS_TRIED_LENGTH = 3
_FAN = 16
_MOST_MEETINGS = 3 * _SCAN
_TABLE_BITS = 19
_MOST_ENTRIES = 4_000_000


class Evidence(NamedTuple):
    """One entry for each fact and each path that joins its ends."""

    fact: Ints
    path: Ints  # into codes
    chance: Floats  # [entry, direction]: that a random walk along the path arrives at the other end
    codes: Ints  # a path's steps, as the digits step + 1 of one number
    lengths: Ints
    facts: int  # how many of the queries were explored


class _Walks(NamedTuple):
    """The walks from the head (side 0) and the tail (side 1), in [side, parity of their length, i]."""

    node: Ints
    previous: Ints
    code: Ints
    outward: Floats
    inward: Floats
    size: Ints  # [side]
    length: Ints  # [side]
    latest: Ints  # [node]: the last of the waiting side's walks that ends there, or -1
    earlier: Ints  # [i]: the walk before it that ends at the same node


class _Table(NamedTuple):
    """A hash table of paths, and the evidence so far."""

    slots: Ints  # [slot]: a path + 1
    codes: Ints
    last_entry: Ints  # [path]
    fact: Ints
    path: Ints
    chance: Floats
    used: Ints  # paths, entries


def decode(code: int, adjacency: Adjacency) -> Path:
    steps = []
    while code:
        code, digit = divmod(code, len(adjacency.directory) + 1)
        steps.append(digit - 1)
    return tuple(reversed(steps))


def mine_paths(
    adjacency: Adjacency, facts: Queries, usable: Bools, max_length: int, work: float, seed: int
) -> Evidence:
    """Explores facts in the order given until `work` is spent, along the steps marked `usable`."""
    shape = (2, 2, _SCAN)
    walks = _Walks(
        node=np.zeros(shape, dtype=np.int64),
        previous=np.zeros(shape, dtype=np.int64),
        code=np.zeros(shape, dtype=np.int64),
        outward=np.zeros(shape),
        inward=np.zeros(shape),
        size=np.zeros(2, dtype=np.int64),
        length=np.zeros(2, dtype=np.int64),
        latest=np.full(len(adjacency.degree), -1, dtype=np.int32),
        earlier=np.zeros(_SCAN, dtype=np.int32),
    )
    table = _Table(
        slots=np.zeros(1 << _TABLE_BITS, dtype=np.int32),
        codes=np.empty(1 << _TABLE_BITS - 1, dtype=np.int64),
        last_entry=np.empty(1 << _TABLE_BITS - 1, dtype=np.int32),
        fact=np.empty(_MOST_ENTRIES, dtype=np.int32),
        path=np.empty(_MOST_ENTRIES, dtype=np.int32),
        chance=np.empty((_MOST_ENTRIES, 2), dtype=np.float32),
        used=np.zeros(2, dtype=np.int64),
    )
    explored = _mine(adjacency, facts, usable, max_length, float(work), seed, walks, table)
    paths, entries = table.used
    codes = table.codes[:paths]
    lengths = np.searchsorted((len(usable) + 1) ** np.arange(max_length), codes, side="right")
    return Evidence(
        table.fact[:entries], table.path[:entries], table.chance[:entries], codes, lengths, explored
    )


@kernel
def _mine(
    adjacency: Adjacency,
    facts: Queries,
    usable: Bools,
    max_length: int,
    work: float,
    seed: int,
    walks: _Walks,
    table: _Table,
) -> int:
    np.random.seed(seed)  # numba keeps one generator for each thread
    for fact in range(len(facts.start)):
        if work < 0 or table.used[1] > _MOST_ENTRIES - max_length * _MOST_MEETINGS:
            return fact
        for side in range(2):
            walks.node[side, 0, 0] = facts.partner[fact] if side else facts.start[fact]
            walks.previous[side, 0, 0], walks.code[side, 0, 0] = -1, 0
            walks.outward[side, 0, 0] = walks.inward[side, 0, 0] = 1.0
            walks.size[side], walks.length[side] = 1, 0
        for length in range(1, max_length + 1):
            head_cost, tail_cost = _scan_cost(adjacency, walks, 0), _scan_cost(adjacency, walks, 1)
            side, cost = (0, head_cost) if head_cost <= tail_cost else (1, tail_cost)
            if cost == 0 or (cost > _SCAN and length > _ALWAYS_TRIED_LENGTH):
                break
            _index_ends(walks, 1 - side, True)
            work -= _extend(adjacency, facts, fact, usable, walks, side, cost, table)
            _index_ends(walks, 1 - side, False)
    return len(facts.start)


@helper
def _scan_cost(adjacency: Adjacency, walks: _Walks, side: int) -> int:
    cost = 0
    for i in range(walks.size[side]):
        cost += adjacency.degree[walks.node[side, walks.length[side] & 1, i]]
    return cost


@helper
def _index_ends(walks: _Walks, side: int, fill: bool) -> None:
    for i in range(walks.size[side]):
        node = walks.node[side, walks.length[side] & 1, i]
        walks.earlier[i] = walks.latest[node]
        walks.latest[node] = i if fill else -1


@helper
def _extend(
    adjacency: Adjacency,
    facts: Queries,
    fact: int,
    usable: Bools,
    walks: _Walks,
    side: int,
    cost: int,
    table: _Table,
) -> int:
    """Lengthens one side's walks by a step and records where they meet the other's. Returns the work.

    A walk that turns straight back or passes through an end of the fact is only a detour from a
    shorter one, so it is no evidence.
    """
    other, base = 1 - side, len(usable) + 1
    old, new, waiting = walks.length[side] & 1, ~walks.length[side] & 1, walks.length[other] & 1
    # The head's walks append digits and the tail's prepend them, so the two codes add up to the path's.
    tail_place = base ** walks.length[1]
    fan = _FAN if cost > _SCAN and walks.length[side] else _SCAN
    kept_share = min(1.0, 2.0 * _SCAN / cost) if walks.size[side] > _FAN else 1.0
    size = scanned = meetings = 0
    for i in range(walks.size[side]):
        if kept_share < 1.0 and np.random.random() > kept_share:
            continue
        node = walks.node[side, old, i]
        for step in adjacency.node_steps[adjacency.node_start[node] : adjacency.node_start[node + 1]]:
            if not usable[step]:
                continue
            skipped = hidden_target(facts, fact, node, step)
            low, high = edge_range(adjacency, node, step)
            stride = (high - low + fan - 1) // fan
            outward = walks.outward[side, old, i] * stride / kept_share / max(1, high - low - (skipped >= 0))
            code = walks.code[side, old, i]
            code = code + (inverse(step) + 1) * tail_place if side else code * base + step + 1
            for edge in range(low + (np.random.randint(0, stride) if stride > 1 else 0), high, stride):
                target = adjacency.targets[edge]
                scanned += 1
                if target == skipped or target == walks.previous[side, old, i] or target == node:
                    continue
                back_low, back_high = edge_range(adjacency, target, inverse(step))
                back_fan = back_high - back_low - (hidden_target(facts, fact, target, inverse(step)) >= 0)
                inward = walks.inward[side, old, i] * stride / kept_share / back_fan
                j = walks.latest[target]
                while j >= 0 and meetings < _MOST_MEETINGS:
                    if walks.previous[other, waiting, j] != node or not walks.length[side]:
                        meetings += 1
                        met = walks.code[other, waiting, j]
                        whole = met * tail_place * base + code if side else code * tail_place + met
                        there = outward * walks.inward[other, waiting, j]
                        back = inward * walks.outward[other, waiting, j]
                        _record(table, fact, whole, back if side else there, there if side else back)
                    j = walks.earlier[j]
                if size < _SCAN and target != facts.start[fact] and target != facts.partner[fact]:
                    walks.node[side, new, size], walks.previous[side, new, size] = target, node
                    walks.code[side, new, size] = code
                    walks.outward[side, new, size], walks.inward[side, new, size] = outward, inward
                    size += 1
    walks.size[side] = size
    walks.length[side] += 1
    return scanned + meetings


@helper
def _record(table: _Table, fact: int, code: int, forward: float, backward: float) -> None:
    slot = (code * 0x2545F4914F6CDD1D >> 64 - _TABLE_BITS) & len(table.slots) - 1
    while table.slots[slot] and table.codes[table.slots[slot] - 1] != code:
        slot = (slot + 1) & len(table.slots) - 1
    if not table.slots[slot]:
        if table.used[0] == len(table.codes):
            return  # Paths that matter are frequent, so they were met before the table filled.
        table.codes[table.used[0]], table.last_entry[table.used[0]] = code, -1
        table.used[0] += 1
        table.slots[slot] = table.used[0]
    path = table.slots[slot] - 1
    entry = table.last_entry[path]
    if entry < 0 or table.fact[entry] != fact:
        entry = table.last_entry[path] = table.used[1]
        table.used[1] += 1
        table.fact[entry], table.path[entry] = fact, path
        table.chance[entry, 0] = table.chance[entry, 1] = 0.0
    table.chance[entry, 0] += forward
    table.chance[entry, 1] += backward
