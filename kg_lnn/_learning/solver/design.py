"""The design matrix: the truth of every body for every example, as a linear map from weights to scores."""

import numpy as np
import torch
from scipy import sparse
from scipy.linalg import block_diag
from torch import Tensor

from kg_lnn._base.arrays import Ints
from kg_lnn._base.devices import to_device
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.cpu.conditions import conditions_at_start
from kg_lnn._grounding.interface import Grounder, WalkCounts
from kg_lnn._grounding.trie import Trie
from kg_lnn._learning.examples import Examples
from kg_lnn._rules.tree import truth
from .binary_matrix import BinaryMatrix

GRADES = (None, 3, 60, 1000)
_MOST_CONDITIONS = 64

# While fitting, a count is rounded to the nearest of these. A pair and a body then need one entry for
# all grades. Inference uses exact counts.
_LEVELS = np.unique(np.round(np.concatenate([1.25 ** np.arange(18), 50 * 1.5 ** np.arange(1, 14)])))
_LEVEL_OF = np.searchsorted(np.sqrt(_LEVELS[:-1] * _LEVELS[1:]), np.arange(_LEVELS[-1] + 1)).astype(np.int32)
_TRUTHS = np.array([[truth(offset, count) for offset in GRADES] for count in _LEVELS], np.float32)
# Damped counts have levels and grades of their own, after the plain ones. "Holds" is not repeated.
_TRUTHS_WITH_DAMPED = block_diag(_TRUTHS, _TRUTHS[:, 1:])


class Design:
    """Bodies are numbered: the paths, the conditions on the far end, then those on the start.

    Many pairs share an end, so conditions are summed once for each end and then added to its pairs.
    """

    def __init__(
        self,
        graph: IndexedGraph,
        grounder: Grounder,
        trie: Trie,
        examples: Examples,
        *,
        mirrors: list[int],
        both_ends: bool,
        damped: bool = False,
    ) -> None:
        pair, path, level = _levels(grounder, trie, examples, mirrors)
        if damped:
            # Both list the same pairs and paths, so taking turns keeps them sorted by pair.
            damped_level = _levels(grounder, trie._replace(damped=True), examples, mirrors)[2]
            both = torch.stack([level, damped_level + len(_LEVELS)], dim=1).ravel()
            # The first damped level has no truth.
            kept = (both != len(_LEVELS)).nonzero()[:, 0]
            pair, path, level = pair[kept // 2], path[kept // 2], both[kept]
        self.device = device = pair.device
        query, column = examples.pairs
        row_of = to_device((np.cumsum(examples.ends >= 0) - 1).astype(np.int32), device)

        table = graph.conditions
        nodes, node_row = np.unique(examples.ends[query, column], return_inverse=True)
        far = sparse.vstack(
            [conditions_at_start(table, examples.queries.turned()), table.by_node[nodes]], format="csr"
        )
        sides = [(far, np.where(column == 0, query, len(examples.ends) + node_row))]
        if both_ends:
            sides.append((conditions_at_start(table, examples.queries), query))
        self.conditions = [_common_conditions(held, rows, column == 0) for held, rows in sides]
        blocks = [held[:, chosen] for (held, _), chosen in zip(sides, self.conditions, strict=True)]
        ends = sparse.block_diag(blocks, format="csr").tocoo()
        end_of = np.column_stack([rows + i * far.shape[0] for i, (_, rows) in enumerate(sides)])

        self.path_count = int(trie.path.max()) + 1
        self.body_count = self.path_count + ends.shape[1]
        self._truths = to_device(_TRUTHS_WITH_DAMPED if damped else _TRUTHS, device)
        self.grade_count = self._truths.shape[1]
        # A column stands for a level and a body.
        columns = len(self._truths) * self.body_count
        path_columns = level * self.body_count + path
        self._paths = BinaryMatrix(row_of.index_select(0, pair), path_columns, len(query), columns)
        end_levels = _LEVEL_OF[np.minimum(ends.data, _LEVELS[-1]).astype(np.int32)]
        end_columns = end_levels * self.body_count + self.path_count + ends.col
        self._ends = BinaryMatrix(
            to_device(ends.row, device), to_device(end_columns, device), ends.shape[0], columns
        )
        rows = np.repeat(np.arange(len(query)), len(sides))
        self._pair_ends = BinaryMatrix(
            to_device(rows, device), to_device(end_of.ravel(), device), len(query), ends.shape[0]
        )

    def scores(self, weights: Tensor) -> Tensor:
        """[models, grades · bodies] → [pairs, models]"""
        by_level = (self._truths @ weights.T.reshape(self.grade_count, -1)).view(-1, len(weights))
        return self._pair_ends.times(self._ends.times(by_level), into=self._paths.times(by_level))

    def totals(self, values: Tensor, power: int = 1) -> Tensor:
        """[pairs, models] → [models, grades · bodies]: the sum over pairs of value × truth^power."""
        by_end = self._pair_ends.transposed_times(values)
        by_level = self._ends.transposed_times(by_end, into=self._paths.transposed_times(values))
        truths = self._truths if power == 1 else self._truths**power
        return (truths.T @ by_level.view(len(truths), -1)).view(-1, values.shape[1]).T


def _levels(
    grounder: Grounder, trie: Trie, examples: Examples, mirrors: list[int]
) -> tuple[Tensor, Tensor, Tensor]:
    """Each pair and path with a walk, and the level of its count."""
    counts = grounder.count(trie, examples.queries, examples.ends)
    if mirrors:
        counts = _without_mirrors_of_negatives(counts, examples, mirrors)
    walks = (counts.walks + 1).round_() if trie.damped else counts.walks
    level = to_device(_LEVEL_OF, walks.device).index_select(0, walks.clamp(max=_LEVELS[-1]).int())
    return counts.pair, counts.path, level


def _without_mirrors_of_negatives(counts: WalkCounts, examples: Examples, mirrors: list[int]) -> WalkCounts:
    """Where a known fact's mirror is hidden, its negatives' must be too, or having one would count against a pair."""
    device = counts.pair.device
    hides = to_device((examples.queries.hidden[:, 1:] >= 0).any(axis=1), device)
    is_mirror = torch.isin(counts.path, to_device(mirrors, device))
    shown = (~(is_mirror & hides[counts.pair.long() // examples.ends.shape[1]])).nonzero()[:, 0]
    return WalkCounts(*(part[shown] for part in counts))


def _common_conditions(held: sparse.csr_array, rows: Ints, known: np.ndarray) -> Ints:
    """The conditions that hold most often among the known facts or among the absent pairs."""
    share = np.zeros(held.shape[1])
    for part in (rows[known], rows[~known]):
        uses = np.bincount(part, minlength=held.shape[0]) / max(1, len(part))
        share += (held > 0).T @ uses
    chosen = np.argsort(-share, kind="stable")[:_MOST_CONDITIONS]
    return np.sort(chosen[share[chosen] > 0.005])
