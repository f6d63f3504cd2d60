"""The CPU kernels that find the groundings of a match by backtracking."""

from typing import Any, NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import anywhere, helper, kernel
from kg_lnn._base.threads import scratch as thread_scratch
from kg_lnn._graph.adjacency import Adjacency, edge_range, first_at_least, has_edge, has_step
from kg_lnn._grounding.programs import (
    COPY,
    EDGE,
    EQUAL,
    JOIN,
    JOIN_APART,
    JOINED,
    NODE,
    PUT,
    TYPE,
    WALK,
    WALK_APART,
    Programs,
)
from kg_lnn._grounding.queries import Queries, hidden_target
from .joining import estimate_join, first_place, first_range, next_partner

_ANY_TAIL, _NO_LIMIT = -1, 2**62


class Scratch(NamedTuple):
    nodes: Ints  # [slot]
    edge: Ints  # [instruction]: the next choice that it will try
    last_edge: Ints  # or for a join, the range that it has come to
    groundings: Ints  # [node]: how many were found with it as Y
    reached: Ints  # the nodes that have any
    size: Ints  # [0]: how many those are
    witnesses: Ints  # [witness, slot]: the first groundings


def new_scratch(nodes: int, programs: Programs, witnesses: int = 0) -> Scratch:
    """`nodes` is how many ids Y can have."""
    stack = np.zeros((3, programs.slots), np.int64)
    found = np.zeros((witnesses, programs.slots), np.int64)
    return Scratch(stack[0], stack[1], stack[2], *thread_scratch(_new_counts, nodes), found)


def _new_counts(nodes: int) -> tuple[Ints, Ints, Ints]:
    """Each search clears what the last one left."""
    return np.zeros(nodes, np.int32), np.zeros(nodes, np.int32), np.zeros(1, np.int64)


@helper
def search(
    adjacency: Adjacency,
    programs: Programs,
    program: int,
    queries: Queries,
    query: int,
    tail: int,
    most: int,
    scratch: Scratch,
) -> int:
    """Counts groundings, up to `most`, with the query's start for X and `tail` for Y, or any Y if that is -1."""
    nodes, edge, last_edge, groundings, reached, size, witnesses = scratch
    for i in range(size[0]):
        groundings[reached[i]] = 0
    size[0] = found = 0
    first, length = programs.start[program], programs.start[program + 1] - programs.start[program]
    for slot in range(len(nodes)):
        nodes[slot] = -1
    if programs.ends[program] & 1:
        nodes[0] = queries.start[query]
    if programs.ends[program] & 2:
        nodes[1] = tail
    depth, entering = 0, True
    while depth >= 0 and found < most:
        row = first + depth
        operation, a, b, c = (
            programs.code[row, 0],
            programs.code[row, 1],
            programs.code[row, 2],
            programs.code[row, 3],
        )
        holds = False
        if operation == WALK or operation == WALK_APART:
            if entering:
                edge[depth], last_edge[depth] = edge_range(adjacency, nodes[a], b)
            hidden, nodes[c] = hidden_target(queries, query, nodes[a], b), -1
            while edge[depth] < last_edge[depth] and not holds:
                node = adjacency.targets[edge[depth]]
                edge[depth] += 1
                holds = node != hidden
                if operation == WALK_APART:
                    for slot in range(c == 1, programs.named[program]):
                        holds &= nodes[slot] != node
                if holds:
                    nodes[c] = node
        elif operation == JOIN or operation == JOIN_APART:
            if entering:
                edge[depth], last_edge[depth] = 0, first_range(programs, b, nodes[a])
            nodes[c], partner = -1, np.int64(0)
            while partner >= 0 and not holds:
                partner, edge[depth], last_edge[depth] = next_partner(
                    programs, b, nodes[a], edge[depth], last_edge[depth]
                )
                holds = bool(partner >= 0)
                if operation == JOIN_APART:
                    for slot in range(c == 1, programs.named[program]):
                        holds &= nodes[slot] != partner
                if holds:
                    nodes[c] = partner
        elif entering:
            holds = _test(adjacency, programs, queries, query, nodes, operation, a, b, c)
        if not holds:
            depth, entering = depth - 1, False
        elif depth + 1 < length:
            depth, entering = depth + 1, True
        else:
            if found < len(witnesses):
                for slot in range(len(nodes)):
                    witnesses[found, slot] = nodes[slot]
            if tail < 0 <= nodes[1]:
                if not groundings[nodes[1]]:
                    reached[size[0]] = nodes[1]
                    size[0] += 1
                groundings[nodes[1]] += 1
            found, entering = found + 1, False
    return found


@helper
def _test(
    adjacency: Adjacency,
    programs: Programs,
    queries: Queries,
    query: int,
    nodes: Ints,
    operation: int,
    a: int,
    b: int,
    c: int,
) -> bool:
    """Carries out an instruction that has at most one choice."""
    if operation == EDGE:
        return nodes[c] != hidden_target(queries, query, nodes[a], b) and has_edge(
            adjacency, nodes[a], b, nodes[c]
        )
    if operation == JOINED:
        return first_place(programs, b, nodes[a], nodes[c]) >= 0
    if operation == TYPE:
        found = first_at_least(programs.members, b, c, nodes[a])
        return bool(found < c and programs.members[found] == nodes[a])
    if operation == PUT:
        nodes[a] = b
    if operation == COPY:
        nodes[c] = nodes[a]
    if operation == PUT or operation == NODE:
        return bool(nodes[a] == b)
    return bool((operation == COPY or operation == EQUAL) and nodes[a] == nodes[c])


