"""What path rules and templates both offer once they are bound to a graph."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from .._arrays import Floats, Ints
from .._names import Triple
from .._results import Contribution


class Breakdown(NamedTuple):
    bias: float
    contributions: list[Contribution]
    unmet: list[str]  # the most telling rules that do not hold


class Predictor(Protocol):
    """One relation's rules. A pair that the graph holds is always judged with itself hidden."""

    def rankings(self, starts: Ints, *, from_tail: bool) -> Floats:
        """[start, node]: scores that order each start's answers."""
        ...

    def scores(self, heads: Ints, tails: Ints) -> Floats: ...

    def answer_scores(self, start: int, answers: Ints, *, from_tail: bool) -> Floats:
        """`scores` for absent pairs that share an end."""
        ...

    def new_pairs(self, cutoff: float, threads: int) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Batches of heads, tails and scores, by head and then by falling score."""
        ...

    def breakdown(self, head: int, tail: int, most_paths: int, traced: int | None = None) -> Breakdown:
        """If `traced` is given, paths need only be found for that many of the rules that add most."""
        ...

    def reasons(self, heads: Ints, tails: Ints) -> list[tuple[str, tuple[Triple, ...]] | None]:
        """For each pair, the rule that adds most and one path of it."""
        ...
