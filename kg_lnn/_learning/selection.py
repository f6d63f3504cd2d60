"""Chooses which of the candidate paths are worth grounding for one direction of a relation."""

from dataclasses import dataclass

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._base.jit import helper, kernel
from kg_lnn._graph.steps import inverse, step_of
from kg_lnn._grounding.bodies import path_body
from kg_lnn._grounding.cpu.reach import measure_reach
from kg_lnn._grounding.trie import Path, Trie, build_trie, path_entries, reverse
from .budget import Budget
from .candidates import Candidates
from .context import Context
from .target import LEAST_SUPPORT, Target

# Fitting a path's weight on one sampled pair costs as much as following this many edges.
_PAIR_WORK = 40
_PAIRS_FOR_QUERY = 16
_LEAST_PATH_WORK = 150
_LARGEST_SHARE = 0.5
_SHORTLIST = 6
_LEAST_PATHS = 100
_PATHS_FOR_FACT = 2


@dataclass(frozen=True)
class Selection:
    """Paths from head to tail, whichever the direction."""

    paths: list[Path]
    precision: Floats  # a rough one, good enough to guide sampling
    work: Floats  # edges followed for one query if the path is walked alone
    chosen_without: Bools  # [path, held fold]: the other folds' facts would have chosen it too


def select_paths(
    context: Context, target: Target, candidates: Candidates, direction: int, budget: Budget
) -> Selection:
    """Picks paths by greedy coverage of the facts, within the budget. Direction 0 asks for tails and 1 for
    heads.
    """
    most = min(
        budget.most_paths,
        int(budget.query_work / _LEAST_PATH_WORK),
        _LEAST_PATHS + _PATHS_FOR_FACT * target.sampled,
    )
    path_at, values = candidates.shortlist(direction, _SHORTLIST * most)
    covers, fold = (
        (values.indptr.astype(np.int32), values.indices.astype(np.int32), values.data),
        target.fold(direction)[: values.shape[1]],
    )
    chosen = _cover(*covers, fold >= 0, most)
    chosen_without = np.zeros((values.shape[0], target.held_folds), dtype=np.bool_)
    for held in range(target.held_folds):
        chosen_without[_cover(*covers, fold != held, most), held] = True
    precision = (values.sum(axis=1) / np.diff(values.indptr)) ** 2

    found = [path_at(i) for i in chosen.tolist()]
    precision_of = dict(zip(found, precision[chosen], strict=True))
    folds = dict(zip(found, chosen_without[chosen], strict=True))
    paths = found
    if target.name not in context.job.given_paths:
        certain = [(mirror,) for mirror in target.mirrors] + [()] * target.self_loops
        paths = list(dict.fromkeys([*certain, *_parallel_steps(target, context.usable), *found]))
    if context.job.rules_off:
        paths = [path for path in paths if not context.job.is_off(target.name, path_body(target.graph, path))]
    kept, work = within_budget(target, paths, direction, budget)
    paths = [paths[i] for i in kept]
    always = np.ones(target.held_folds, dtype=np.bool_)
    by_fold = np.array([folds[path] if len(path) > 1 else always for path in paths], dtype=np.bool_)
    return Selection(
        paths,
        np.array([precision_of.get(path, 0.1) for path in paths]),
        work,
        by_fold.reshape(len(paths), target.held_folds),
    )


def _cover(start: Ints, fact: Ints, value: Floats, counted: Bools, most: int) -> Ints:
    """Lazy greedy selection of up to `most` rows of a CSR matrix [path, fact] of values.

    A path gains Σ value / (covered + value / 2) over the `counted` facts, so poorly covered facts count most.
    """
    heap, chosen = np.arange(len(start) - 1), np.empty(most, dtype=np.int64)
    scratch = np.ones(len(counted)), np.full(len(heap), np.inf), heap
    return chosen[: _choose(start, fact, value.astype(np.float64), counted, *scratch, chosen)]


