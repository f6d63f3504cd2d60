"""Counts what each body does on its own, and puts the bodies in an order worth reading."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._graph.adjacency import step_fans, step_sources
from kg_lnn._graph.steps import inverse, step_of
from kg_lnn._grounding.cpu.conditions import listed_conditions
from kg_lnn._grounding.cpu.reach import measure_reach
from kg_lnn._grounding.kernels import count_walks
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.trie import Path, build_trie, path_entries
from kg_lnn._rules.model import Statistics
from .context import Context
from .sampling import sample_nodes
from .target import LEAST_SUPPORT, Target

# The count at which the weight of the rules with a constant is listed: that of a confidence of 0.1.
_TYPICAL_CONSTANT_COUNT = 101
_MOST_STARTS = 200_000  # that a sample is drawn from


@dataclass(frozen=True)
class PathCounts:
    statistics: list[Statistics]
    covers: sparse.csr_array  # [path, sampled fact]: walks


def count_paths(
    context: Context, target: Target, paths: list[Path], random: np.random.Generator
) -> PathCounts:
    """Counts each path's known facts and absent pairs, the latter from all starts if that is cheap or else a
    sample.
    """
    covers = _covers(context, paths, target.facts)
    is_mirror = np.array([target.is_mirror(path) for path in paths], dtype=np.bool_)
    if is_mirror.any():
        mirrors = [path for path, mirror in zip(paths, is_mirror, strict=True) if mirror]
        order = np.argsort(np.concatenate([np.flatnonzero(~is_mirror), np.flatnonzero(is_mirror)]))
        covers = sparse.vstack(
            [covers[~is_mirror], _covers(context, mirrors, target.facts_with_mirrors)], format="csr"
        )[order]

    adjacency = target.graph.adjacency
    absent, sampled = np.zeros((len(paths), 2)), np.zeros(len(paths), dtype=np.bool_)
    first_steps = np.array([path[0] if path else -1 for path in paths])
    for step in np.unique(first_steps):
        group = np.flatnonzero(first_steps == step)
        nodes = step_sources(adjacency, step) if step >= 0 else np.arange(len(adjacency.degree))
        trie, stride = build_trie([paths[i] for i in group]), 1 + len(nodes) // _MOST_STARTS
        nodes = nodes[::stride]
        priority, size = np.sqrt(adjacency.degree[nodes] + 1.0), context.budget.probes
        while True:
            chosen, weights = sample_nodes(priority, size, random)
            reach = measure_reach(
                adjacency,
                trie,
                nodes[chosen],
                weights * stride,
                target=step_of(target.relation),
                self_loops=target.self_loops,
            )
            growth = context.budget.counting_work * len(group) / reach.work.sum()
            if size >= len(nodes) or growth < 2:
                break
            size = int(size * min(growth, 32))
        absent[group] = np.column_stack([reach.absent, reach.absent_pca])[path_entries(trie)]
        sampled[group] = size < len(nodes) or stride > 1
    covered = np.diff(covers.indptr)
    walks = covers.data[np.lexsort((covers.data, np.repeat(np.arange(len(paths)), covered)))]
    typical = np.append(walks, 1)[np.where(covered > 0, covers.indptr[:-1] + covered // 2, -1)]
    statistics = _statistics(target, covered, absent[:, 0], absent[:, 1], typical, sampled)
    return PathCounts(statistics, covers)


def count_conditions(target: Target, conditions: list[int], *, on_head: bool) -> list[Statistics]:
    """Counts each condition's known facts and absent pairs, from the nodes that meet it."""
    table, nodes = target.graph.conditions, len(target.graph.entities)
    step = step_of(target.relation, not on_head)
    _, held, counts = listed_conditions(table, target.facts if on_head else target.facts.turned())
    order = np.lexsort((counts, held))
    first, last = (np.searchsorted(held[order], conditions, side) for side in ("left", "right"))
    typical = np.append(counts[order], 1)[np.where(last > first, (first + last) // 2, -1)]

    def meeting(step: int, weights: Ints | None = None) -> Floats:
        """[condition]: the weight of the nodes that have this step and meet it."""
        return table.totals(step_sources(target.graph.adjacency, step), weights)[conditions]

    holders, no_loop = table.sizes[conditions], not target.self_loops
    known, heads = meeting(step, step_fans(target.graph.adjacency, step)), meeting(step_of(target.relation))
    absent = holders * float(nodes - no_loop) - known
    all_heads = len(step_sources(target.graph.adjacency, step_of(target.relation)))
    absent_pca = (
        heads * float(nodes - no_loop) if on_head else holders * float(all_heads) - no_loop * heads
    ) - known
    return _statistics(target, last - first, absent, absent_pca, typical, np.zeros(len(first), np.bool_))


def count_constants(target: Target, variable: str) -> Statistics:
    """Of the one rule with most support, among the confident ones that have a constant for this variable."""
    support, absent, absent_pca = target.constants.leading_counts(variable)
    return Statistics(support, absent, absent_pca, count=_TYPICAL_CONSTANT_COUNT, estimated=True)


def beyond_chance(target: Target, counts: PathCounts, tried: Ints) -> Bools:
    """Rules out a path that looks precise only because so many were tried.

    Its log-likelihood ratio against guessing among the relation's heads and tails must pass the log
    of the number of `tried`, the paths of its length that mining met. The result is [path, model]:
    without each held fold's facts, and last with all.
    """
    adjacency, step = target.graph.adjacency, step_of(target.relation)
    guess = min(
        0.5, target.size / len(step_sources(adjacency, step)) / len(step_sources(adjacency, inverse(step)))
    )
    counted = target.fact_fold[:, None] != np.array([*range(target.held_folds), -1])
    seen = (counts.covers > 0) @ counted.astype(np.float64)
    support = seen * target.size / np.maximum(1, counted.sum(axis=0))
    absent = np.array([statistics.absent for statistics in counts.statistics])[:, None]
    precision = np.clip(support / np.maximum(1, support + absent), 1e-9, 1 - 1e-9)
    ratio = support * np.log(precision / guess) + absent * np.log((1 - precision) / (1 - guess))
    significant = (seen >= LEAST_SUPPORT) & (ratio >= np.log(np.maximum(1, tried))[:, None])
    passes: Bools = (precision < guess) | significant
    return passes


def reading_order(counts: PathCounts, paths: list[Path], eligible: Ints) -> list[int]:
    """Orders the `eligible` paths greedily by how much each raises the best confidence of the facts that it covers.

    A near-duplicate raises nothing after its original, and paths that raise nothing are left out.
    """
    covers = counts.covers[eligible].tocoo()
    worth = np.array(
        [
            (s.support / (s.support + s.absent + 2)) ** 2 * 0.98 ** len(path)
            for s, path in ((counts.statistics[i], paths[i]) for i in eligible)
        ]
    )
    row, fact = covers.row, covers.col
    best, order = np.zeros(covers.shape[1]), []
    while len(row):
        chosen = np.bincount(row, worth[row] - best[fact]).argmax()
        order.append(int(eligible[chosen]))
        best[fact[row == chosen]] = worth[chosen]
        still_better = worth[row] > best[fact]
        row, fact = row[still_better], fact[still_better]
    return order


def _covers(context: Context, paths: list[Path], facts: Queries) -> sparse.csr_array:
    fact, path, walks, _ = count_walks(
        context.graph, build_trie(paths), facts, facts.partner[:, None], context.threads
    )
    return sparse.csr_array((walks, (path, fact)), shape=(len(paths), len(facts.start)))


def _statistics(
    target: Target, covered: Ints, absent: Floats, absent_pca: Floats, typical: Floats, sampled: Bools
) -> list[Statistics]:
    """All are [body]. `covered` counts sampled facts, and `sampled` says whether the absent pairs are from a sample."""
    figures = np.column_stack([1.0 * covered * target.size / target.sampled, absent, absent_pca, typical])
    rows = (
        np.column_stack([figures.round(), sampled | (target.sampled < target.size)]).astype(np.int64).tolist()
    )
    return [
        Statistics(support, absent, pca, count, bool(estimated))
        for support, absent, pca, count, estimated in rows
    ]
