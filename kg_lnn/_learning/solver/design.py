"""The design matrix: the truth of every term for every example."""

from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import kernel
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.cpu.conditions import listed_conditions
from kg_lnn._grounding.queries import Queries, hiding_nothing, joined
from kg_lnn._learning.examples import Examples
from kg_lnn._rules.tree import truth
from .problem import GRADES, Labels, Matrix

_LEAST_CONDITIONS, _MOST_CONDITIONS, _FACTS_FOR_CONDITION = 8, 64, 4

# While fitting, a count is rounded to the nearest of these. A pair and a term then need one entry for
# all grades. Inference uses exact counts.
_LEVELS = np.unique(np.round(np.concatenate([1.25 ** np.arange(18), 50 * 1.5 ** np.arange(1, 14)])))
_LEVEL_OF = np.searchsorted(np.sqrt(_LEVELS[:-1] * _LEVELS[1:]), np.arange(_LEVELS[-1] + 1)).astype(np.int32)
_TRUTHS = np.array([[truth(offset, count) for offset in GRADES] for count in _LEVELS], np.float32)


class Counts(NamedTuple):
    """How often some terms hold, with an entry for each cell and term that holds there."""

    cell: Ints  # query * width + column of the examples
    term: Ints
    times: Floats
    first_term: int = 0  # to add to each term
    offset: float = 0  # to add to each count
    graded_only: bool = False  # then a count of 1 has no truth


class Design(NamedTuple):
    matrix: Matrix
    conditions: list[
        Ints
    ]  # on the far end, and perhaps on the start. Their terms come after those that were given


def build_design(
    graph: IndexedGraph, examples: Examples, given: list[Counts], terms: int, *, both_ends: bool
) -> Design:
    """Many pairs share an end, so conditions are summed once for each end and then added to its pairs."""
    query, column = examples.pairs
    nodes, node_row = np.unique(examples.ends[query, column], return_inverse=True)
    far = joined(examples.queries.turned(), hiding_nothing(nodes, examples.queries.hidden.shape[1]))
    sides = [(far, np.where(column == 0, query, len(examples.ends) + node_row)), (examples.queries, query)]
    conditions, parts, pair_rows, shared = [], list[Counts](), [], 0
    for ends, rows in sides[: 1 + both_ends]:
        chosen, (row, term, count) = _common_conditions(graph, ends, rows, column == 0)
        conditions.append(chosen)
        parts.append(Counts(shared + row, term, count, terms))
        pair_rows.append(shared + rows)
        terms, shared = terms + len(chosen), shared + len(ends.start)

    row_of = np.append(np.arange(shared), shared + np.cumsum(examples.ends >= 0) - 1)
    listed = [(row_of, part) for part in parts] + [(row_of[shared:], part) for part in given]
    start, column_of = np.zeros(shared + len(query) + 1, np.int64), np.zeros(terms * len(_LEVELS), np.int32)
    members = np.empty(sum(len(part.cell) for _, part in listed) + len(query) * len(pair_rows), np.int32)
    for rows, part in listed:
        _enter(rows, _typed(part), _LEVEL_OF, start, column_of, members[:0])
    start[shared:-1] += len(pair_rows)
    np.cumsum(start, out=start)
    used = np.flatnonzero(column_of)
    column_of[used] = np.arange(len(used))
    for rows in pair_rows:
        start[shared:-1] -= 1
        members[start[shared:-1]] = len(used) + rows
    for rows, part in listed:
        _enter(rows, _typed(part), _LEVEL_OF, start, column_of, members)
    term, level = np.divmod(used, len(_LEVELS))
    return Design(Matrix(term, _TRUTHS[level], start, members[: start[-1]], shared), conditions)


def labels_of(examples: Examples, *, ranking: bool) -> Labels:
    query, column = examples.pairs
    start = np.searchsorted(query, np.arange(len(examples.ends) + 1))
    return Labels(ranking, start, column == 0, examples.weight[query, column], examples.fold[query, column])


def column_totals(matrix: Matrix, values: Floats) -> Floats:
    """[column]: the sum of `values`, [pair], over the pairs that have it."""
    columns, sizes, first = len(matrix.term), np.diff(matrix.start), matrix.start[matrix.shared]
    direct = np.bincount(
        matrix.members[first:], values.repeat(sizes[matrix.shared :]), columns + matrix.shared
    )
    by_end = np.bincount(matrix.members[:first], direct[columns:].repeat(sizes[: matrix.shared]), columns)
    return np.asarray(direct[:columns] + by_end, np.float64)


def _typed(part: Counts) -> Counts:
    """One type for each field, so that the kernel is compiled once."""
    cell, term = (np.ascontiguousarray(values, np.int32) for values in part[:2])
    return Counts(
        cell,
        term,
        np.ascontiguousarray(part.times, np.float64),
        part.first_term,
        float(part.offset),
        part.graded_only,
    )


@kernel
def _enter(row_of: Ints, part: Counts, level_of: Ints, start: Ints, column_of: Ints, members: Ints) -> None:
    """With no room in `members`, it counts each row's entries in `start` and marks the columns that are used.

    Otherwise `start` has each row's end, and moves back as the row is filled.
    """
    levels = level_of[-1] + 1
    for i in range(len(part.cell)):
        level = level_of[int(min(part.times[i] + part.offset + 0.5, len(level_of) - 1))]
        row, key = row_of[part.cell[i]], (part.first_term + part.term[i]) * levels + level
        if not level and part.graded_only:
            continue
        if len(members):
            start[row] -= 1
            members[start[row]] = column_of[key]
        else:
            start[row] += 1
            column_of[key] = 1


def _common_conditions(
    graph: IndexedGraph, ends: Queries, rows: Ints, known: np.ndarray
) -> tuple[Ints, tuple[Ints, Ints, Floats]]:
    """The conditions that hold most often among the known facts or among the absent pairs.

    It also returns their entries, as the one of `ends`, the place among those conditions, and the count.
    """
    start, condition, count = listed_conditions(graph.conditions, ends)
    row = np.repeat(np.arange(len(ends.start)), np.diff(start))
    uses = np.zeros(len(ends.start))
    for part in (rows[known], rows[~known]):
        uses += np.bincount(part, minlength=len(uses)) / max(1, len(part))
    share = np.bincount(condition, uses[row], graph.conditions.degree + 1)
    most = min(_MOST_CONDITIONS, _LEAST_CONDITIONS + np.count_nonzero(known) // _FACTS_FOR_CONDITION)
    chosen = np.flatnonzero(share)
    chosen = np.sort(chosen[np.argsort(-share[chosen], kind="stable")[:most]])
    place = np.full(len(share), -1, np.int32)
    place[chosen] = np.arange(len(chosen))
    kept = np.flatnonzero(place[condition] >= 0)
    return chosen, (row[kept], place[condition[kept]], count[kept])
