"""What a relation's lack of reversed links and self-loops means: chance, a constraint, or that it is undirected."""

from functools import cached_property

import numpy as np

from kg_lnn._base.arrays import Floats, Ints, is_among, sorted_set, spans
from kg_lnn._graph.adjacency import groups_at
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.name_orders import stored_order
from kg_lnn._graph.steps import is_backward, relation_of
from kg_lnn._grounding.claims import TOLERANCE
from kg_lnn._grounding.cpu.conditions import conditions_at_start
from kg_lnn._grounding.queries import hiding, hiding_nothing
from kg_lnn._learning.conditions.scales import commonest, scales_of
from kg_lnn._rules.model import LEARNED, Evidence
from kg_lnn._rules.tree import ASYMMETRIC, IRREFLEXIVE, UNDIRECTED, Constraint
from .chance import is_obeyed

_FACTS_WALKED, _MOST_DEGREE, _STEPS_COUNTED, _FACTS_COMPARED = 100, 500, 3, 1000
_LEAST_OVERLAP = 0.1
# Hubs alone can make a thinner density, which would predict too many self-loops at the other nodes.
_LEAST_DENSITY = 0.15
_STANDARD_ERRORS, _AS_MANY = 4, 1.4


class Direction:
    """The evidence of one relation, which must have facts."""

    def __init__(self, graph: IndexedGraph, relation: int) -> None:
        self._graph, self._relation = graph, relation
        heads, tails = graph.pairs(relation).T.astype(np.int64)
        apart, nodes = heads != tails, len(graph.entities)
        self._loops, self._heads, self._tails = int(np.sum(~apart)), heads[apart], tails[apart]
        self._nodes = sorted_set(np.append(heads, tails))
        self._leaving, self._entering = (
            np.bincount(np.searchsorted(self._nodes, np.sort(end)), minlength=len(self._nodes))
            for end in (self._heads, self._tails)
        )
        self.reversed_pairs = int(
            is_among(np.sort(self._tails * nodes + self._heads), self._heads * nodes + self._tails).sum() // 2
        )
        self.pairs = len(self._heads) - self.reversed_pairs

    def constraints(self, *, may_be_undirected: bool) -> dict[Constraint, Evidence]:
        tried, found = len(self._graph.relations), {}
        for kind, cases, violations in (
            (IRREFLEXIVE, len(self._nodes), self._loops),
            (ASYMMETRIC, self.pairs, self.reversed_pairs),
        ):
            if self.pairs and violations <= TOLERANCE * cases:
                expected = self._by_chance[kind]
                if is_obeyed(cases, violations, expected, tried):
                    is_undirected = kind == ASYMMETRIC and may_be_undirected and self._is_arbitrary()
                    name = self._graph.relations[self._relation]
                    found[Constraint(UNDIRECTED if is_undirected else kind, (name,))] = Evidence(
                        LEARNED, cases, violations, round(expected, 1)
                    )
        return found

    @cached_property
    def _by_chance(self) -> dict[str, float]:
        """Chance shuffles the facts with each node keeping its number, or among the nodes that share a neighbour."""
        loops = float(self._leaving @ self._entering / len(self._heads))
        expected = {IRREFLEXIVE: min(loops, len(self._nodes)), ASYMMETRIC: min(loops**2, self.pairs) / 2}
        overlap = np.count_nonzero(self._leaving * self._entering) / len(self._nodes)
        if overlap < _LEAST_OVERLAP and self._ends_differ:
            return expected
        for step, facts in self._shared_steps():
            nodes, neighbours = self._graph.pairs(relation_of(step)).T[:: -1 if is_backward(step) else 1]
            own = is_among(nodes, self._nodes)
            sizes = np.unique(neighbours[own], return_counts=True)[1]
            density = min(1.0, facts / float(sizes @ (sizes - 1)))
            if density >= _LEAST_DENSITY:
                expected[IRREFLEXIVE] = max(expected[IRREFLEXIVE], density * len(sorted_set(nodes[own])))
            expected[ASYMMETRIC] = max(expected[ASYMMETRIC], density * facts / 2)
        return expected

    def _shared_steps(self) -> list[tuple[int, float]]:
        """The steps by which most facts' ends have a common neighbour, and about how many facts that is."""
        adjacency, nodes = self._graph.adjacency, len(self._graph.entities)
        ends = self._sample(_FACTS_WALKED)
        weight, steps = len(self._heads) / ends.shape[1], len(adjacency.directory)
        keys = []
        for own in ends[:, adjacency.degree[ends].max(axis=0) <= _MOST_DEGREE]:
            fact, step, low, high = groups_at(adjacency, own)
            group, edge = spans(low, high)
            keys.append((fact * steps + step)[group] * nodes + adjacency.targets[edge])
        counts = np.bincount(
            sorted_set(np.intersect1d(keys[0], keys[1], assume_unique=True) // nodes) % steps
        )
        best = np.argsort(-counts, kind="stable")[:_STEPS_COUNTED].tolist()
        return [(step, float(weight * counts[step])) for step in best if counts[step] > 1]

    def _is_arbitrary(self) -> bool:
        """Whether the direction is as a coin or the order of the names would give it, and nothing else tells it.

        Two links at a node both leave it, both enter it, or pass through it. A coin makes as many pass through as the
        other two kinds together, and an arbitrary order makes as many of each kind. A hierarchy does neither.
        """
        both_leave, both_enter = (float(fans @ (fans - 1)) / 2 for fans in (self._leaving, self._entering))
        through = float(self._leaving @ self._entering)
        by_coin, by_order = (np.array([both_leave, both_enter, through / share]) + 10 for share in (2, 1))
        is_even = by_coin.max() <= _AS_MANY * by_coin.min() or (
            by_order.max() <= _AS_MANY**2 * by_order.min() and self._follows_names()
        )
        return bool(is_even and not self._ends_differ and not self._is_told())

    def _follows_names(self) -> bool:
        """Whether the head's name comes first. The reverse is how a newer thing points to an older one."""
        return stored_order(self._graph.entities, self._graph.pairs(self._relation)) is not None

    @cached_property
    def _ends_differ(self) -> bool:
        """Whether some class or other relation is far more common at one end."""
        table = self._graph.conditions
        if len(self._heads) <= _STANDARD_ERRORS**2:
            return False  # So few cannot be lopsided.
        heads, tails = (
            conditions_at_start(table, hiding_nothing(end)).sign() for end in self._sample(_FACTS_COMPARED)
        )
        both = heads.multiply(tails).sum(axis=0)
        return self._is_lopsided(
            heads.sum(axis=0) - both, tails.sum(axis=0) - both, self._other_steps(table.degree)
        )

    def _is_told(self) -> bool:
        """Whether another relation on the same pairs, or the order of some value, tells the direction."""
        graph, (heads, tails) = self._graph, self._sample(_FACTS_COMPARED)
        steps = range(len(graph.adjacency.directory))
        along, against = (
            (hiding(graph.adjacency, *ends, steps).hidden >= 0).sum(axis=0)
            for ends in ((heads, tails), (tails, heads))
        )
        gaps = np.array(
            [
                one.at(heads, greatest=True) - one.at(tails, greatest=True)
                for one in commonest(scales_of(graph), heads)
            ]
        ).reshape(-1, len(heads))
        return self._is_lopsided(along, against, self._other_steps(len(steps))) or self._is_lopsided(
            (gaps > 0).sum(axis=1), (gaps < 0).sum(axis=1), np.arange(len(gaps))
        )

    def _other_steps(self, count: int) -> Ints:
        return np.flatnonzero(relation_of(np.arange(count)) != self._relation)

    @staticmethod
    def _is_lopsided(these: Floats, those: Floats, among: Ints) -> bool:
        return bool(np.any((np.abs(these - those) > _STANDARD_ERRORS * np.sqrt(these + those))[among]))

    def _sample(self, most: int) -> Ints:
        """[head or tail, fact]"""
        return np.array([self._heads, self._tails])[:, :: 1 + len(self._heads) // most]
