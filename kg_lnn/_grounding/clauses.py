"""Where a clause holds in one graph, and the facts that make it hold."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints, sorted_set
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import TYPE_RELATION, Triple
from kg_lnn._graph.steps import step_of
from kg_lnn._rules.clauses import (
    ENDS,
    atoms_of,
    comparisons_of,
    ends_of,
    generator_of,
    head_constants,
    is_loop,
    kind_of,
    match_of,
)
from kg_lnn._rules.tree import HEAD, TAIL, ClauseLiteral, Literals, Match, Not, ValueHead
from .comparisons import value_fact, witness_rows
from .cpu.matching import count_pairs, estimate_work, find_witnesses, list_pairs, new_scratch
from .programs import Programs, compile_matches, node_id, slots_of
from .queries import Queries, hiding, hiding_nothing, pairs_in_view

_KEYS_AT_ONCE = 200_000


def width_for(graph: IndexedGraph, literals: Literals) -> int:
    """How many ids Y can have. A pair's key is head × this + tail."""
    return graph.width if kind_of(literals) is ValueHead else len(graph.entities)


class Matcher:
    """Some matches, compiled for one graph. `counts` and `pairs` run on the graph's device, unless they test values."""

    def __init__(self, graph: IndexedGraph, matches: Sequence[Match]) -> None:
        self._graph, self.matches = graph, matches
        self._width = width_for(graph, tuple(matches))
        self._least = np.array([match.least for match in matches], np.int64)
        # The CPU joins values through an index, where a device would try all pairs.
        self._on_device = (
            graph.device != "cpu"
            and not any(map(comparisons_of, matches))
            and self._width == len(graph.entities)
        )

    @cached_property
    def _to_pair(self) -> Programs:
        return compile_matches(self._graph, self.matches, ENDS)

    @cached_property
    def _from_head(self) -> Programs:
        return compile_matches(self._graph, self.matches, [HEAD])

    def _limits(self, most: int | None) -> Ints:
        return self._least if most is None else np.full_like(self._least, most)

    def counts(self, queries: Queries, most: int | None = None) -> Ints:
        """[match, query]: the groundings for the query's pair, counted up to `most` or else the match's `least`."""
        counts = np.empty(
            (len(self.matches), len(queries.start)),
            np.int8 if (most or self._least.max(initial=0)) < 128 else np.int32,
        )
        if not counts.size:
            return counts
        if self._on_device:
            from .tensor import edges, matching

            for row, match, limit in zip(counts, self.matches, self._limits(most).tolist(), strict=True):
                found = matching.count_groundings(self._graph, edges.edges_of(self._graph), match, queries)
                row[:] = found.clamp(max=limit).cpu().numpy()
            return counts
        limits, scratch = self._limits(most), new_scratch(self._width, self._to_pair)
        count_pairs(self._graph.adjacency, self._to_pair, self._from_head, queries, limits, scratch, counts)
        return counts

    def pairs(self, starts: Ints, shares: Floats | None = None) -> Ints:
        """The pairs from these starts that each match holds for, as head × nodes + tail. Each must mention X and Y.

        With `shares`, [match], only about that share of its pairs is listed: those whose `lottery` is below it.
        """
        wanted = self._least, np.ones(len(self.matches)) if shares is None else shares
        if self._on_device and self.matches:
            from .tensor import edges, matching

            listing = partial(matching.list_pairs, self._graph, edges.edges_of(self._graph))
            return np.concatenate(
                [listing(one, starts, share) for one, share in zip(self.matches, wanted[1], strict=True)]
            )
        queries, scratch = hiding_nothing(starts), new_scratch(self._width, self._from_head)
        parts, done = [np.empty(0, np.int64)], 0
        while done < len(self.matches) * len(starts):
            keys = np.empty(_KEYS_AT_ONCE + self._width, np.int64)
            done, size = list_pairs(
                self._graph.adjacency, self._from_head, queries, *wanted, done, scratch, keys
            )
            parts.append(keys[:size])
        return np.concatenate(parts)

    def work(self) -> Floats:
        """[match]: a bound on the edges that `pairs` follows from all starts."""
        work, below = (
            np.zeros(len(self.matches)),
            np.zeros((self._from_head.slots, self._width)),
        )
        estimate_work(self._graph.adjacency, self._from_head, below, work)
        return work

    def witnesses(self, queries: Queries, most: int) -> list[list[tuple[Triple, ...]]]:
        """For each query, the facts of up to `most` groundings of the first match."""
        graph, programs, names, slot = (
            self._graph,
            self._to_pair,
            self._graph.entities,
            slots_of(self.matches[0]),
        )
        found = np.full((len(queries.start), most, programs.slots), -1, np.int64)
        find_witnesses(
            self._graph.adjacency, programs, queries, new_scratch(self._width, programs, most), found
        )
        atoms = [(atom.predicate, [slot[v] for v in atom.variables]) for atom in atoms_of(self.matches[0])]

        def facts(nodes: list[int]) -> tuple[Triple, ...]:
            return tuple(
                (names[nodes[at[0]]], name, names[nodes[at[1]]])
                if at[1:]
                else (names[nodes[at[0]]], TYPE_RELATION, name)
                for name, at in atoms
            )

        query, witness = np.nonzero(found.max(axis=2) >= 0)
        groundings, listed = found[query, witness], [list[tuple[Triple, ...]]() for _ in found]
        tested = (
            witness_rows(graph, test, [groundings[:, slot[v]] for v in test.variables])
            for test in comparisons_of(self.matches[0])
        )
        rows = np.hstack([np.empty((len(query), 0), np.int64), *tested])
        for i, nodes, own in zip(query.tolist(), groundings.tolist(), rows.tolist(), strict=True):
            listed[i].append((*facts(nodes), *(value_fact(graph, row) for row in own)))
        return listed


