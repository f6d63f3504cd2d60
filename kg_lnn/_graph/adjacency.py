"""The edges, indexed by node and step for walking in both directions.

A *group* is the edges that leave one node by one step.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kg_lnn._base.arrays import Bools, Ints, first_of_runs, spans
from kg_lnn._base.jit import helper, kernel
from .steps import step_of

# The directory takes half a byte for each pair of an entity and a relation. It may take up to these.
_DIRECTORY_BYTES, _DIRECTORY_BYTES_FOR_EDGE = 100_000_000, 16

# Some edges of one step, as the step, their sources and their targets.
Run: TypeAlias = tuple[int, Ints, Ints]
# Gives the zeros for a field of `Adjacency`, from its name, shape and type.
Allocate: TypeAlias = Callable[[str, tuple[int, ...], Any], Any]


class Adjacency(NamedTuple):
    # [step, node // 32]: the low half has a bit for each node with a group, and the high half is the
    # first of those groups. That finds a group in constant time. If it has no columns, groups are searched for.
    directory: Ints
    group_start: Ints  # into targets; groups are sorted by step, then node
    group_node: Ints
    targets: Ints  # sorted within each group
    step_start: Ints  # the first group of each step
    node_start: Ints  # into node_steps
    node_steps: Ints  # the steps that leave each node, sorted
    degree: Ints  # edges at each node; a self-loop counts twice


def runs_of(relations: Iterable[Ints]) -> Iterator[Run]:
    """From each relation's sorted (head, tail) rows."""
    for relation, pairs in enumerate(relations):
        yield step_of(relation), pairs[:, 0], pairs[:, 1]
        keys = np.sort(pairs[:, 1].astype(np.int64) << 32 | pairs[:, 0])
        yield step_of(relation, True), keys >> 32, keys & 0xFFFFFFFF


