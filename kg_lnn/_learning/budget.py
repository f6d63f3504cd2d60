"""How much work learning may spend. It is counted in edges followed, never in seconds, so a run repeats."""

from dataclasses import dataclass, replace

import numpy as np

from .._indexed import IndexedGraph
from .._learned import Settings


@dataclass(frozen=True)
class Budget:
    max_length: int
    most_facts: int  # sampled from one relation
    mining_work: float  # for each sampled fact
    query_work: float  # for grounding and fitting one query's paths
    counting_work: float  # for one path's statistics
    most_paths: int  # for one relation and direction
    rivals: int  # absent pairs sampled for one query
    fit_steps: int


@dataclass(frozen=True)
class _Effort:
    """A small graph gets more than `least` for each fact, until the totals are spent."""

    least: Budget
    most_facts: int
    total_facts: int
    total_mining_work: float
    total_query_work: float


_EFFORTS = {
    "quick": _Effort(Budget(6, 200, 1500, 12_000, 10_000, 200, 24, 14), 2000, 40_000, 3e7, 3e8),
    "normal": _Effort(Budget(6, 500, 3000, 60_000, 100_000, 1500, 48, 32), 6000, 150_000, 1.5e8, 2.5e9),
    "thorough": _Effort(Budget(6, 2000, 8000, 250_000, 200_000, 3000, 64, 48), 30_000, 300_000, 1e9, 3e10),
}


def plan_budget(graph: IndexedGraph, settings: Settings) -> Budget:
    """Shares a fixed amount of work among all the graph's relations, whichever of them are targets."""
    effort, sizes = _EFFORTS[settings.effort], np.diff(graph.relation_start)
    least, most_facts = effort.least, effort.most_facts
    while most_facts > least.most_facts and np.minimum(sizes, most_facts).sum() > effort.total_facts:
        most_facts -= 100
    facts = max(1, int(np.minimum(sizes, most_facts).sum()))
    return replace(
        least,
        max_length=min(settings.max_length, _longest_minable(len(graph.relations))),
        most_facts=most_facts,
        mining_work=max(least.mining_work, effort.total_mining_work / facts),
        query_work=max(least.query_work, effort.total_query_work / facts),
    )


def _longest_minable(relations: int) -> int:
    """Mining writes a path as one number of 63 bits, with a digit for each step."""
    return int(63 / np.log2(2 * max(1, relations) + 1))
