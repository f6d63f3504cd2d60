"""Draws negatives on any torch device, as compiled.py does. The relations of a group share their operations."""

import numpy as np
import torch
from torch import Tensor

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.devices import sums_in_order, to_device
from kg_lnn._grounding.tensor.edges import Edges, all_joined, find, where_true
from kg_lnn._grounding.tensor.walks import Walker, forest_of
from kg_lnn._inference.path_sums import PathWeights
from kg_lnn._inference.tensor_sums import sum_paths
from .request import SCALING_ROUNDS, SHARPNESS, Request, mixed_chance

# Chances are added up as whole numbers of this part, since a GPU adds floats in no fixed order.
_CERTAIN = 2**36


def draw_all(requests: list[Request], edges: Edges) -> list[tuple[Ints, Floats]]:
    """All requests must ask for the same number of negatives."""
    sizes, most = [len(one.phases) for one in requests], requests[0].most
    queries, job = all_joined([one.queries for one in requests]), np.arange(len(requests)).repeat(sizes)
    paths, roots = _joined([one.paths for one in requests])
    steps, self_loops = np.array([(one.step, one.self_loops) for one in requests]).T
    blind = np.vstack(
        [np.pad(one.blind, ((0, 0), (0, most - one.blind.shape[1])), constant_values=-1) for one in requests]
    )
    phases = (np.concatenate([one.phases for one in requests]) * _CERTAIN).astype(np.int64)
    negatives, weights = np.full((len(job), most), -1, np.int32), np.zeros((len(job), most), np.float32)

    def draw_batch(part: slice, most_messages: float) -> None:
        own = job[part]
        walker = Walker(edges, paths.trie, queries.take(part), most_messages, roots[own])
        step, may_loop, first_node, phase = edges.put(
            np.stack([steps[own], self_loops[own], (own - own[0]) * edges.nodes, phases[part]])
        )
        blind_chance, prior, end_odds = to_device(
            np.hstack(
                [(one.blind_chance, one.prior, one.end_odds) for one in requests[own[0] : own[-1] + 1]]
            ),
            edges.device,
        )

        def is_absent(query: Tensor, node: Tensor) -> Tensor:
            start = walker.start[query]
            is_allowed: Tensor = (node != start) | (may_loop[query] > 0)
            return is_allowed & ~edges.has(start, step[query], node)

        query, node, score, _ = sum_paths(edges, walker, paths, to_partner=False)
        reached = torch.cat([query * edges.nodes + node, query.new_full((1,), 2**63 - 1)])
        guess, row = (
            edges.put(blind[part]),
            torch.arange(len(own), device=edges.device)[:, None].repeat(1, most),
        )
        is_blind = (guess >= 0) & ~find(reached, row * edges.nodes + guess)[1]
        is_blind &= is_absent(row.flatten(), guess.flatten()).view(-1, most)

        kept = where_true(is_absent(query, node))
        query, node = query[kept], node[kept]
        odds = (SHARPNESS * score[kept].clamp(max=200)).exp() * end_odds[first_node[query] + node] + 1e-200
        first = torch.searchsorted(query, torch.arange(len(own) + 1, device=edges.device))
        chance = _chances(query, first.diff(), odds, prior[first_node[query] + node], most - is_blind.sum(1))
        # Systematic sampling: a node is drawn if the running total passes a whole number at it.
        totals = torch.cat([chance.new_zeros(1), chance.cumsum(0)])
        before = totals[:-1] + (phase - totals[first[:-1]])[query]
        column = is_blind.sum(1)[query] + before // _CERTAIN
        is_drawn = ((before + chance) // _CERTAIN > before // _CERTAIN) & (column < most)

        # What is not drawn goes to a spare last column.
        drawn = odds.new_full((len(own), most + 1, 2), -1)
        drawn[row, (is_blind.cumsum(1) - 1).where(is_blind, most)] = torch.stack(
            [guess.double(), 1 / blind_chance[first_node[row] + guess.clamp(min=0)]], 2
        )
        drawn[query, column.where(is_drawn, most)] = torch.stack(
            [node.double(), _CERTAIN / chance.double()], 1
        )
        on_host = drawn[:, :most].cpu().numpy()
        negatives[part], weights[part] = on_host[..., 0], on_host[..., 1].clip(0)

    if len(job):
        edges.in_batches(draw_batch, len(job))
    ends = np.cumsum(sizes)[:-1]
    return list(zip(np.split(negatives, ends), np.split(weights, ends), strict=True))


def _chances(query: Tensor, lengths: Tensor, odds: Tensor, prior: Tensor, room: Tensor) -> Tensor:
    """Each node's, in parts of `_CERTAIN`. Those of a query add up to at most its `room`."""
    if not len(query):
        return query
    totals = sums_in_order(torch.stack([odds, prior], 1), lengths)[query]
    priority = mixed_chance(odds / totals[:, 0], prior / totals[:, 1], lengths[query].double())
    scale = priority.new_zeros(len(lengths))
    for _ in range(SCALING_ROUNDS):
        is_certain = priority * scale[query] >= 1
        sums = sums_in_order(torch.stack([is_certain.double(), priority * ~is_certain], 1), lengths)
        scale = (room - sums[:, 0]) / sums[:, 1]
    chance: Tensor = (priority * scale.where(lengths > room, torch.inf)[query]).clamp(max=1)
    return (chance * _CERTAIN).long()


def _joined(several: list[PathWeights]) -> tuple[PathWeights, Ints]:
    """As one forest, and the root of each."""
    forest, roots = forest_of([one.trie for one in several])
    first_path = np.cumsum([0, *(len(one.holds) for one in several[:-1])])
    shift = first_path.repeat([len(one.trie.step) for one in several])
    holds, graded, damped, mark = map(
        np.concatenate, zip(*((one.holds, one.graded, one.damped, one.mark) for one in several), strict=True)
    )
    trie = forest._replace(path=np.where(forest.path < 0, -1, forest.path + shift))
    return PathWeights(trie, holds, graded, damped, several[0].grades, mark), roots
