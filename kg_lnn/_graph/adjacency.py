"""The edges, indexed by node and step for walking in both directions.

A *group* is the edges that leave one node by one step.
"""

import hashlib
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Ints, first_of_runs, offsets
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.jit import helper, kernel
from .steps import step_of

# The directory takes half a byte for each pair of an entity and a relation.
MOST_ENTITIES_TIMES_RELATIONS = 8_000_000_000


class Adjacency(NamedTuple):
    # [step, node // 32]: the low half has a bit for each node with a group, and the high half is the
    # first of those groups. That finds a group in constant time and stays small enough for the cache.
    directory: Ints
    group_start: Ints  # into targets; groups are sorted by step, then node
    group_node: Ints
    group_step: Ints
    targets: Ints  # sorted within each group
    step_start: Ints  # the first group of each step
    node_start: Ints  # into node_groups
    node_groups: Ints
    degree: Ints  # edges at each node; a self-loop counts twice


def build_adjacency(edges: Ints, entity_count: int, relation_count: int) -> Adjacency:
    if entity_count * relation_count > MOST_ENTITIES_TIMES_RELATIONS:
        raise KgLnnError(
            f"{entity_count:,} entities times {relation_count:,} relations is past the limit of "
            f"{MOST_ENTITIES_TIMES_RELATIONS:,}; check which column holds the relation"
        )
    relation, head, tail = edges.T
    step = np.concatenate([step_of(relation), step_of(relation, True)])
    source, target = np.concatenate([head, tail]), np.concatenate([tail, head])
    # The edges come sorted, so a stable sort leaves each group's targets sorted.
    order = np.argsort(step.astype(np.int64) * entity_count + source, kind="stable")
    step, source = step[order], source[order]
    first = np.flatnonzero(first_of_runs(step, source))
    group_step, group_node = step[first], source[first]

    directory = np.zeros((2 * relation_count, entity_count // 32 + 1), dtype=np.int64)
    word = group_step.astype(np.int64) * directory.shape[1] + (group_node >> 5)
    word_first = np.flatnonzero(first_of_runs(word))
    bits = np.add.reduceat(np.int64(1) << (group_node & 31).astype(np.int64), word_first)
    directory.reshape(-1)[word[word_first]] = word_first << 32 | bits

    node_groups = np.argsort(group_node, kind="stable")
    return Adjacency(
        directory=directory,
        group_start=np.append(first, len(step)).astype(np.int32),
        group_node=group_node,
        group_step=group_step,
        targets=target[order],
        step_start=offsets(group_step, 2 * relation_count),
        node_start=offsets(group_node[node_groups], entity_count),
        node_groups=node_groups.astype(np.int32),
        degree=np.bincount(source, minlength=entity_count),
    )


def step_sources(adjacency: Adjacency, step: int) -> Ints:
    """The nodes that a step leaves from, sorted."""
    return adjacency.group_node[adjacency.step_start[step] : adjacency.step_start[step + 1]]


def step_fans(adjacency: Adjacency, step: int) -> Ints:
    """How many edges leave each of `step_sources`."""
    return np.diff(adjacency.group_start[adjacency.step_start[step] : adjacency.step_start[step + 1] + 1])


def distinct_steps(adjacency: Adjacency) -> Bools:
    """Marks one of each set of steps with exactly the same edges, a forward one where possible.

    Otherwise a path of n steps through stored inverses would be found in 2ⁿ spellings.
    """
    count = len(adjacency.directory)
    kept: dict[bytes, int] = {}
    for step in [*range(0, count, 2), *range(1, count, 2)]:
        low, high = adjacency.group_start[adjacency.step_start[step : step + 2]]
        parts = step_sources(adjacency, step), step_fans(adjacency, step), adjacency.targets[low:high]
        kept.setdefault(hashlib.blake2b(np.concatenate(parts).tobytes()).digest(), step)
    return np.isin(np.arange(count), list(kept.values()))


def neighbours(adjacency: Adjacency, node: int, step: int) -> Ints:
    return adjacency.targets[slice(*edge_range(adjacency, node, step))]


@kernel
def edge_range(adjacency: Adjacency, node: int, step: int) -> tuple[int, int]:
    """The part of `targets` that one step reaches from one node."""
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
    return bool(adjacency.directory[step, node >> 5] >> (node & 31) & 1)


@helper
def has_edge(adjacency: Adjacency, node: int, step: int, target: int) -> bool:
    low, high = edge_range(adjacency, node, step)
    while low < high:
        middle = (low + high) >> 1
        if adjacency.targets[middle] == target:
            return True
        if adjacency.targets[middle] < target:
            low = middle + 1
        else:
            high = middle
    return False


def fans(adjacency: Adjacency, nodes: Ints, steps: Ints | int) -> Ints:
    """How many edges leave each node by its step."""
    counts = np.empty(len(nodes), np.int64)
    _count_edges(adjacency, nodes.astype(np.int64), np.full(len(nodes), steps, np.int64), counts)
    return counts


@kernel
def _count_edges(adjacency: Adjacency, nodes: Ints, steps: Ints, counts: Ints) -> None:
    for i in range(len(nodes)):
        low, high = edge_range(adjacency, nodes[i], steps[i])
        counts[i] = high - low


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
