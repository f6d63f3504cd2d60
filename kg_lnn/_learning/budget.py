"""How much work learning may spend. It is counted in edges followed, never in seconds, so a run repeats."""

from dataclasses import dataclass, replace

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._rules.model import LONGEST_PATH, Settings


@dataclass(frozen=True)
class Budget:
    max_length: int
    facts_for_root: float  # a relation of n facts has this many times √n sampled
    mining_work: float  # for each sampled fact
    length_discount: float  # each step multiplies a candidate's value by this
    query_work: float  # for grounding and fitting one query's paths
    counting_work: float  # for one path's statistics
    probes: int  # starts from which a path's work is measured
    most_paths: int  # for one relation and direction
    negatives: int  # absent pairs sampled for one query
    pilot_steps: int
    ranking_steps: int
    # Every missing fact is among the fact fit's absent pairs, and a closer fit would learn to reject them.
    fact_steps: int
    ranked_facts: int  # the most held-out facts that are ranked for one relation and direction
    doubts_theories: bool = False  # whether a wide sum is tried against a theory that infers something
    fact_work_share: float = 1  # of `query_work`
    # A ranking is the mean of one fit for each of these shares. Costly paths help some relations and mislead others,
    # in a way that held-out facts do not show.
    ranking_work_shares: tuple[float, ...] = (1,)

    def sampled(self, sizes: Ints) -> Ints:
        """How many facts are sampled from relations of these sizes: `facts_for_root` × √size, up to a cap."""
        wanted = self.facts_for_root * np.sqrt(np.minimum(sizes, _LARGE_RELATION))
        return np.minimum(sizes, np.minimum(_MOST_FACTS, wanted)).astype(np.int64)


@dataclass(frozen=True)
class _Effort:
    """A graph with few facts gets more than `least`, until the totals are spent."""

    least: Budget
    most_facts_for_root: float
    total_facts: int
    total_mining_work: float
    total_query_work: float


# A larger relation is no harder to learn, so the cost of a large graph follows its number of relations.
_LARGE_RELATION, _MOST_FACTS = 100_000, 30_000
# For a relation's rules with a constant, which first need the conditions of the whole graph listed.
MOST_COUNTING_WORK, WORK_TO_LIST_EDGE = 4e8, 20
_QUICK = Budget(
    max_length=LONGEST_PATH,
    facts_for_root=3,
    mining_work=500,
    length_discount=0.5,
    query_work=2500,
    counting_work=3000,
    probes=8,
    most_paths=200,
    negatives=12,
    pilot_steps=0,
    ranking_steps=10,
    fact_steps=12,
    ranked_facts=12,
)
_NORMAL = replace(
    _QUICK,
    facts_for_root=20,
    mining_work=700,
    query_work=9000,
    counting_work=10_000,
    probes=16,
    most_paths=1500,
    negatives=24,
    pilot_steps=10,
    ranking_steps=34,
    fact_steps=22,
    ranked_facts=100,
    doubts_theories=True,
)
_THOROUGH = replace(
    _NORMAL,
    facts_for_root=50,
    mining_work=4000,
    length_discount=0.8,
    query_work=70_000,
    counting_work=100_000,
    probes=24,
    most_paths=2500,
    negatives=48,
    pilot_steps=15,
    ranking_steps=80,
    fact_work_share=1 / 6,
    ranking_work_shares=(1, 0.07),
)
_EFFORTS = {
    "quick": _Effort(
        _QUICK, most_facts_for_root=12, total_facts=16_000, total_mining_work=1e7, total_query_work=4e7
    ),
    "normal": _Effort(
        _NORMAL, most_facts_for_root=45, total_facts=65_000, total_mining_work=8e7, total_query_work=9e8
    ),
    "thorough": _Effort(
        _THOROUGH,
        most_facts_for_root=120,
        total_facts=250_000,
        total_mining_work=8e8,
        total_query_work=1.2e10,
    ),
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