def directory_bytes(edges: int, nodes: int, relations: int) -> int:
    """0 if the directory would be out of proportion, and is done without."""
    size = 2 * relations * (nodes // 32 + 1) * 8
    return size * (size <= _DIRECTORY_BYTES + _DIRECTORY_BYTES_FOR_EDGE * edges)


def build_adjacency(
    runs: Iterable[Run],
    edges: int,
    nodes: int,
    relations: int,
    allocate: Allocate = lambda _, shape, kind: np.zeros(shape, kind),
) -> Adjacency:
    """The runs are sorted by step, source and target. Beside the result, it holds only a run and the nodes."""
    group_start, group_node, targets = (
        allocate(name, (2 * edges + 1,), np.int32) for name in ("group_start", "group_node", "targets")
    )
    step_start = allocate("step_start", (2 * relations + 1,), np.int64)
    groups = size = 0
    for step, sources, ends in runs:
        first = np.flatnonzero(first_of_runs(sources))
        if step_start[step + 1] and sources[0] == group_node[groups - 1]:
            first = first[1:]  # The run before began this group.
        own = slice(groups, groups + len(first))
        group_start[own], group_node[own], targets[size : size + len(ends)] = (
            size + first,
            sources[first],
            ends,
        )
        step_start[step + 1] += len(first)
        groups, size = groups + len(first), size + len(ends)
    group_start[groups] = size
    np.cumsum(step_start, out=step_start)

    has_directory = bool(directory_bytes(edges, nodes, relations))
    adjacency = Adjacency(
        allocate("directory", (2 * relations, (nodes // 32 + 1) * has_directory), np.int64),
        group_start[: groups + 1],
        group_node[:groups],
        targets[:size],
        step_start,
        allocate("node_start", (nodes + 1,), np.int32),
        allocate("node_steps", (groups,), np.int32),
        allocate("degree", (nodes,), np.int64),
    )
    _index_by_node(adjacency)
    return adjacency


def _index_by_node(adjacency: Adjacency) -> None:
    directory, node_start = adjacency.directory, adjacency.node_start
    for step in range(len(directory)):
        nodes = step_sources(adjacency, step)
        node_start[nodes] += 1
        adjacency.degree[nodes] += step_fans(adjacency, step)
        if directory.size:
            first = np.flatnonzero(first_of_runs(nodes >> 5))
            bits = np.add.reduceat(np.int64(1) << (nodes & 31).astype(np.int64), first)
            directory[step, nodes[first] >> 5] = adjacency.step_start[step] + first << 32 | bits
    np.cumsum(node_start, out=node_start)
    for step in reversed(range(len(directory))):
        nodes = step_sources(adjacency, step)
        node_start[nodes] -= 1
        adjacency.node_steps[node_start[nodes]] = step


def step_sources(adjacency: Adjacency, step: int) -> Ints:
    """The nodes that a step leaves from, sorted."""
    return adjacency.group_node[adjacency.step_start[step] : adjacency.step_start[step + 1]]


def step_fans(adjacency: Adjacency, step: int) -> Ints:
    """How many edges leave each of `step_sources`. Like all counts they have 64 bits, so that products fit."""
    start = adjacency.group_start[adjacency.step_start[step] : adjacency.step_start[step + 1] + 1]
    return np.subtract(start[1:], start[:-1], dtype=np.int64)


def step_targets(adjacency: Adjacency, step: int) -> Ints:
    """Where each of a step's edges leads, in the order of their sources."""
    return adjacency.targets[slice(*adjacency.group_start[adjacency.step_start[step : step + 2]])]


def groups_at(adjacency: Adjacency, nodes: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """[group]: its place among `nodes`, its step, and where it begins and ends in `targets`."""
    owner, entry = spans(adjacency.node_start[nodes], adjacency.node_start[nodes + 1])
    return (
        owner,
        adjacency.node_steps[entry],
        *edge_ranges(adjacency, nodes[owner], adjacency.node_steps[entry]),
    )


def steps_of_groups(adjacency: Adjacency, groups: Ints) -> Ints:
    return np.searchsorted(adjacency.step_start, groups, "right") - 1


def distinct_steps(adjacency: Adjacency) -> Bools:
    """Marks one of each set of steps with exactly the same edges, a forward one where possible.

    Otherwise a path of n steps through stored inverses would be found in 2ⁿ spellings.
    """
    count = len(adjacency.directory)
    alike: dict[tuple[int, int], list[int]] = {}
    for step in [*range(0, count, 2), *range(1, count, 2)]:
        sizes = len(step_sources(adjacency, step)), len(step_targets(adjacency, step))
        alike.setdefault(sizes, []).append(step)

    def digest(step: int) -> bytes:
        parts = step_sources(adjacency, step), step_fans(adjacency, step), step_targets(adjacency, step)
        return hashlib.blake2b(np.concatenate(parts).data).digest()

    kept = ({digest(step) if own[1:] else b"": step for step in reversed(own)} for own in alike.values())
    return np.isin(np.arange(count), [step for own in kept for step in own.values()])


def neighbours(adjacency: Adjacency, node: int, step: int) -> Ints:
    return adjacency.targets[slice(*edge_range(adjacency, node, step))]


@kernel
def edge_range(adjacency: Adjacency, node: int, step: int) -> tuple[int, int]:
    """The part of `targets` that one step reaches from one node."""
    if not adjacency.directory.shape[1]:
        last = adjacency.step_start[step + 1]
        found = first_at_least(adjacency.group_node, adjacency.step_start[step], last, node)
        if found == last or adjacency.group_node[found] != node:
            return 0, 0
        return adjacency.group_start[found], adjacency.group_start[found + 1]
    word = adjacency.directory[step, node >> 5]
    bit = 1 << (node & 31)
    if not word & bit:
        return 0, 0
    below = word & (bit - 1)
    below -= (below >> 1) & 0x55555555
    below = (below & 0x33333333) + ((below >> 2) & 0x33333333)
    below = (((below + (below >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24) & 0xFF
    group = (word >> 32) + below
    return adjacency.group_start[group], adjacency.group_start[group + 1]


@helper
def has_step(adjacency: Adjacency, node: int, step: int) -> bool:
    if not adjacency.directory.shape[1]:
        return edge_range(adjacency, node, step)[1] > 0
    return bool(adjacency.directory[step, node >> 5] >> (node & 31) & 1)


@helper
def has_edge(adjacency: Adjacency, node: int, step: int, target: int) -> bool:
    low, high = edge_range(adjacency, node, step)
    found = first_at_least(adjacency.targets, low, high, target)
    return bool(found < high and adjacency.targets[found] == target)


@helper
def first_at_least(values: Ints, low: int, high: int, value: int) -> int:
    """The first place from `low` on whose value is not less, or else `high`. That part must be sorted."""
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < value else (low, middle)
    return low


def fans(adjacency: Adjacency, nodes: Ints, steps: Ints | int) -> Ints:
    """How many edges leave each node by its step."""
    low, high = edge_ranges(adjacency, nodes, steps)
    return high - low


def edge_ranges(adjacency: Adjacency, nodes: Ints, steps: Ints | int) -> tuple[Ints, Ints]:
    low, high = nodes.astype(np.int64), np.full(len(nodes), steps, np.int64)
    _find_ranges(adjacency, low, high)
    return low, high


@kernel
def _find_ranges(adjacency: Adjacency, nodes: Ints, steps: Ints) -> None:
    """Overwrites each node and step with the two ends of their range."""
    for i in range(len(nodes)):
        nodes[i], steps[i] = edge_range(adjacency, nodes[i], steps[i])


def count_links(adjacency: Adjacency, starts: Ints, ends: Ints, steps: list[int]) -> Ints:
    """[pair]: how many of the steps join it."""
    counts, starts, ends = np.zeros(len(starts), np.int64), starts.astype(np.int32), ends.astype(np.int32)
    for step in steps:
        counts += existing_steps(adjacency, starts, ends, np.array([step], np.int32))[:, 0] >= 0
    return counts


def existing_steps(adjacency: Adjacency, starts: Ints, ends: Ints, steps: Ints) -> Ints:
    """[pair, i] is steps[i] where that step joins the pair, and -1 elsewhere."""
    found = np.full((len(starts), len(steps)), -1, dtype=np.int32)
    _find_steps(adjacency, starts, ends, steps, found)
    return found


@kernel
def _find_steps(adjacency: Adjacency, starts: Ints, ends: Ints, steps: Ints, found: Ints) -> None:
    for pair in range(len(starts)):
        for i in range(len(steps)):
            if has_edge(adjacency, starts[pair], steps[i], ends[pair]):
                found[pair, i] = steps[i]
