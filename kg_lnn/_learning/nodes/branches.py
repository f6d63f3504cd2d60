"""Finds the branches that best tell known examples from absent ones. A *branch* is a shape with tests on its nodes."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Bools, Floats, Ints, first_of_runs
from kg_lnn._graph.value_table import ValueTable
from kg_lnn._grounding.condition import Condition
from kg_lnn._learning import priors
from kg_lnn._learning.conditions.likelihood import signed_gains
from kg_lnn._learning.conditions.scales import Cut, Scale, best_cut, commonest
from kg_lnn._learning.context import Context
from kg_lnn._learning.theories.bits import WORD, Bits, Sample, packed, unpacked
from kg_lnn._rules.clauses import Part, canonical, with_variables
from kg_lnn._rules.tree import EQUALS, Compare, Head, Match, ValueHead
from .shapes import VARIABLES, Shape, ShapeFinder

_MOST_TESTS, _MOST_PAIR_TESTS = 4, 8
# A shape's candidate tests fit in one word for each of its rows.
_CANDIDATES = WORD - 1
_BEAM_IN_ALL, _NARROWEST_BEAM, _WIDEST_BEAM = 400, 6, 60
_LEAST_COUNTS = (2, 3, 4, 5, 8)


class Branch(NamedTuple):
    bits: Bits  # [word]: the examples that it holds for
    cost: float
    match: Callable[[], Match]  # built on demand, since few are chosen


class _Test(NamedTuple):
    what: Condition | Compare
    variables: tuple[int, ...]
    cost: float
    rows: Bools  # [row of the shape]


def mine_branches(context: Context, head: Head, examples: Sample) -> list[Branch]:
    """Of those that hold for the same examples, only the cheapest is kept."""
    labels, cheapest = examples.labels, dict[bytes, Branch]()
    shapes = ShapeFinder(context, head, examples.position, labels[0] > 0).shapes()
    beam = int(np.clip(_BEAM_IN_ALL // len(shapes), _NARROWEST_BEAM, _WIDEST_BEAM))
    for shape in shapes:
        context.check_stop()
        for branch in _Miner(context, head, labels, shape).branches(beam * (1 + (len(shape.links) == 1))):
            if branch.cost < cheapest.setdefault(branch.bits.tobytes(), branch).cost:
                cheapest[branch.bits.tobytes()] = branch
    return list(cheapest.values())


class _Miner:
    def __init__(self, context: Context, head: Head, labels: Floats, shape: Shape) -> None:
        self._context, self._head, self._labels, self._shape = context, head, labels, shape
        self._totals, self._first = labels.sum(axis=1), np.flatnonzero(first_of_runs(shape.example))
        variables = range(bool(shape.links), len(shape.nodes))
        pairs = self._best(self._pair_tests(), _MOST_PAIR_TESTS)
        room = (_CANDIDATES - len(pairs)) // len(variables) if shape.links else 4 * _CANDIDATES
        self._tests = [
            *pairs,
            *(test for v in variables for test in self._best(self._node_tests(v, room), room)),
        ]

    def branches(self, beam: int) -> Iterator[Branch]:
        """A beam search over sets of tests. At X each test is a branch by itself."""
        shape, tests = self._shape, self._tests
        if not shape.links:
            yield from (self._branch((i,), test.rows) for i, test in enumerate(tests))
            return
        passed = np.zeros(len(shape.example), np.int64)
        for i, test in enumerate(tests):
            passed |= test.rows.astype(np.int64) << i
        costs, parents = np.array([test.cost for test in tests]), [0]
        yield from self._variants((), np.ones(len(passed), np.bool_))
        for _ in range(_MOST_TESTS if tests else 0):
            worth: dict[int, float] = {}
            for parent in parents:
                gains, changes = self._children(passed, parent)
                gains -= costs + costs[self._members(parent)].sum()
                worth |= {parent | 1 << i: gains[i] for i in np.flatnonzero(changes).tolist()}
            best = sorted(worth, key=lambda mask: -worth[mask])[: 2 * beam]
            for mask in best:
                yield from self._variants(tuple(self._members(mask)), passed & mask == mask)
            parents = best[:beam]

    def _members(self, mask: int) -> list[int]:
        return [i for i in range(len(self._tests)) if mask >> i & 1]

    def _children(self, passed: Ints, parent: int) -> tuple[Floats, Bools]:
        """[test]: the gain of the parent with that test, and whether it then holds for fewer rows, but some."""
        rows, count = np.flatnonzero(passed & parent == parent), len(self._tests)
        example = self._shape.example[rows]
        first = np.flatnonzero(first_of_runs(example))
        held = unpacked(np.bitwise_or.reduceat(passed[rows], first)[:, None])[:, :count]
        always = unpacked(np.bitwise_and.reduce(passed[rows], keepdims=True))[:count]
        known, absent = self._labels[:, example[first]] @ held
        return self._gains(known, absent), ~always & (held.sum(axis=0) > 1)

    def _gains(self, known: Floats, absent: Floats) -> Floats:
        """A branch that speaks against the known is of use too, negated, but further tests only weaken it."""
        gains = signed_gains(known, absent, *self._totals)
        return np.asarray(np.maximum(gains, -gains / 2))

    def _variants(self, members: tuple[int, ...], rows: Bools) -> Iterator[Branch]:
        """The branch, if each leaf is tested, and for one link also how often it holds."""
        shape, tests = self._shape, [self._tests[i] for i in members]
        if set(shape.leaves) <= {v for test in tests for v in test.variables}:
            yield self._branch(members, rows)
        # A count would also count the edges that a test such as `s(A,_)` may take.
        has_wildcard = any(isinstance(t.what, Condition) and t.what.step >= 0 > t.what.node for t in tests)
        if (
            len(shape.links) == 1
            and len(members) < 2
            and not has_wildcard
            and (members or isinstance(shape.links[0].by, int))
        ):
            yield from (self._branch(members, rows, least) for least in _LEAST_COUNTS)

    def _branch(self, members: tuple[int, ...], rows: Bools, least: int = 1) -> Branch:
        graph, links, tests = self._context.graph, self._shape.links, [self._tests[i].what for i in members]

        def match() -> Match:
            parts: list[Part] = [link.part(graph) for link in links]
            for i, test in enumerate(tests, 1):
                parts += [test] if isinstance(test, Compare) else test.match(graph, f"_{i}").parts
            return canonical(
                parts
                if tests or len(links) > 1
                else with_variables(Match(tuple(parts)), lambda _: "_1").parts,
                least,
            )

        counts = np.bincount(self._shape.example[rows], minlength=self._labels.shape[1])
        cost = self._shape.cost + sum(self._tests[i].cost for i in members) + priors.COUNT_NATS * (least > 1)
        return Branch(packed(counts >= least), cost, match)

    def _best(self, tests: Iterable[_Test], most: int) -> list[_Test]:
        def worth(test: _Test) -> float:
            held = np.logical_or.reduceat(test.rows, self._first)
            return float(self._gains(*self._labels[:, self._shape.example[self._first]] @ held)) - test.cost

        is_root = not self._shape.links
        return sorted((one for one in tests if is_root or not one.rows.all()), key=worth, reverse=True)[:most]

    def _node_tests(self, variable: int, most: int) -> Iterator[_Test]:
        conditions, shape, name = self._context.node_conditions, self._shape, VARIABLES[variable]
        nodes, node = np.unique(shape.nodes[variable], return_inverse=True)
        reach = sparse.csr_array(
            (np.ones(len(node), np.float32), (shape.example, node)), shape=(self._labels.shape[1], len(nodes))
        )
        met = conditions.matrix[nodes]
        held = reach @ met
        held.data[:] = 1
        columns = np.flatnonzero(np.bincount(held.indices, minlength=held.shape[1]) > 1)
        is_own = conditions.of_target(self._head)[columns]
        columns, is_own = (columns, is_own) if variable else (columns[~is_own], is_own[~is_own])
        family = np.searchsorted([conditions.first_constant, conditions.first_value], columns, "right")
        costs = (
            np.log(np.bincount(family)[family])
            + priors.TEST_NATS
            + priors.CONSTANT_NATS * (family == 1)
            + priors.RECURSION_NATS * is_own
        )
        # Of tests that say the same, a type reads best.
        costs += 0.1 * (columns < conditions.first_type)
        best = np.argsort(costs - self._gains(*(self._labels @ held)[:, columns]), kind="stable")[: 2 * most]
        for column, cost, own in zip(
            columns[best].tolist(), costs[best], met[:, columns[best]].toarray().T > 0, strict=True
        ):
            yield _Test(conditions.condition(column, name), (variable,), cost, own[node])
        scales = self._scales(variable)
        for scale, upwards in itertools.product(scales, (True, False)):
            keys = scale.at(shape.nodes[variable], greatest=upwards)
            for cut in self._cuts(keys, upwards):
                cost = np.log(2 * len(scales) * min(len(nodes), 100)) + priors.CUT_NATS
                yield _Test(
                    scale.threshold(self._context.graph, name, cut),
                    (variable,),
                    cost,
                    keys >= cut.inside if upwards else keys <= cut.inside,
                )

    def _cuts(self, keys: Floats, upwards: bool) -> Iterator[Cut]:
        """The best by itself, and the quartiles, which may be better beside other tests."""
        extremes = np.full(self._labels.shape[1], np.nan)
        extremes[self._shape.example[self._first]] = (np.fmax if upwards else np.fmin).reduceat(
            keys, self._first
        )
        yield from filter(None, [best_cut(extremes, *self._labels, upwards=upwards)])
        distinct = np.unique(keys[~np.isnan(keys)])[:: 1 if upwards else -1]
        for i in sorted({len(distinct) * quarter // 4 for quarter in (1, 2, 3)} - {0}):
            yield Cut(0.0, float(distinct[i]), float(distinct[i - 1]))

    def _pair_tests(self) -> Iterator[_Test]:
        """Equal values, and orders, of one property at two variables."""
        table, nodes = self._context.graph.values, self._shape.nodes
        shared = [table.properties[i] for i in np.unique(table.shared.properties)]
        for a, b in itertools.combinations(range(len(nodes)), 2):
            variables, cost = (
                (VARIABLES[a], VARIABLES[b]),
                np.log(1 + len(nodes) * len(table.properties)) + priors.TEST_NATS,
            )
            for name in shared:
                if a or ValueHead(name) != self._head:
                    first = first_values(table, name, nodes[a])
                    if first.max() >= 0:
                        rows = (first == first_values(table, name, nodes[b])) & (first >= 0)
                        yield _Test(Compare((name, name), variables, EQUALS), (a, b), cost, rows)
            for scale, upwards in itertools.product(self._scales(a), (True, False)):
                differences = scale.at(nodes[a], greatest=upwards) - scale.at(nodes[b], greatest=not upwards)
                test = Compare((scale.name, scale.name), variables, ">" if upwards else "<")
                yield _Test(test, (a, b), cost + 1, differences > 0 if upwards else differences < 0)

    def _scales(self, variable: int) -> list[Scale]:
        scales = [one for one in self._context.scales if variable or ValueHead(one.name) != self._head]
        return commonest(scales, self._shape.nodes[variable])


def first_values(table: ValueTable, name: str, nodes: Ints) -> Ints:
    """[node]: the id of its least value, or -1. The search looks at no other, and its results are counted again."""
    holders, ids = table.of(name).T
    place = np.searchsorted(holders, nodes).clip(max=len(holders) - 1)
    return np.where(holders[place] == nodes, ids[place], -1)
