"""Where walks begin, and which edges they must not see."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Ints
from kg_lnn._base.jit import helper
from kg_lnn._graph.adjacency import Adjacency, existing_steps
from kg_lnn._graph.steps import inverse


class Queries(NamedTuple):
    """Each query hides the edges `start -step-> partner` for its steps, whichever way they are walked."""

    start: Ints
    partner: Ints
    hidden: Ints  # [query, i]: a step whose edge the graph holds, or -1

    def take(self, chosen: Ints | Bools | slice) -> "Queries":
        return Queries(self.start[chosen], self.partner[chosen], self.hidden[chosen])

    def turned(self) -> "Queries":
        """The same hidden edges, walking from the other end."""
        return Queries(self.partner, self.start, np.where(self.hidden < 0, self.hidden, inverse(self.hidden)))


def hiding(adjacency: Adjacency, starts: Ints, partners: Ints, steps: Sequence[int]) -> Queries:
    """Queries from each start that cannot use its edge to the partner by any of these steps."""
    starts, partners = starts.astype(np.int32), partners.astype(np.int32)
    return Queries(starts, partners, existing_steps(adjacency, starts, partners, np.array(steps, np.int32)))


def hiding_nothing(starts: Ints, width: int = 0) -> Queries:
    starts = starts.astype(np.int32)
    return Queries(starts, starts, np.full((len(starts), width), -1, dtype=np.int32))


def pairs_in_view(starts: Ints, partners: Ints) -> Queries:
    """Queries about these pairs that hide no edge."""
    return hiding_nothing(starts)._replace(partner=partners.astype(np.int32))


def joined(first: Queries, second: Queries) -> Queries:
    """Concatenates two batches of queries."""
    return Queries(*(np.concatenate(parts) for parts in zip(first, second, strict=True)))


@helper
def hidden_target(queries: Queries, query: int, node: int, step: int) -> int:
    """The neighbour that `step` must not reach from `node`, or -1."""
    start, partner = queries.start[query], queries.partner[query]
    if node == start or node == partner:
        for i in range(queries.hidden.shape[1]):
            if node == start and queries.hidden[query, i] == step:
                return int(partner)
            if node == partner and queries.hidden[query, i] == inverse(step):
                return int(start)
    return -1