@kernel
def _choose(
    start: Ints,
    fact: Ints,
    value: Floats,
    counted: Bools,
    covered: Floats,
    gains: Floats,
    heap: Ints,
    chosen: Ints,
) -> int:
    """Gains only shrink, so a stale one is an upper bound and most are never worked out again."""
    size = 0
    while size < len(chosen) and len(heap) and gains[heap[0]] > 0:
        path, gain, support = heap[0], 0.0, 0
        for entry in range(start[path], start[path + 1]):
            if counted[fact[entry]]:
                gain += value[entry] / (covered[fact[entry]] + 0.5 * value[entry])
                support += 1
        rival = 0.0
        for child in range(1, min(3, len(heap))):
            rival = max(rival, gains[heap[child]])
        gains[path] = gain if support >= LEAST_SUPPORT else 0.0
        if gains[path] > 0 and gain >= 0.98 * rival:
            for entry in range(start[path], start[path + 1]):
                covered[fact[entry]] += value[entry]
            chosen[size], gains[path] = path, 0.0
            size += 1
        _sink(heap, gains)
    return size


@helper
def _sink(heap: Ints, gains: Floats) -> None:
    """Moves the top of a heap down to its place. Of equal gains, the earlier path is higher."""
    place = best = 0
    while True:
        for child in range(2 * place + 1, min(2 * place + 3, len(heap))):
            lead, other = gains[heap[child]], gains[heap[best]]
            best = child if lead > other or (lead == other and heap[child] < heap[best]) else best
        if best == place:
            return
        heap[place], heap[best], place = heap[best], heap[place], best


def _parallel_steps(target: Target, usable: Bools) -> list[Path]:
    """Single steps between the same kinds of node. One that joins no known fact may speak against a pair."""
    table = target.graph.conditions
    leaving, arriving = (
        table.totals(ends) >= 0.1 * len(ends) for ends in (target.facts.start, target.facts.partner)
    )
    steps = np.flatnonzero(usable)
    steps = steps[leaving[steps] & arriving[inverse(steps)] & (steps != step_of(target.relation))]
    return [(int(step),) for step in steps]


def within_budget(
    target: Target, paths: list[Path], direction: int, budget: Budget
) -> tuple[list[int], Floats]:
    """Takes paths in order while their work fits the budget. Returns their positions, and each one's work alone.

    A path that is too costly, as through a hub, is dropped here, so that those which are kept are counted exactly.
    """
    starts = (target.facts.partner if direction else target.facts.start)[: budget.probes]
    trie = build_trie([reverse(path) for path in paths] if direction else paths)
    most_work = _LARGEST_SHARE * min(budget.query_work, 100_000)
    reach = measure_reach(
        target.graph.adjacency,
        trie,
        starts,
        np.ones(len(starts)),
        target=step_of(target.relation, direction),
        self_loops=target.self_loops,
        most_work=most_work * len(starts),
        enough=_PAIRS_FOR_QUERY,
    )
    work, fitting = (reach.work / len(starts)).tolist(), (_PAIR_WORK * reach.near / len(starts)).tolist()
    paid: set[int] = set()
    kept, alone, left = [], [], budget.query_work
    for path, entries in enumerate(prefix_entries(trie)):
        cost = fitting[entries[0]] + sum(work[entry] for entry in entries if entry not in paid)
        whole = sum(work[entry] for entry in entries)
        if cost <= left and whole <= most_work:
            left -= cost
            paid.update(entries)
            kept.append(path)
            alone.append(whole)
        elif whole > most_work:
            target.too_costly.append(paths[path])
    return kept, np.array(alone)


def prefix_entries(trie: Trie) -> list[list[int]]:
    """For each path, its own entry and then those of its prefixes."""
    chains: list[list[int]] = []
    for entry, parent in enumerate(trie.parent.tolist()):
        chains.append([entry, *chains[parent]] if entry else [0])
    return [chains[entry] for entry in path_entries(trie)]
