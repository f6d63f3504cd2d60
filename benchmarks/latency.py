"""With a graph and its default model in memory: learning on one thread and on two, one query, and all test ranks.

python benchmarks/latency.py [GRAPH]
"""

import random
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from unittest import mock

from measuring import print_table, split

import kg_lnn
from kg_lnn._inference import evaluation
from kg_lnn.connectors import read

QUERIES = 2000


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main(name: str = "fb15k-237") -> None:
    graph, valid, test = (read(split(name, part)) for part in ("train", "valid", "test"))
    list(kg_lnn.learn(graph, targets=graph.relations[0]).infer(graph))  # Start-up.
    models = []
    one, two = (seconds(lambda n=n: models.append(kg_lnn.learn(graph, threads=n))) for n in (1, 2))
    model, facts = (
        models[0],
        [fact for fact in test if {fact[0], fact[2]} <= graph._indexed.entity_ids.keys()],
    )
    queries = [
        partial(model.predict, graph, relation=relation, **({"head": head} if i % 2 else {"tail": tail}))
        for i, (head, relation, tail) in enumerate(random.Random(0).sample(facts, min(QUERIES, len(facts))))
    ]
    query = statistics.median(map(seconds, queries))
    # `evaluate` also infers facts, to measure their precision. That part is left out here.
    with mock.patch.object(evaluation, "_inferred_counts", return_value=0):
        ranking = seconds(partial(models[1].evaluate, graph, test, known=valid))
    print_table(
        ["learn, 1 thread", "2 threads", "speed-up", "median predict", "rank the test set"],
        [[f"{one:.0f} s", f"{two:.0f} s", f"{one / two:.2f}", f"{query * 1000:.2f} ms", f"{ranking:.1f} s"]],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
