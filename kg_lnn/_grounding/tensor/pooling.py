"""Lets the relations of a group ground their own matches in the same rounds on a device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.lockstep import Rank, together
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.programs import compile_matches
from kg_lnn._grounding.queries import Queries, hiding_nothing
from kg_lnn._rules.clauses import ENDS
from kg_lnn._rules.tree import HEAD, Match
from .edges import Edges, all_joined
from .matching import TensorMatcher
from .search import Searches


class _Job(NamedTuple):
    matches: Sequence[Match]
    queries: Queries
    limits: Ints  # [match]
    shares: Floats


class Pool:
    """Carries out the jobs of a batch as one list of programs, in which each query runs only its own job's."""

    def __init__(self, graph: IndexedGraph, edges: Edges) -> None:
        self._graph, self._edges = graph, edges

    def count_all(self, jobs: list[_Job]) -> list[Ints]:
        matcher, searches = self._joined(jobs)
        sizes = np.cumsum([len(job.matches) * len(job.queries.start) for job in jobs])
        parts = zip(jobs, np.split(matcher.count_searches(searches), sizes[:-1]), strict=True)
        return [np.minimum(found.reshape(-1, len(job.matches)), job.limits).T for job, found in parts]

    def list_all(self, jobs: list[_Job]) -> list[Ints]:
        matcher, searches = self._joined(jobs)
        program, pair = matcher.list_searches(searches, np.concatenate([job.shares for job in jobs]))
        return np.split(pair, np.searchsorted(program, np.cumsum([len(job.matches) for job in jobs[:-1]])))

    def _joined(self, jobs: list[_Job]) -> tuple[TensorMatcher, Searches]:
        matches = [match for job in jobs for match in job.matches]
        to_pair, from_head = (compile_matches(self._graph, matches, given) for given in (ENDS, [HEAD]))
        limits = np.concatenate([job.limits for job in jobs])
        programs, queries = np.array([(len(job.matches), len(job.queries.start)) for job in jobs]).T
        return TensorMatcher(self._edges, to_pair, from_head, self._edges.nodes, limits), Searches(
            all_joined([job.queries for job in jobs]),
            (np.cumsum(programs) - programs).repeat(queries),
            np.append(0, np.cumsum(programs.repeat(queries))),
        )


class PooledMatcher(NamedTuple):
    """As `Matcher`, for matches between two nodes."""

    pool: Pool
    matches: Sequence[Match]

    def counts(self, queries: Queries, most: int) -> Ints:
        counts = np.empty((len(self.matches), len(queries.start)), np.int8 if most < 128 else np.int32)
        if counts.size:
            job = _Job(self.matches, queries, np.full(len(self.matches), most), np.ones(0))
            counts[:] = together(self.pool.count_all, job, Rank.MATCH_COUNTS)
        return counts

    def pairs(self, starts: Ints, shares: Floats) -> Ints:
        if not len(self.matches) * len(starts):
            return np.empty(0, np.int64)
        least = np.array([match.least for match in self.matches])
        return together(
            self.pool.list_all, _Job(self.matches, hiding_nothing(starts), least, shares), Rank.MATCH_PAIRS
        )
