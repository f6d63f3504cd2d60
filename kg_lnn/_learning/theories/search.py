"""The one search for clauses: a beam over rows of bits. Relations and nodes bring their own literals and judges."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from kg_lnn._base.arrays import Floats
from .bits import Bits, Sample


class Candidate(NamedTuple):
    """A clause, and the examples that it holds for among those that are still to be covered."""

    seed: int  # where it began, in the caller's own numbers
    added: tuple[int, ...]  # a literal's row, or -1 − row for its negation
    covered: Bits
    known: float
    absent: float
    cost: float
    value: float  # by the judge that chose it


# From a clause, and the known examples, absent ones and cost with each literal added, [as it is or negated, literal]:
# their values, which are -inf where the literal may not be added.
Judge: TypeAlias = Callable[[Candidate, Floats, Floats, Floats], Floats]


class ClauseSearch(NamedTuple):
    sample: Sample
    bits: Bits  # [literal, word]
    costs: Floats  # [as it is or negated, literal]
    most_added: int
    children: int  # how many each judge picks for one clause
    beam: int  # and how many of all its picks go on to the next round

    def refinements(self, starts: Sequence[Candidate], judges: Sequence[Judge]) -> Iterator[Candidate]:
        """The first judge's picks. Any other only keeps promising clauses in the beam."""
        beam, seen = list(starts), set[object]()
        for _ in range(self.most_added):
            picks: list[dict[object, Candidate]] = [{} for _ in judges]
            for clause in (one for one in beam if len(one.added) < self.most_added):
                inside = self.sample.counts(self.bits, clause.covered)
                known, absent = np.stack(
                    [inside, np.maximum(0, [[clause.known], [clause.absent]] - inside)], axis=1
                )
                figures = known, absent, clause.cost + self.costs
                for picked, judge in zip(picks, judges, strict=True):
                    values = judge(clause, *figures)
                    for place in _highest(values, self.children):
                        literal = -1 - place[1] if place[0] else place[1]
                        covered = clause.covered & self.holding([literal])
                        child = Candidate(
                            clause.seed,
                            (*clause.added, literal),
                            covered,
                            *(one[place] for one in (*figures, values)),
                        )
                        picked[_identity(child)] = child
            yield from picks[0].values()
            seen.update(map(_identity, beam))
            ranked = (
                sorted((one for key, one in own.items() if key not in seen), key=lambda one: -one.value)
                for own in picks
            )
            beam = list({_identity(one): one for own in ranked for one in own[: self.beam]}.values())

    def holding(self, literals: Iterable[int]) -> Bits:
        """The examples that all these hold for."""
        bits = self.sample.real
        for literal in literals:
            bits = bits & (self.bits[literal] if literal >= 0 else ~self.bits[-1 - literal])
        return bits


def _identity(clause: Candidate) -> object:
    return clause.seed, frozenset(clause.added)


def _highest(values: Floats, most: int) -> list[tuple[int, int]]:
    flat = values.ravel()
    least = np.partition(flat, -most)[-most] if len(flat) > most else -np.inf
    best = np.flatnonzero((flat >= least) & (flat > -np.inf))
    return [divmod(i, values.shape[1]) for i in best[np.argsort(-flat[best], kind="stable")[:most]].tolist()]
