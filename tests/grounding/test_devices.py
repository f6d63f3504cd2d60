"""Choosing a device, and running out of its memory."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import torch
from support.gpu import GPU, watched_gpu

from kg_lnn import KgLnnError
from kg_lnn._base import devices
from kg_lnn._base.device_names import means_gpu
from kg_lnn._base.devices import in_halves, tried_gpu
from kg_lnn._grounding.kernels import count_walks
from kg_lnn._grounding.queries import hiding
from kg_lnn._grounding.trie import build_trie

pytestmark = pytest.mark.gpu


@pytest.fixture
def untried():
    devices._try_out.cache_clear()


def test_auto_is_the_cpu_even_beside_a_gpu():
    with watched_gpu():
        assert [means_gpu(name) for name in ("auto", "cpu", "cuda")] == [False, False, True]
        assert tried_gpu() == str(GPU)


def test_a_card_without_kernels_is_refused_in_one_line(untried):
    fault = RuntimeError("CUDA error: no kernel image is available for execution on the device\nSearch for")
    refusal = r"^[^\n]*cannot compute on this GPU \(CUDA error: no kernel image[^\n]*'cpu'[^\n]*$"
    with watched_gpu(), mock.patch("torch.ones", side_effect=fault), pytest.raises(KgLnnError, match=refusal):
        tried_gpu()


def test_the_first_linalg_call_is_made_once(untried):
    with watched_gpu(), mock.patch("torch.linalg.inv", wraps=torch.linalg.inv) as inv:
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(lambda _: tried_gpu(), range(8))) == {str(GPU)}
        assert inv.call_count == 1


def test_halving_does_each_item_once_and_only_where_it_must():
    def work(part):
        items = list(range(16))[part]
        if 5 in items and len(items) > 1:
            raise torch.cuda.OutOfMemoryError
        return items

    assert in_halves(work, 16, "an item") == [[0, 1, 2, 3], [4], [5], [6, 7], [*range(8, 16)]]
    assert in_halves(work, 0, "an item") == [[]]


def test_halving_leaves_other_errors_alone():
    work = mock.Mock(side_effect=RuntimeError("another"))
    with pytest.raises(RuntimeError, match="another"):
        in_halves(work, 8, "an item")
    assert work.call_count == 1


def test_counting_walks_survives_a_lack_of_memory_down_to_one_query(family_graph):
    graph = family_graph._indexed
    heads, tails = graph.pairs(0)[:24].T
    trie = build_trie([(a, b) for a in range(6) for b in range(6)])
    job = trie, hiding(graph.adjacency, heads, tails, [0]), tails[:, None].astype(np.int32)
    expected = sorted(zip(*count_walks(graph, *job), strict=True))
    with watched_gpu(largest=300) as gpu:
        assert sorted(zip(*count_walks(graph.on("cuda:0"), *job), strict=True)) == expected
    assert gpu.faults and expected
    with watched_gpu(largest=2), pytest.raises(KgLnnError, match="one query does not fit in the GPU"):
        count_walks(graph.on("cuda:0"), *job)