@helper
def _first_step(from_head: Programs, program: int) -> int:
    """A step that X must have for the program to find anything, or -1. Testing it spares most searches."""
    row = from_head.start[program]
    walks = from_head.code[row, 0] == WALK or from_head.code[row, 0] == WALK_APART
    return int(from_head.code[row, 2]) if walks and from_head.code[row, 1] == 0 else -1


@kernel
def count_pairs(
    adjacency: Adjacency,
    to_pair: Programs,
    from_head: Programs,
    queries: Queries,
    most: Ints,
    scratch: Scratch,
    counts: Ints,
) -> None:
    """Fills `counts`, [program, query], up to `most`. Queries in a row that hide nothing share their start's search."""
    for program in range(len(counts)):
        searched, step, can_share = -1, _first_step(from_head, program), to_pair.ends[program] == 3
        # A join may reach far more nodes than the queries ask about.
        for row in range(from_head.start[program], from_head.start[program + 1]):
            can_share &= from_head.code[row, 0] != JOIN_APART
        for query in range(len(queries.start)):
            start, tail = queries.start[query], queries.partner[query]
            if step >= 0 and not has_step(adjacency, start, step):
                counts[program, query] = 0
                continue
            shares = can_share
            for i in range(queries.hidden.shape[1]):
                shares &= queries.hidden[query, i] < 0
            if (
                shares
                and start != searched
                and query + 2 < len(queries.start)
                and queries.start[query + 2] == start
            ):
                search(
                    adjacency,
                    from_head,
                    program,
                    queries,
                    query,
                    _ANY_TAIL,
                    _NO_LIMIT,
                    scratch,
                )
                searched = start
            if shares and start == searched:
                counts[program, query] = min(scratch.groundings[tail], most[program])
            else:
                found = search(adjacency, to_pair, program, queries, query, tail, most[program], scratch)
                counts[program, query], searched = found, -1


@kernel
def list_pairs(
    adjacency: Adjacency,
    from_head: Programs,
    queries: Queries,
    least: Ints,
    shares: Floats,
    first: int,
    scratch: Scratch,
    keys: Ints,
) -> tuple[int, int]:
    """Lists each program's pairs in `keys`, as head × nodes + tail, if their `lottery` is below its share.

    Searches are numbered program × queries + query. It begins with the `first`, stops when `keys` might not hold
    another's pairs, and returns the next search and the number of keys.
    """
    nodes, count, size = len(scratch.groundings), len(queries.start), 0
    for program in range(first // count, len(least)):
        step = _first_step(from_head, program)
        for query in range(max(0, first - program * count), count):
            if step >= 0 and not has_step(adjacency, queries.start[query], step):
                continue
            if size + nodes > len(keys):
                return program * count + query, size
            search(
                adjacency,
                from_head,
                program,
                queries,
                query,
                _ANY_TAIL,
                _NO_LIMIT,
                scratch,
            )
            for tail in scratch.reached[: scratch.size[0]]:
                keys[size] = np.int64(queries.start[query]) * nodes + tail
                size += scratch.groundings[tail] >= least[program] and lottery(keys[size]) < shares[program]
    return len(least) * count, size


@kernel
def find_witnesses(
    adjacency: Adjacency, to_pair: Programs, queries: Queries, scratch: Scratch, found: Ints
) -> None:
    """Fills `found`, [query, witness, slot], with the first program's groundings, as far as there are any."""
    for query in range(len(found)):
        tail, most = queries.partner[query], found.shape[1]
        for i in range(search(adjacency, to_pair, 0, queries, query, tail, most, scratch)):
            for slot in range(found.shape[2]):
                found[query, i, slot] = scratch.witnesses[i, slot]


@kernel
def estimate_work(adjacency: Adjacency, from_head: Programs, below: Floats, work: Floats) -> None:
    """Fills `work`, [program], with the most edges that searching from every node can follow.

    `below` is [slot, node]: the edges followed after that slot is given that node. It is all zero before and after.
    """
    for program in range(len(work)):
        rows = range(from_head.start[program + 1] - 1, from_head.start[program] - 1, -1)
        for clearing in (False, True):
            for row in rows:
                operation, a, step, c = from_head.code[row]
                if operation == WALK or operation == WALK_APART:
                    for group in range(adjacency.step_start[step], adjacency.step_start[step + 1]):
                        node, total = adjacency.group_node[group], 0.0
                        if not clearing:
                            for edge in range(adjacency.group_start[group], adjacency.group_start[group + 1]):
                                total += 1.0 + below[c, adjacency.targets[edge]]
                            total += below[a, node] * (1.0 + total)
                            work[program] += (a == 0) * (total - below[a, node])
                        below[a, node] = total
                elif operation == JOIN or operation == JOIN_APART:
                    work[program] += estimate_join(from_head, step, below[a], below[c], clearing) * (a == 0)


@anywhere
def lottery(key: Any) -> Any:
    """A number in [0, 1) that looks random, and is always the same for a key or an array of them."""
    mixed = key * 0x2545F4914F6CDD1D
    mixed = (mixed ^ mixed >> 29) * 0x5851F42D4C957F2D
    return (mixed >> 32 & 0xFFFFFF) / 0x1000000
