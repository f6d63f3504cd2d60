"""The shapes that a branch of a clause can have, each with all its groundings from the examples.

A shape is a chain of up to three links from X, a fork after the first link, or a chain that leads back to X.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Ints, first_of_runs, spans
from kg_lnn._graph.adjacency import step_sources
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import inverse
from kg_lnn._grounding.comparisons import join_of
from kg_lnn._grounding.condition import step_atom
from kg_lnn._grounding.queries import hiding
from kg_lnn._learning.context import Context
from kg_lnn._rules.clauses import ENDS
from kg_lnn._rules.tree import EQUALS, HEAD, Atom, Compare, Head, ValueHead

VARIABLES = (HEAD, "A", "B", "C")
_MOST_ROWS, _MOST_ROWS_IN_ALL = 400_000, 3_000_000
_MOST_CHAINS, _MOST_FORKS, _MOST_CYCLES = (24, 24, 12), 6, 12  # of chains, by length
_LEAST_SUPPORT, _LEAST_SHARE = 3, 0.02


class Link(NamedTuple):
    """Between two variables, by number: a step, or a property that has the same value at both."""

    start: int
    by: int | str
    end: int

    def part(self, graph: IndexedGraph) -> Atom | Compare:
        start, end = VARIABLES[self.start], VARIABLES[self.end]
        if isinstance(self.by, str):
            return Compare((self.by, self.by), (start, end), EQUALS)
        return step_atom(graph, start, self.by, end)


class Shape(NamedTuple):
    links: tuple[Link, ...]
    cost: float  # in nats: what it takes to say which links
    example: Ints  # [row]: sorted
    nodes: Ints  # [variable, row]: all different within a row

    @property
    def leaves(self) -> list[int]:
        """The variables that only one link mentions. They need a test to say anything."""
        uses = Counter(v for link in self.links for v in (link.start, link.end))
        return [v for v, count in uses.items() if v and count == 1]

    @property
    def is_chain(self) -> bool:
        return all(link.end == link.start + 1 for link in self.links)


class ShapeFinder:
    def __init__(self, context: Context, head: Head, nodes: Ints, is_known: Bools) -> None:
        """`nodes` and `is_known` are [example], and a node of -1 is padding."""
        self._graph, self._conditions, self._is_known = context.graph, context.node_conditions, is_known
        self._longest, self._rows_left = context.job.settings.max_length, _MOST_ROWS_IN_ALL
        self._least = max(_LEAST_SUPPORT, _LEAST_SHARE * np.count_nonzero(is_known))
        table = context.graph.values
        joining = (table.properties[i] for i in np.unique(table.shared.properties))
        self._joining = [name for name in joining if ValueHead(name) != head]
        real = np.flatnonzero(nodes >= 0)
        self._root = Shape((), 0.0, real, nodes[None, real])

    def shapes(self) -> list[Shape]:
        """The root first, and then those that enough known examples have, the shorter first."""
        levels = [[self._root]]
        for length, most in enumerate(_MOST_CHAINS[: self._longest]):
            levels.append(
                self._grown(
                    [one for one in levels[-1] if not one.links or isinstance(one.links[0].by, int)],
                    length,
                    most,
                )
            )
        chains = [one for level in levels for one in level]
        forks = self._grown(levels[2], 1, _MOST_FORKS) if self._longest > 2 else []
        return [*chains, *self._closed([one for one in chains if 0 < len(one.links) < self._longest]), *forks]

    def _grown(self, parents: list[Shape], start: int, most: int) -> list[Shape]:
        """With one more link from the variable `start`. Those with many examples for few rows go first."""
        offers = [(parent, *offer) for parent in parents for offer in self._offers(parent, start)]
        grown: list[Shape] = []
        for parent, by, cost, _ in sorted(offers, key=lambda offer: -offer[-1])[: 3 * most]:
            first, last, targets = self._ranges(parent.nodes[start], by)
            if len(grown) == most or (last - first).sum() > min(_MOST_ROWS, self._rows_left):
                continue
            row, edge = spans(first, last)
            apart = (parent.nodes[:, row] != targets[edge]).all(axis=0)
            row, edge = row[apart], edge[apart]
            if self._support(parent.example[row]) >= self._least:
                link, nodes = (
                    Link(start, by, len(parent.nodes)),
                    np.vstack([parent.nodes[:, row], targets[edge]]),
                )
                grown.append(Shape((*parent.links, link), parent.cost + cost, parent.example[row], nodes))
                self._rows_left -= len(row)
        return grown

    def _offers(self, parent: Shape, start: int) -> list[tuple[int | str, float, float]]:
        """Each way on from a variable, with its cost and its promise."""
        known = self._is_known[parent.example]
        nodes, example = parent.nodes[start, known], parent.example[known]
        held = self._conditions.matrix[np.unique(nodes)][:, : self._conditions.first_type].sum(axis=0)
        ways: list[int | str] = np.argsort(-held, kind="stable")[: min(40, np.count_nonzero(held))].tolist()
        last_link = parent.links[-1] if parent.links else None
        # A fork is the same with its two ends swapped.
        if last_link and last_link.start == start:
            ways = [by for by in ways if int(by) >= int(last_link.by)]
        ways += [] if last_link else self._joining
        offers = []
        for by in ways:
            first, last, _ = self._ranges(nodes, by)
            turns_back = isinstance(by, str) or any(
                link.end == start and link.by == inverse(by) for link in parent.links
            )
            if (support := self._support(example[last - first > turns_back])) >= self._least:
                offers.append(
                    (by, 1 + np.log(len(ways)), support / np.log(np.e + (last - first).sum() / support))
                )
        return offers

    def _closed(self, chains: list[Shape]) -> list[Shape]:
        """With a step from X to the last variable."""
        steps, cycles = (
            sorted({int(one.links[0].by) for one in chains if isinstance(one.links[0].by, int)}),
            [],
        )
        for chain in chains:
            joined = hiding(self._graph.adjacency, chain.nodes[0], chain.nodes[-1], steps).hidden >= 0
            for step, rows in zip(steps, joined.T, strict=True):
                is_new = len(chain.links) > 1 or step != chain.links[0].by
                if is_new and (support := self._support(chain.example[rows])) >= self._least:
                    links, cost = (
                        (*chain.links, Link(0, step, len(chain.links))),
                        chain.cost + 1 + np.log(len(steps)),
                    )
                    cycles.append(
                        (support / len(links), Shape(links, cost, chain.example[rows], chain.nodes[:, rows]))
                    )
        return [shape for _, shape in sorted(cycles, key=lambda one: -one[0])[:_MOST_CYCLES]]

    def _ranges(self, nodes: Ints, by: int | str) -> tuple[Ints, Ints, Ints]:
        """[node]: the first and the end of the places in the third array that a link reaches."""
        if isinstance(by, str):
            join = join_of(self._graph, Compare((by, by), ENDS, EQUALS))
            sources, first, last, targets = *join.ranges.T[:3], join.holders
        else:
            adjacency = self._graph.adjacency
            bounds = adjacency.group_start[adjacency.step_start[by] : adjacency.step_start[by + 1] + 1]
            sources, first, last, targets = (
                step_sources(adjacency, by),
                bounds[:-1],
                bounds[1:],
                adjacency.targets,
            )
        place = np.searchsorted(sources, nodes).clip(max=len(sources) - 1)
        return first[place], np.where(sources[place] == nodes, last[place], first[place]), targets

    def _support(self, example: Ints) -> int:
        return int(np.count_nonzero(self._is_known[example[first_of_runs(example)]]))
