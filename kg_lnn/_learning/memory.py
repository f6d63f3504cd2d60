"""An estimate of the memory that learning needs, from the graph's size and the budget of work."""

import numpy as np

from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.adjacency import directory_bytes
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.stored_names import StoredNames
from kg_lnn._rules.model import Settings
from .budget import MOST_COUNTING_WORK, WORK_TO_LIST_EDGE, plan_budget

# In bytes, rounded up from measurements.
_LIBRARIES, _FOR_EDGE, _FOR_NAME, _FOR_VALUE = 400e6, 50, 260, 1100
_THREAD, _THREAD_FOR_ENTITY, _FOR_SAMPLED_PAIR, _FOR_UNIT_OF_WORK = 150e6, 170, 520, 1.0
# What the rules with a constant add, in a graph that is small enough to have any.
_CONSTANTS_FOR_EDGE, _CONSTANTS_FOR_ENTITY = 60, 260
# A sampled fact needs at most this for each path, which is reached where every path joins every pair.
_FOR_PATH = 400


def gigabytes_to_learn(graph: IndexedGraph, settings: Settings, threads: int) -> float:
    """For the whole process, with path rules on a CPU. An index's mapped pages count too."""
    budget, entities = plan_budget(graph, settings), len(graph.entities)
    # The largest relations are learned first, side by side.
    facts = np.sort(budget.sampled(np.diff(graph.relation_start)))[::-1][:threads]
    for_paths = budget.most_paths * _FOR_PATH
    for_fact = _FOR_SAMPLED_PAIR * budget.negatives + min(_FOR_UNIT_OF_WORK * budget.query_work, for_paths)
    has_constants = WORK_TO_LIST_EDGE * len(graph.edges) <= MOST_COUNTING_WORK
    shared = (
        _LIBRARIES
        + (_FOR_EDGE + _CONSTANTS_FOR_EDGE * has_constants) * len(graph.edges)
        + _FOR_NAME * entities * (not isinstance(graph.entities, StoredNames))
        + _FOR_VALUE * len(graph.values.rows)
        + directory_bytes(len(graph.edges), entities, len(graph.relations))
    )
    for_entity = _THREAD_FOR_ENTITY + _CONSTANTS_FOR_ENTITY * has_constants
    return float(shared + (_THREAD + for_entity * entities + for_fact * facts).sum()) / 1e9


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
