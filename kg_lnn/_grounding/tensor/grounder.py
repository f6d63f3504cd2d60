"""Counts walks between given pairs, on any torch device. The relations of a group share their rounds."""

from typing import NamedTuple

import numpy as np
import torch

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.lockstep import Rank, together
from kg_lnn._graph.adjacency import Adjacency
from kg_lnn._grounding.interface import WalkCounts
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.trie import Trie
from .edges import Edges, all_joined, closed, find, where_true
from .walks import Walker, forest_of


class Job(NamedTuple):
    """The arguments of one `Grounder.count`."""

    trie: Trie
    queries: Queries
    ends: Ints


class TensorGrounder:
    def __init__(self, adjacency: Adjacency, device: torch.device, most_messages: int | None = None) -> None:
        """A batch with a round of more than `most_messages` is halved. By default, free memory decides."""
        self.edges = Edges(adjacency, device, most_messages)

    def count(self, trie: Trie, queries: Queries, ends: Ints) -> WalkCounts:
        return together(self.count_all, Job(trie, queries, ends), Rank.WALKS)

    def count_all(self, jobs: list[Job]) -> list[WalkCounts]:
        """Walks the jobs' tries as one forest. Queries, and the cells of `ends`, are numbered through all jobs."""
        edges, sizes = self.edges, [len(job.ends) for job in jobs]
        (forest, roots), queries = (
            forest_of([job.trie for job in jobs]),
            all_joined([job.queries for job in jobs]),
        )
        roots, cells = roots.repeat(sizes), np.cumsum([0, *(job.ends.size for job in jobs)])
        ends = np.concatenate([job.ends.ravel() for job in jobs])
        query = np.arange(len(roots)).repeat(np.repeat([job.ends.shape[1] for job in jobs], sizes))
        listed = np.flatnonzero(ends >= 0)
        keys = query[listed] * edges.nodes + ends[listed]
        order = np.argsort(keys)
        keys, listed = keys[order], listed[order]

        def count_batch(part: slice, most: float) -> tuple[Ints, Floats]:
            low, high = np.searchsorted(keys, [part.start * edges.nodes, part.stop * edges.nodes])
            wanted, found = edges.put(closed(keys[low:high] - part.start * edges.nodes)), []
            walker = Walker(edges, forest, queries.take(part), most, roots[part])
            for frontier in walker.frontiers():
                place, is_wanted = find(wanted, frontier.query * edges.nodes + frontier.node)
                path = walker.path[frontier.entry]
                kept = where_true(is_wanted & (path >= 0))
                found.append((place[kept], path[kept], frontier.walks[kept]))
            place, path, walks = map(torch.cat, zip(*found, strict=True))
            # Each job's entries then lie together, in an order that does not depend on the batches.
            place, order = place.sort(stable=True)
            return torch.stack([place + int(low), path[order]]).cpu().numpy(), walks[order].cpu().numpy()

        batches = edges.in_batches(count_batch, len(roots))
        place, path = np.hstack([one[0] for one in batches])
        walks = np.vstack([one[1] for one in batches])
        bounds = np.searchsorted(place, np.searchsorted(keys, np.cumsum([0, *sizes]) * edges.nodes))
        return [
            WalkCounts(
                (listed[place[low:high]] - first).astype(np.int32),
                path[low:high].astype(np.int32),
                walks[low:high, 0].copy(),
                walks[low:high, -1] * job.trie.damped,
            )
            for job, first, low, high in zip(jobs, cells, bounds, bounds[1:], strict=False)
        ]
