"""The candidate literals of a relation's clauses, and the pairs that each holds for."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints, sorted_set
from kg_lnn._graph.adjacency import fans
from kg_lnn._graph.steps import inverse, relation_of, step_of
from kg_lnn._grounding.bodies import path_steps
from kg_lnn._grounding.clauses import GroundedClause, Matcher
from kg_lnn._grounding.comparisons import join_of
from kg_lnn._grounding.condition import Condition
from kg_lnn._grounding.cpu.matching import lottery
from kg_lnn._grounding.queries import pairs_in_view
from kg_lnn._grounding.trie import Path
from kg_lnn._learning import priors
from kg_lnn._learning.context import Context
from kg_lnn._learning.target import LEAST_SUPPORT, Target
from kg_lnn._rules.clauses import path_match, size_of
from kg_lnn._rules.tree import EQUALS, HEAD, TAIL, Compare, Literals, Match
from .bits import WORD, Bits, member_bits, packed
from .conditions import find_conditions
from .pairs import Pairs, arrange
from .value_tests import cost_of, find_cuts, find_joins, least_gain, threshold_seeds

_MOST_PATHS = (1, 40, 60, 12)  # of each length, from none
_LEAST_COUNTS = (1, 2, 3, 5, 8)
_SHARE_OF_QUERY_WORK = 0.08
_ABSENT_FOR_SEED = 500
_MOST_GIVEN = 300
_SEEDS_CUT = 4


@dataclass(frozen=True)
class Table:
    """A clause is one of the `seeds`, to which the search may add literals or their negations."""

    pairs: Pairs
    bits: Bits  # [literal, word]
    cost: Floats  # [literal]: in atoms
    usable: Bools  # [as it is or negated, literal]: whether it may be added
    literals: Callable[[int], Literals]  # built on demand, since few are chosen
    seeds: list[tuple[int, ...]]
    seed_bits: Bits  # [seed, word]
    tried: Floats  # [seed]: how many like it there were to choose from
    least_gain: Floats  # [literal]: what its split of a clause's pairs must gain, if it tests values

    @cached_property
    def seed_cost(self) -> Floats:
        cost = self.cost.tolist()
        return np.array([sum(cost[row] for row in seed) for seed in self.seeds], np.float64)


def mined_table(
    context: Context,
    target: Target,
    paths: Sequence[Path],
    tried: Callable[[list[Path]], Ints],
    random: np.random.Generator,
) -> Table:
    """Its literals are each path at each of some least counts, the conditions, and the other tests on values.

    `paths` begin with the best.
    """
    graph = target.graph
    paths, work = _affordable(target, paths)
    matcher = Matcher(graph, [path_match(path_steps(graph, path)) for path in paths])
    conditions = find_conditions(target)
    for seed in threshold_seeds(target, context.scales):
        conditions.seeds.append(seed)
        conditions.listed.extend(one for one in seed if one not in conditions.listed)
    joins, joins_tried = find_joins(target)
    join_keys = {
        join: Matcher(graph, [Match((join,))]).pairs(np.arange(len(graph.entities)))
        for join in joins
        if join_of(graph, join).size <= target.most_walks
    }
    seed_keys = [*(_seed_keys(target, seed) for seed in conditions.seeds), *join_keys.values()]
    pairs, counts = _sample(context, target, matcher, work, seed_keys, random)
    bits: Bits = np.vstack(
        [*(packed(counts >= least) for least in _LEAST_COUNTS), _condition_bits(pairs, conditions.listed)]
    )
    first_condition = len(paths) * len(_LEAST_COUNTS)

    def literals(row: int) -> Literals:
        if row >= first_condition:
            return (conditions.listed[row - first_condition].match(graph),)
        return (replace(matcher.matches[row % len(paths)], least=_LEAST_COUNTS[row // len(paths)]),)

    path_costs = [
        len(path)
        + priors.THIRD_STEP_ATOMS * (len(path) > 2)
        + priors.RECURSION_ATOMS * (target.relation in map(relation_of, path))
        for path in paths
    ]
    cost = [own + priors.COUNT_ATOMS * (least > 1) for least in _LEAST_COUNTS for own in path_costs]
    # A path that begins or ends with the relation's own step is never negated: hiding a fact would make that true.
    own_steps = {step_of(target.relation), *target.mirrors}
    is_deniable = {path: bool(path) and own_steps.isdisjoint((path[0], path[-1])) for path in paths}
    # Nor is the relation's reverse: were the fact missing, such a clause would give both directions.
    is_deniable[(inverse(step_of(target.relation)),)] = False
    usable = [(bool(path), is_deniable[path] and least == 1) for least in _LEAST_COUNTS for path in paths]
    for one in conditions.listed:
        is_own = one.step >= 0 and relation_of(one.step) == target.relation
        cost.append(
            (one.step >= 0 or one.kind >= 0)
            + priors.CONSTANT_ATOMS * (one.node >= 0)
            + (cost_of(one.test) if one.test else 0)
            + priors.RECURSION_ATOMS * is_own
        )
        usable.append((True, one.node < 0 and not is_own))

    row_of = {condition: first_condition + i for i, condition in enumerate(conditions.listed)}
    path_rows = np.flatnonzero(pairs.counts(bits[:first_condition], pairs.real)[0] >= LEAST_SUPPORT)
    seeds = [
        *((row,) for row in path_rows.tolist()),
        *(tuple(map(row_of.__getitem__, seed)) for seed in conditions.seeds),
    ]
    apart = packed(pairs.queries.start != pairs.queries.partner)
    seed_bits: Bits = bits[[seed[0] for seed in seeds]] & bits[[seed[-1] for seed in seeds]]
    seed_bits[[not (seed[0] < first_condition and not paths[seed[0] % len(paths)]) for seed in seeds]] &= (
        apart
    )
    seeds_tried = [
        *np.outer(_LEAST_COUNTS, tried(paths)).ravel()[path_rows],
        *[conditions.tried] * len(conditions.seeds),
    ]
    tried_values = len(graph.values.shared.sizes)
    least_gains = [least_gain(target, one.test, tried_values) if one.test else 0 for one in conditions.listed]
    table = Table(
        pairs,
        bits,
        np.array(cost),
        np.array(usable, np.bool_).reshape(-1, 2).T,
        literals,
        seeds,
        seed_bits,
        np.array(seeds_tried),
        np.append(np.zeros(first_condition), least_gains),
    )
    table = _with_tests(table, joins, join_keys, joins_tried)
    # The seeds that hold for most facts, and the most confident of those that hold for many.
    known, absent = pairs.counts(table.seed_bits, pairs.real)
    best = {
        i
        for worth in (known, known**2 / (known + absent + 1))
        for i in np.argsort(-worth, kind="stable")[:_SEEDS_CUT]
    }
    return _with_tests(table, find_cuts(pairs, context.scales, table.seed_bits[sorted(best)]), (), 1)


def _with_tests(table: Table, tests: list[Compare], seeds: Collection[Compare], tried: int) -> Table:
    """The table with these tests as further literals, of which some are also `seeds`."""
    if not tests:
        return table
    target, queries, first = table.pairs.target, table.pairs.queries, len(table.bits)
    matches = [Match((test,)) for test in tests]
    bits = packed(Matcher(target.graph, matches).counts(queries) > 0)
    seeded = [i for i, test in enumerate(tests) if test in seeds]
    return replace(
        table,
        bits=np.vstack([table.bits, bits]),
        cost=np.append(table.cost, list(map(cost_of, tests))),
        usable=np.hstack([table.usable, [[True] * len(tests), [test.operator == EQUALS for test in tests]]]),
        literals=lambda row: table.literals(row) if row < first else (matches[row - first],),
        seeds=[*table.seeds, *((first + i,) for i in seeded)],
        seed_bits=np.vstack([table.seed_bits, bits[seeded] & packed(queries.start != queries.partner)]),
        tried=np.append(table.tried, [tried] * len(seeded)),
        least_gain=np.append(table.least_gain, [least_gain(target, test, tried) for test in tests]),
    )


def given_table(
    context: Context, target: Target, clauses: Sequence[Literals], random: np.random.Generator
) -> Table:
    """Each of the most promising clauses is a seed, and nothing may be added to it."""
    graph, promise = target.graph, np.zeros(len(clauses))
    grounded = [GroundedClause(graph, literals) for literals in clauses]
    for i, clause in enumerate(grounded):
        if (support := np.count_nonzero(clause.holds(target.facts))) >= LEAST_SUPPORT:
            work = clause.work()
            promise[i] = support**2 / (1 + work) * (work <= target.most_walks)
    best = np.argsort(-promise, kind="stable")[: min(_MOST_GIVEN, np.count_nonzero(promise))].tolist()
    seed_keys = [grounded[i].pairs(np.arange(len(graph.entities))) for i in best]
    pairs, _ = _sample(context, target, Matcher(graph, []), np.zeros(0), seed_keys, random)
    bits = packed(
        np.array([grounded[i].holds(pairs.queries) for i in best], np.bool_).reshape(
            len(best), len(pairs.queries.start)
        )
    )
    return Table(
        pairs=pairs,
        bits=bits,
        cost=np.array([size_of(clauses[i]) for i in best]),
        usable=np.zeros((2, len(best)), np.bool_),
        literals=lambda row: clauses[best[row]],
        seeds=[(row,) for row in range(len(best))],
        seed_bits=bits,
        tried=np.full(len(best), len(clauses)),
        least_gain=np.zeros(len(best)),
    )


def _affordable(target: Target, paths: Sequence[Path]) -> tuple[list[Path], Floats]:
    """The first paths of each length, as far as a database could follow them too, and the walks of each."""
    paths = [path for path in paths if not target.is_mirror(path) and path != (step_of(target.relation),)]
    paths = [path for n, most in enumerate(_MOST_PATHS) for path in [p for p in paths if len(p) == n][:most]]
    work = Matcher(target.graph, [path_match(path_steps(target.graph, path)) for path in paths]).work()
    work[[not path for path in paths]] = len(target.graph.entities)
    target.too_costly.extend(paths[i] for i in np.flatnonzero(work > target.most_walks))
    kept = np.flatnonzero(work <= target.most_walks)
    return [paths[i] for i in kept], work[kept]


def _seed_keys(target: Target, seed: tuple[Condition, Condition]) -> Ints:
    heads, tails = (
        condition.members(target.graph).astype(np.int64)
        for condition in sorted(seed, key=lambda one: one.end)
    )
    return heads * len(target.graph.entities) + tails


def _sample(
    context: Context,
    target: Target,
    matcher: Matcher,
    work: Floats,
    seed_keys: list[Ints],
    random: np.random.Generator,
) -> tuple[Pairs, Ints]:
    """Draws about the same number of each path's and each seed's pairs. Returns them, and [path, pair]: its walks.

    A pair is drawn if its one `lottery` is below the share of anything that holds for it, so its chance is the largest
    of those shares. Paths are followed from only some of the starts if all would take too long.
    """
    nodes, room = len(target.graph.entities), max(_ABSENT_FOR_SEED, 2 * target.sampled)
    start_share = min(
        1.0, _SHARE_OF_QUERY_WORK * context.budget.query_work * target.sampled / max(1, work.sum())
    )
    path_shares, seed_shares = (
        2.0 ** np.minimum(0, np.ceil(np.log2(room / np.maximum(1, sizes))))
        for sizes in (work * start_share, list(map(len, seed_keys)))
    )
    drawn = [own[lottery(own) < share] for own, share in zip(seed_keys, seed_shares, strict=True)]
    starts = np.flatnonzero(random.random(nodes) < start_share)
    keys = sorted_set(np.concatenate([matcher.pairs(starts, path_shares), *drawn]))
    counts = [
        matcher.counts(one, _LEAST_COUNTS[-1])
        for one in (target.facts, pairs_in_view(*np.divmod(keys, nodes)))
    ]
    by_path, by_seed = np.zeros((2, len(keys)))
    for share in np.unique(path_shares):
        by_path[counts[1][path_shares == share].any(axis=0)] = share
    for i in np.argsort(seed_shares, kind="stable"):
        at = np.searchsorted(keys, seed_keys[i]).clip(max=len(keys) - 1)
        by_seed[at[keys[at] == seed_keys[i]]] = seed_shares[i]
    chance = by_seed + start_share * np.maximum(0, by_path - by_seed)
    pairs = arrange(target, keys, chance, context.false_pairs(target.name))
    return pairs, np.hstack(counts).take(pairs.position, axis=1)


def _condition_bits(pairs: Pairs, conditions: list[Condition]) -> Bits:
    """[condition, word]. A known fact is no evidence for a condition on its own relation."""
    target, bits = pairs.target, np.zeros((len(conditions), len(pairs.real)), np.int64)
    graph, known = target.graph, slice(pairs.known_words)
    for end, queries in ((HEAD, pairs.queries), (TAIL, pairs.queries.turned())):
        rows = [i for i, condition in enumerate(conditions) if condition.end == end]
        bits[rows] = member_bits(
            queries.start, [conditions[i].members(graph) for i in rows], len(graph.entities)
        )
        own, facts = step_of(target.relation, end == TAIL), queries.take(slice(WORD * pairs.known_words))
        for i in rows:
            step, node = conditions[i].step, conditions[i].node
            if step == own or (step == inverse(own) and target.self_loops):
                lost = (facts.start == facts.partner) | (step == own)
                others = facts.partner != node if node >= 0 else fans(graph.adjacency, facts.start, step) > 1
                bits[i, known] &= packed(others | ~lost)
    return bits