class GroundedClause:
    def __init__(self, graph: IndexedGraph, literals: Literals) -> None:
        self._graph, self._literals = graph, literals
        # A negation speaks of the stored facts, so that a later pass cannot undo an earlier one's reason.
        self._matchers = {
            one: Matcher((isinstance(one, Not) and graph.stored) or graph, [match_of(one)])
            for one in literals
        }
        self._generator, self._is_loop = generator_of(literals), is_loop(literals)
        self._fixed = {end: node_id(graph, one.node) for end, one in head_constants(literals).items()}

    def holds(self, queries: Queries, without: Match | None = None) -> Bools:
        """[query]: whether the clause holds for the query's pair. The literal `without` is known to."""
        alive = np.flatnonzero((queries.start == queries.partner) == self._is_loop)
        # Conditions on one end are cheap, so they go first.
        for literal in sorted(self._literals, key=lambda one: len(ends_of(match_of(one)))):
            if literal != without and len(alive):
                alive = alive[self._is_true(literal, queries.take(alive))]
        holds = np.zeros(len(queries.start), np.bool_)
        holds[alive] = True
        return holds

    def pairs(self, starts: Ints) -> Ints:
        """The pairs from these starts that it holds for with no edge hidden, as head × nodes + tail."""
        nodes = width_for(self._graph, self._literals)
        if HEAD in self._fixed:
            starts = starts[starts == self._fixed[HEAD]]
        if self._generator:
            keys = self._matchers[self._generator].pairs(starts)
        elif self._is_loop:
            keys = starts.astype(np.int64) * (nodes + 1)
        else:
            tails = np.array([self._fixed[TAIL]]) if TAIL in self._fixed else np.arange(nodes)
            keys = (starts.astype(np.int64)[:, None] * nodes + tails[tails >= 0]).ravel()
        return keys[self.holds(pairs_in_view(*np.divmod(keys, nodes)), self._generator)]

    def work(self) -> float:
        """A bound on the edges that `pairs` follows from all starts, apart from the tests of each pair."""
        walked = (self._matchers[one] for one in self._literals if HEAD in ends_of(match_of(one)))
        return float(sum(matcher.work()[0] for matcher in walked))

    def groundings(self, queries: Queries, most: int) -> Ints:
        """[query]: in how many ways, up to `most`, the literal that leads from X to Y holds."""
        if self._generator is None:
            return np.ones(len(queries.start), np.int64)
        return np.asarray(self._matchers[self._generator].counts(queries, most)[0])

    def witnesses(self, queries: Queries, most: int) -> list[list[tuple[Triple, ...]]]:
        """For each query that the clause holds for, up to `most` sets of facts that make it hold.

        A set has a grounding of each positive literal. They differ in that of the literal that leads from X to Y.
        """
        found: list[list[tuple[Triple, ...]]] = [[()] for _ in queries.start]
        for literal in self._literals:
            if not isinstance(literal, Not):
                own = self._matchers[literal].witnesses(queries, most if literal == self._generator else 1)
                found = [[a + b for a in before for b in new] for before, new in zip(found, own, strict=True)]
        return found

    def premises(self, queries: Queries) -> list[list[Triple]]:
        """For each query that the clause holds for, the facts of as many groundings as each positive literal needs."""
        held = (one for one in self._literals if isinstance(one, Match))
        by_literal = zip(*(self._matchers[one].witnesses(queries, one.least) for one in held), strict=True)
        return [[fact for groundings in own for facts in groundings for fact in facts] for own in by_literal]

    def _is_true(self, literal: ClauseLiteral, queries: Queries) -> Bools:
        is_true: Bools = (
            self._matchers[literal].counts(queries)[0] >= match_of(literal).least
        ) != isinstance(literal, Not)
        return is_true


def covered_pairs(clauses: Sequence[GroundedClause], starts: Ints, width: int) -> tuple[Ints, Ints, Bools]:
    """The sorted heads and tails that some clause joins, and [clause, pair]: which do. `width` is as `width_for`."""
    by_clause = [clause.pairs(starts) for clause in clauses]
    keys = sorted_set(np.concatenate([np.empty(0, np.int64), *by_clause]))
    holding = np.zeros((len(clauses), len(keys)), np.bool_)
    for row, own in zip(holding, by_clause, strict=True):
        row[np.searchsorted(keys, own)] = True
    return *np.divmod(keys, width), holding


def absent_pairs(
    graph: IndexedGraph, relation: int, clauses: Sequence[GroundedClause], starts: Ints
) -> tuple[Ints, Ints, Bools]:
    """Those of the `covered_pairs` that the relation does not join."""
    heads, tails, holding = covered_pairs(clauses, starts, len(graph.entities))
    absent = hiding(graph.adjacency, heads, tails, [step_of(relation)]).hidden[:, 0] < 0
    return heads[absent], tails[absent], holding[:, absent]
