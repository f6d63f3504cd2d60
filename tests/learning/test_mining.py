import itertools

import numpy as np
from hypothesis import given
from support import slow
from support.strategies import fact_lists, graph_of

from kg_lnn._graph.steps import is_backward, relation_of, step_of
from kg_lnn._grounding.queries import hiding
from kg_lnn._learning.mining import decode, mine_paths


def mined(graph, work=1e9, without=None):
    """The facts of `p`, and for each that was explored the paths of up to three steps that were found."""
    relation = graph.relation_ids["p"]
    pairs, steps = graph.pairs(relation), np.arange(2 * len(graph.relations))
    usable = np.array([graph.relations[relation_of(step)] != without for step in steps])
    evidence = mine_paths(
        graph.adjacency, hiding(graph.adjacency, *pairs.T, [step_of(relation)]), usable, 3, work, 0
    )
    found = {(graph.entities[h], "p", graph.entities[t]): set() for h, t in pairs[: evidence.facts]}
    for fact, path in zip(evidence.fact, evidence.path, strict=True):
        steps = decode(int(evidence.codes[path]), graph.adjacency)
        assert len(steps) == evidence.lengths[path]
        found[list(found)[fact]].add(
            tuple((graph.relations[relation_of(s)], bool(is_backward(s))) for s in steps)
        )
    return found


def simple_paths(facts, start, end):
    """Those of up to three steps that visit no node twice."""
    inner = {node for fact in facts for node in fact[::2]} - {start, end}
    for between in (nodes for size in range(3) for nodes in itertools.permutations(inner, size)):
        yield from itertools.product(
            *(
                [(r, h != a) for h, r, t in facts if (h, t) in ((a, b), (b, a))]
                for a, b in itertools.pairwise([start, *between, end])
            )
        )


@given(fact_lists)
def test_every_simple_path_is_found_and_none_needs_the_fact_itself(facts):
    for fact, paths in mined(graph_of(facts)._indexed).items():
        others, (head, _, tail) = set(facts) - {fact}, fact
        assert all(slow.walks(others, path, head, tail) for path in paths)
        assert head == tail or paths >= set(simple_paths(others, head, tail))


@given(fact_lists)
def test_only_usable_steps_are_walked_and_the_work_is_bounded(facts):
    graph = graph_of(facts)._indexed
    everything, some = mined(graph), mined(graph, work=0)
    assert some.items() <= everything.items()
    assert sum(map(bool, some.values())) <= 1
    assert not any(
        r == "q" for paths in mined(graph, without="q").values() for path in paths for r, _ in path
    )
