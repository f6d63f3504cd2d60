"""Grounds a formula for a batch of queries, on any torch device.

Which tuples a formula generates does not depend on its weights. So grounding works out all indices once
and returns a function that does only arithmetic, which training calls at every step.

An AND takes one operand at a time and drops each variable by a maximum as soon as no later operand needs
it. On a chain or tree that is max-plus message passing. On any other shape more variables stay in play,
and it is a sparse join.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from kg_lnn._base.arrays import Ints
from kg_lnn._base.devices import spans, to_device, too_large
from kg_lnn._grounding.comparisons import witness_rows
from kg_lnn._rules.formulas import choices, free_variables, join_order
from kg_lnn._rules.printer import shape_text
from kg_lnn._rules.tree import And, Atom, Compare, Exists, Formula, Not, Or, Slot
from .arithmetic import Arithmetic
from .tuples import Facts

# Tuples take about 100 bytes each while they are grounded.
MOST_TUPLES = 10_000_000
_NO_LEAF = Atom("", ())

Columns: TypeAlias = dict[str, Tensor]


class Grounding(NamedTuple):
    """One entry for each way in which a formula extends a row of bound variables."""

    row: Tensor
    columns: Columns  # the variables that it binds
    score: Callable[[Arithmetic], Tensor]  # its value before the clamp


class Batch(NamedTuple):
    queries: slice
    grounding: Grounding
    tuples: int  # made on the way
    largest: Atom | Slot  # the leaf that made most


class TooLargeError(Exception):
    def __init__(self, leaf: Atom | Slot) -> None:
        super().__init__(
            f"the join at {shape_text(leaf)} is too large for memory, which allows {MOST_TUPLES:,} tuples at a "
            "time; narrow the slots' domains, or let the atoms share more variables"
        )
        name = leaf.predicate if isinstance(leaf, Atom) else f"?{leaf.name}"
        self.place = (name, leaf.variables), name


def ground(
    facts: Facts, formula: Formula, bound: dict[str, Ints], hidden: Ints, batch_tuples: int = MOST_TUPLES // 4
) -> Iterator[Batch]:
    """Query q binds each variable to `bound[variable][q]`, and does not see the fact numbered `hidden[q]`.

    Raises:
        TooLargeError: One query alone makes more than `MOST_TUPLES`.
        KgLnnError: One query alone does not fit in the device's memory.
    """
    first, size = 0, 256
    while first < len(hidden):
        queries = slice(first, min(first + size, len(hidden)))
        count = queries.stop - first
        joiner = _Joiner(facts, MOST_TUPLES if count == 1 else min(MOST_TUPLES, 4 * batch_tuples))
        try:
            columns = {
                name: to_device(nodes[queries].astype(np.int64), facts.device)
                for name, nodes in bound.items()
            }
            grounding = joiner.ground(
                formula, to_device(hidden[queries].astype(np.int64), facts.device), columns
            )
        except TooLargeError:
            if count == 1:
                raise
            size = max(1, count // 8)
            continue
        except torch.cuda.OutOfMemoryError:
            if count == 1:
                raise too_large("the grounding of one query") from None
            size = count // 2
            continue
        yield Batch(
            queries, grounding, joiner.tuples, max(joiner.made, key=joiner.made.__getitem__, default=_NO_LEAF)
        )
        first, size = queries.stop, max(1, min(64 * count, count * batch_tuples // (joiner.tuples + 1)))


class _Joiner:
    def __init__(self, facts: Facts, most_tuples: int) -> None:
        self._facts, self._most_tuples = facts, most_tuples
        self.made: Counter[Atom | Slot] = Counter()

    @property
    def tuples(self) -> int:
        return self.made.total()

    def ground(self, formula: Formula, hidden: Tensor, bound: Columns) -> Grounding:
        match formula:
            case Atom() | Slot():
                return self._leaf(formula, hidden, bound)
            case Compare():
                return self._comparison(formula, bound)
            case And():
                return self._and(formula, hidden, bound, set())
            case Exists(variables, And() as inner):
                return self._and(inner, hidden, bound, set(variables))
            case Exists(variables, inner):
                return self._dropping(self.ground(inner, hidden, bound), set(variables))
            case Or():
                return self._or(formula, hidden, bound)
        assert isinstance(formula, Not)
        part = self.ground(formula.operand, hidden, bound)
        return Grounding(
            _count_up(hidden), {}, lambda a: 1 - _sums(a.clamp(part.score(a)), part.row, len(hidden))
        )

    def _comparison(self, test: Compare, bound: Columns) -> Grounding:
        """It keeps the rows that pass, with the truth 1."""
        facts = self._facts
        rows = witness_rows(facts.graph, test, [bound[v].cpu().numpy() for v in test.variables])
        kept = np.flatnonzero(rows[:, 0] >= 0)
        numbers = to_device(facts.count + rows[kept].ravel(), facts.device)
        shares = torch.full_like(numbers, 1 / rows.shape[1], dtype=torch.float64)
        return Grounding(
            to_device(kept, facts.device),
            {},
            lambda a: a.facts(shares, numbers).reshape(-1, rows.shape[1]).sum(dim=1),
        )

    def _leaf(self, leaf: Atom | Slot, hidden: Tensor, bound: Columns) -> Grounding:
        table, nodes = self._facts.table(leaf), self._facts.nodes
        row, pair = self._matches(leaf, hidden, bound)
        # Rows share a pair's value, so a PRED is worked out once for each pair. Only a row that hides one
        # of the pair's facts needs a value of its own.
        pairs, place = pair.unique(return_inverse=True)
        owner, entry = spans(
            table.entry_start[pairs], table.entry_start[pairs + 1] - table.entry_start[pairs]
        )
        entry_keys = torch.cat(
            [owner * self._facts.count + table.fact[entry], owner.new_full((1,), 2**62)]
        ).sort()[0]
        wanted = place * self._facts.count + hidden[row]
        hides = (
            (entry_keys[torch.searchsorted(entry_keys, wanted)] == wanted) & (hidden[row] >= 0)
        ).nonzero()[:, 0]
        low = table.entry_start[pair[hides]]
        own_owner, own_entry = spans(low, table.entry_start[pair[hides] + 1] - low)
        seen = (table.fact[own_entry] != hidden[row[hides]][own_owner]).nonzero()[:, 0]
        place[hides] = len(pairs) + _count_up(hides)
        owner, entry = torch.cat([owner, len(pairs) + own_owner[seen]]), torch.cat([entry, own_entry[seen]])
        values = len(pairs) + len(hides)
        kept = (_sums(torch.ones_like(owner), owner, values)[place] > 0).nonzero()[:, 0]
        row, pair, place = row[kept], pair[kept], place[kept]

        choice, truth, fact = table.choice[entry], table.truth[entry], table.fact[entry]
        negated = [i + 1 for i, (_, is_negated) in enumerate(choices(leaf)) if is_negated]
        matched = row

        def score(a: Arithmetic) -> Tensor:
            if isinstance(leaf, Atom):
                return _sums(a.facts(truth, fact), owner, values).index_select(0, place)
            point = a.parameters(leaf)
            terms = a.facts(truth, fact) * point[1:].index_select(0, choice)
            sums = _sums(terms, owner, values).index_select(0, place)
            if negated:
                sums = _sums(sums, matched, len(hidden)) + point[negated].sum()
            return sums + (1 - point[0])

        if negated:
            return Grounding(_count_up(hidden), {}, score)
        ends = {leaf.variables[0]: table.key[pair] // nodes, leaf.variables[-1]: table.key[pair] % nodes}
        return Grounding(row, {name: column for name, column in ends.items() if name not in bound}, score)

    def _matches(self, leaf: Atom | Slot, hidden: Tensor, bound: Columns) -> tuple[Tensor, Tensor]:
        """Each row and pair of the leaf's table that agree on the bound variables."""
        table, nodes = self._facts.table(leaf), self._facts.nodes
        first, second = bound.get(leaf.variables[0]), bound.get(leaf.variables[-1])
        if first is not None and second is not None:
            pair = torch.searchsorted(table.key, first * nodes + second)
            row = (table.key[pair] == first * nodes + second).nonzero()[:, 0]
            self.made[leaf] += len(row)
            return row, pair[row]
        keys, known = (table.key, first) if second is None else (table.turned_key, second)
        if known is None:
            low, high = torch.zeros_like(hidden), torch.full_like(hidden, len(table.turned_key))
        else:
            low, high = torch.searchsorted(keys, known * nodes), torch.searchsorted(keys, (known + 1) * nodes)
        self.made[leaf] += int((high - low).sum())
        if self.tuples > self._most_tuples:
            raise TooLargeError(leaf)
        row, position = spans(low, high - low)
        return row, position if second is None else table.turned_pair[position]

    def _and(self, formula: And, hidden: Tensor, bound: Columns, dropped: Set[str]) -> Grounding:
        order = join_order(formula, bound.keys(), dropped)
        joined = Grounding(_count_up(hidden), {}, lambda a: hidden.new_zeros(len(hidden), dtype=a.dtype))
        for position, i in enumerate(order):
            operand = formula.operands[i]
            known = {name: bound[name][joined.row] for name in free_variables(operand) if name in bound}
            part = self.ground(operand, hidden[joined.row], known | joined.columns)
            needed = {
                name for later in order[position + 1 :] for name in free_variables(formula.operands[later])
            }
            joined = self._dropping(_extended(joined, part, formula, i), dropped - needed)
        total = joined.score
        return joined._replace(score=lambda a: total(a) + a.parameters(formula)[0])

    def _or(self, formula: Or, hidden: Tensor, bound: Columns) -> Grounding:
        parts = [self.ground(operand, hidden, bound) for operand in formula.operands]
        row = torch.cat([part.row for part in parts])
        columns = {name: torch.cat([part.columns[name] for part in parts]) for name in parts[0].columns}
        group, member = self._groups(row, list(columns.values()))

        def score(a: Arithmetic) -> Tensor:
            point = a.parameters(formula)
            terms = [weight * a.clamp(part.score(a)) for weight, part in zip(point[1:], parts, strict=True)]
            return _sums(torch.cat(terms), group, len(member)) + (1 - point[0])

        return Grounding(row[member], {name: column[member] for name, column in columns.items()}, score)

    def _dropping(self, part: Grounding, variables: Set[str]) -> Grounding:
        kept = {name: column for name, column in part.columns.items() if name not in variables}
        if len(kept) == len(part.columns):
            return part
        group, member = self._groups(part.row, list(kept.values()))
        columns, score = {name: column[member] for name, column in kept.items()}, part.score
        return Grounding(part.row[member], columns, lambda a: a.maximum(score(a), group, len(member)))

    def _groups(self, row: Tensor, columns: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Numbers the distinct tuples, and picks one member of each group."""
        distinct, group = row.unique(return_inverse=True)
        for column in columns:
            distinct, group = (group * self._facts.nodes + column).unique(return_inverse=True)
        return group, torch.empty_like(distinct).scatter_(0, group, _count_up(group))


def _extended(joined: Grounding, part: Grounding, formula: And, operand: int) -> Grounding:
    """Adds one operand's term, −w (1 − x), to the sum so far."""
    before, own, row = joined.score, part.score, part.row

    def score(a: Arithmetic) -> Tensor:
        return before(a).index_select(0, row) + a.parameters(formula)[1 + operand] * (a.clamp(own(a)) - 1)

    columns = {name: column[row] for name, column in joined.columns.items()}
    return Grounding(joined.row[row], columns | part.columns, score)


def _sums(values: Tensor, group: Tensor, groups: int) -> Tensor:
    return values.new_zeros(groups).index_add(0, group, values)


def _count_up(like: Tensor) -> Tensor:
    return torch.arange(len(like), device=like.device)
