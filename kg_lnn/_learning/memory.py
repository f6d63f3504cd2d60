"""An estimate of the memory that learning needs, from the graph's size and the budget of work."""

import numpy as np

from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._rules.model import Settings
from .budget import plan_budget

# In bytes, rounded up from measurements.
_LIBRARIES = 740e6
_FOR_EDGE, _FOR_ENTITY = 190, 260
_THREAD, _THREAD_FOR_ENTITY, _FOR_SAMPLED_PAIR, _FOR_UNIT_OF_WORK = 70e6, 330, 520, 1.0
# A sampled fact needs at most this for each path, which is reached where every path joins every pair.
_FOR_PATH = 400


def gigabytes_to_learn(graph: IndexedGraph, settings: Settings, threads: int) -> float:
    """For the whole process, with path rules on a CPU."""
    budget, entities = plan_budget(graph, settings), len(graph.entities)
    # The largest relations are learned first, side by side.
    facts = np.sort(budget.sampled(np.diff(graph.relation_start)))[::-1][:threads]
    for_paths = budget.most_paths * _FOR_PATH
    for_fact = _FOR_SAMPLED_PAIR * budget.negatives + min(_FOR_UNIT_OF_WORK * budget.query_work, for_paths)
    shared = (
        _LIBRARIES
        + _FOR_EDGE * len(graph.edges)
        + _FOR_ENTITY * entities
        + entities * len(graph.relations) / 2
    )
    return float(shared + (_THREAD + _THREAD_FOR_ENTITY * entities + for_fact * facts).sum()) / 1e9


def threads_within(gigabytes: float | None, graph: IndexedGraph, settings: Settings, threads: int) -> int:
    """How many relations can be learned at once."""
    if gigabytes is None:
        return threads
    for count in range(threads, 0, -1):
        if gigabytes_to_learn(graph, settings, count) <= gigabytes:
            return count
    hint = "" if settings.effort == "quick" else "; a lower effort needs less"
    raise KgLnnError(
        f"learning needs about {gigabytes_to_learn(graph, settings, 1):.2f} GB even for one relation at a time, "
        f"which is past the memory limit of {gigabytes:g} GB{hint}"
    )
