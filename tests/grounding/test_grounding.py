import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import slow
from support.gpu import GPU, watched_gpu
from support.strategies import fact_lists, graph_of, step_lists

from kg_lnn._grounding.cpu.reach import measure_reach
from kg_lnn._grounding.kernels import count_walks
from kg_lnn._grounding.queries import hiding
from kg_lnn._grounding.trie import build_trie, path_entries

path_sets = st.lists(step_lists.map(tuple), min_size=1, max_size=8, unique=True)


def compiled(graph, *job):
    return count_walks(graph, *job, threads=2)


def on_a_gpu(graph, *job, **memory):
    with watched_gpu(**memory):
        return count_walks(graph.on("cuda:0"), *job)


def in_small_batches_on_a_gpu(graph, *job):
    return on_a_gpu(graph, *job, free=8000)


def step_ids(graph, steps):
    return tuple(2 * graph.relation_ids[relation] + backwards for relation, backwards in steps)


@pytest.mark.parametrize(
    "ground",
    [compiled, *(pytest.param(one, marks=pytest.mark.gpu) for one in (on_a_gpu, in_small_batches_on_a_gpu))],
)
@pytest.mark.parametrize("damped", [False, True])
@given(facts=fact_lists, paths=path_sets, hidden=step_lists, width=st.integers(1, 6), seed=st.integers(0, 99))
def test_walk_counts_equal_brute_force(ground, damped, facts, paths, hidden, width, seed):
    graph, random = graph_of(facts)._indexed, np.random.default_rng(seed)
    names = graph.entities
    starts, partners = graph.edges[random.integers(len(graph.edges), size=5), 1:].T
    ends = np.array([random.permutation([*range(len(names)), *[-1] * 6])[:width] for _ in starts], np.int32)
    ends[:, 0] = np.where((ends == partners[:, None]).any(axis=1), ends[:, 0], partners)
    queries = hiding(graph.adjacency, starts, partners, step_ids(graph, hidden))
    trie = build_trie([step_ids(graph, path) for path in paths], damped=damped)

    pair, path, walks, shares = (part.tolist() for part in ground(graph, trie, queries, ends))

    expected, expected_shares = {}, {}
    for query, column in np.argwhere(ends >= 0).tolist():
        start, partner = names[starts[query]], names[partners[query]]
        visible = set(facts) - {(partner, r, start) if back else (start, r, partner) for r, back in hidden}
        for i, steps in enumerate(paths):
            key, walked = (query * width + column, i), (visible, steps, start, names[ends[query, column]])
            if count := slow.walks(*walked):
                expected[key] = count
                expected_shares[key] = slow.damped_walks(*walked, whole=facts) if damped else 0
    keys = list(zip(pair, path, strict=True))
    assert len(keys) == len(expected)
    assert dict(zip(keys, walks, strict=True)) == expected
    assert dict(zip(keys, shares, strict=True)) == pytest.approx(expected_shares, rel=1e-12)


@given(facts=fact_lists, paths=path_sets, self_loops=st.booleans())
def test_absent_pairs_equal_brute_force(facts, paths, self_loops):
    facts = [(h, r, t) for h, r, t in facts if self_loops or r != "p" or h != t] + [("a", "p", "b")]
    graph = graph_of(facts)._indexed
    names, trie = graph.entities, build_trie([step_ids(graph, path) for path in paths])
    starts = np.arange(len(names))
    reach = measure_reach(graph.adjacency, trie, starts, np.ones(len(names)), target=0, self_loops=self_loops)
    heads = {h for h, r, _ in facts if r == "p"}
    for steps, entry in zip(paths, path_entries(trie), strict=True):
        absent = [
            x
            for x in names
            for y in names
            if (self_loops or x != y) and (x, "p", y) not in facts and slow.walks(facts, steps, x, y)
        ]
        assert (reach.absent[entry], reach.absent_pca[entry]) == (
            len(absent),
            sum(x in heads for x in absent),
        )


def test_the_watched_gpu_catches_a_tensor_on_the_wrong_device():
    with watched_gpu():
        there = torch.ones(3, device=GPU)
        with pytest.raises(RuntimeError, match="two devices"):
            there + torch.ones(3)
        with pytest.raises(RuntimeError, match="two devices"):
            torch.ones(3)[there.long()]
        with pytest.raises(TypeError, match="numpy"):
            there[1:].numpy()
        assert (there + torch.ones(3).to(GPU)).cpu().numpy().tolist() == [2, 2, 2]
