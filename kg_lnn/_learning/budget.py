"""How much work learning may spend. It is counted in edges followed, never in seconds, so a run repeats."""

from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Ints
from .._indexed import IndexedGraph
from .._learned import Settings


@dataclass(frozen=True)
class Budget:
    max_length: int
    facts_for_root: float  # a relation of n facts has this many times √n sampled
    mining_work: float  # for each sampled fact
    query_work: float  # for grounding and fitting one query's paths
    counting_work: float  # for one path's statistics
    most_paths: int  # for one relation and direction
    rivals: int  # absent pairs sampled for one query
    pilot_steps: int
    fit_steps: int

    def sampled(self, sizes: Ints) -> Ints:
        return np.minimum(sizes, np.minimum(_MOST_FACTS, self.facts_for_root * np.sqrt(sizes))).astype(
            np.int64
        )


@dataclass(frozen=True)
class _Effort:
    """A graph with few facts gets more than `least`, until the totals are spent."""

    least: Budget
    most_facts_for_root: float
    total_facts: int
    total_mining_work: float
    total_query_work: float


_MOST_FACTS = 30_000
_EFFORTS = {
    "quick": _Effort(Budget(6, 4, 1500, 12_000, 10_000, 200, 24, 0, 12), 12, 25_000, 3e7, 3e8),
    "normal": _Effort(Budget(6, 10, 3000, 40_000, 30_000, 1500, 32, 10, 24), 45, 80_000, 1.5e8, 1.5e9),
    "thorough": _Effort(Budget(6, 40, 8000, 250_000, 200_000, 3000, 64, 15, 48), 180, 300_000, 1e9, 3e10),
}


def plan_budget(graph: IndexedGraph, settings: Settings) -> Budget:
    """Shares a fixed amount of work among all the graph's relations, whichever of them are targets."""
    effort, sizes = _EFFORTS[settings.effort], np.diff(graph.relation_start)
    least = effort.least
    budget = replace(least, facts_for_root=effort.most_facts_for_root)
    while budget.facts_for_root > least.facts_for_root and budget.sampled(sizes).sum() > effort.total_facts:
        budget = replace(budget, facts_for_root=0.95 * budget.facts_for_root)
    facts = max(1, int(budget.sampled(sizes).sum()))
    return replace(
        budget,
        max_length=min(settings.max_length, _longest_minable(len(graph.relations))),
        mining_work=max(least.mining_work, effort.total_mining_work / facts),
        query_work=max(least.query_work, effort.total_query_work / facts),
    )


def _longest_minable(relations: int) -> int:
    """Mining writes a path as one number of 63 bits, with a digit for each step."""
    return int(63 / np.log2(2 * max(1, relations) + 1))
