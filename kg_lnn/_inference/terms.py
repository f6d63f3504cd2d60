"""What the evaluator asks of a group of bodies that are grounded in the same way.

Sums leave out the output's bias. A query asks about one pair, and hides it if the graph holds it.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple
from kg_lnn._grounding.queries import Queries
from kg_lnn._rules.model import Task
from kg_lnn._rules.tree import Body, Literals

Scored: TypeAlias = tuple[Ints, Ints, Floats]  # heads, tails and scores
Witness: TypeAlias = tuple[Triple, ...]  # facts that make a body hold


class Held(NamedTuple):
    """One entry for each query and body that holds for it."""

    query: Ints
    body: Ints  # into `Terms.bodies`
    truth: Floats
    gain: Floats  # what it adds to the score

    @classmethod
    def of(cls, truths: Floats | Bools, weights: Floats) -> "Held":
        """From [body, query] and [body]. A query's bodies stay in order, so it has the same sum in any batch."""
        body, query = np.nonzero(truths)
        return cls(query, body, 1.0 * truths[body, query], weights[body] * truths[body, query])


class Terms(ABC):
    graph: IndexedGraph
    bodies: Sequence[Body]
    starts_at_once = 8192
    hides_mirrors = True  # whether it heeds all the steps that a query hides

    @abstractmethod
    def held(self, queries: Queries) -> Held: ...

    @abstractmethod
    def add_rows(self, task: Task, starts: Ints, scores: Floats) -> None:
        """Adds to `scores`, [start, answer], what the bodies give in the ranking `task`. The starts are sorted."""

    @abstractmethod
    def reach(self, starts: Ints, least: float) -> Scored:
        """The pairs that the bodies propose from these heads. Known ones, and sums below `least`, may be left out."""

    @abstractmethod
    def witnesses(self, body: int, queries: Queries, most: int, *, simple: bool) -> list[list[Witness]]:
        """Up to `most` for each query, for which the body must hold. A `simple` walk visits no node twice."""

    def sums(self, queries: Queries) -> Floats:
        held = self.held(queries)
        return np.bincount(held.query, held.gain, len(queries.start)).astype(np.float64)

    def starts(self, least: float) -> Ints:
        """The heads from which a sum may reach `least`."""
        return np.arange(len(self.graph.entities))

    def counts(self, query: Queries) -> dict[int, int]:
        """By body, in how many ways it holds for the one query. Once is left unsaid."""
        return {}

    def premises(self, body: int, queries: Queries) -> list[list[Triple]]:
        """For each query, facts that are enough for the body to hold."""
        return [list(own[0]) for own in self.witnesses(body, queries, 1, simple=False)]

    def best_clause(self, body: int, query: Queries) -> tuple[float, Literals, Witness] | None:
        """If the body stands for many clauses, the most confident one that holds for the one query."""
        return None
