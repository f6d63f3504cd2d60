"""Runs the relations' learners side by side on the chosen device."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from .._grounding.compiled import CompiledGrounder
from .._grounding.interface import Grounder
from .._indexed import IndexedGraph
from .._learned import PathRules
from .._progress import track
from .._threads import map_in_threads
from .budget import plan_budget
from .mining import longest_minable
from .mirrors import distinct_steps
from .relation import Context, learn_relation


def learn_path_rules(
    graph: IndexedGraph,
    targets: Sequence[str],
    *,
    max_length: int,
    seed: int,
    threads: int,
    device: torch.device,
) -> dict[str, PathRules]:
    adjacency = graph.adjacency
    grounder: Grounder
    if device.type == "cpu":
        grounder = CompiledGrounder(adjacency, threads=max(1, threads // len(targets)))
    else:
        from .._grounding.tensors import TensorGrounder

        grounder = TensorGrounder(adjacency, device)
    budget = plan_budget(graph, min(max_length, longest_minable(adjacency)))
    context = Context(graph, grounder, distinct_steps(adjacency), budget, seed)
    work = np.minimum(np.diff(graph.relation_start), budget.most_facts) + 100
    # The largest go first, so that no thread is left with one at the end.
    relations = sorted((graph.relation_ids[name] for name in targets), key=lambda relation: -work[relation])

    def learn_one(relation: int) -> PathRules:
        torch.set_num_threads(1)
        return learn_relation(context, relation)

    learned = {}
    with _restoring_torch_threads(), track("Learning", int(work[relations].sum())) as advance:
        for relation, rules in zip(relations, map_in_threads(learn_one, relations, threads), strict=True):
            learned[graph.relations[relation]] = rules
            advance(int(work[relation]))
    return dict(sorted(learned.items()))


@contextmanager
def _restoring_torch_threads() -> Iterator[None]:
    """Each fit runs on one thread, since the order of a parallel sum would change the last digits."""
    before = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(before)
