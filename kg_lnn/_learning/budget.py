"""How much work learning may spend. It is counted in edges followed, never in seconds, so a run repeats."""

from dataclasses import dataclass

import numpy as np

from .._indexed import IndexedGraph


@dataclass(frozen=True)
class Budget:
    max_length: int
    most_facts: int  # sampled from one relation
    mining_work: float  # for each sampled fact
    query_work: float  # for grounding and fitting one query's paths
    most_paths: int  # for one relation and direction
    fit_steps: int


_TOTAL_WORK = 2.5e9
_LEAST_QUERY_WORK = 60_000
_TOTAL_MINING_WORK = 1.5e8
_LEAST_MINING_WORK = 3000
_TOTAL_FACTS = 150_000
_MOST_FACTS = 6000
_LEAST_FACTS = 500
_MOST_PATHS = 1500
_FIT_STEPS = 32


def plan_budget(graph: IndexedGraph, max_length: int) -> Budget:
    """Shares a fixed amount of work among all the graph's relations, whichever of them are targets."""
    sizes = np.diff(graph.relation_start)
    most_facts = _MOST_FACTS
    while most_facts > _LEAST_FACTS and np.minimum(sizes, most_facts).sum() > _TOTAL_FACTS:
        most_facts -= 100
    facts = int(np.minimum(sizes, most_facts).sum())
    return Budget(
        max_length=max_length,
        most_facts=most_facts,
        mining_work=max(_LEAST_MINING_WORK, _TOTAL_MINING_WORK / facts),
        query_work=max(_LEAST_QUERY_WORK, _TOTAL_WORK / facts),
        most_paths=_MOST_PATHS,
        fit_steps=_FIT_STEPS,
    )
