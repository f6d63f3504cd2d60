"""What theories, wide sums and templates all offer once they are bound to a graph."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._graph.names import Triple
from kg_lnn._rules.model import Task
from .results import Contribution

# A rule is strong for a pair if it has this share of the highest confidence among the rules that hold for it.
STRONG_SHARE = 0.85

Reason: TypeAlias = tuple[str, tuple[Triple, ...]]  # a rule, and facts that make it hold


class Breakdown(NamedTuple):
    bias: float
    contributions: list[Contribution]  # the reason, and then from the most positive to the most negative
    unmet: list[str]  # the most telling rules that do not hold


class Predictor(Protocol):
    """One relation's rules. A pair that the graph holds is always judged with itself hidden."""

    def rankings(self, starts: Ints, *, from_tail: bool) -> Floats:
        """[start, node]: scores that order each start's answers. The starts are distinct and sorted."""
        ...

    def scores(self, heads: Ints, tails: Ints, mirrors: Sequence[int] = ()) -> Floats:
        """The pair's links by the steps `mirrors` are hidden too, unless the rules are a template."""
        ...

    def tie_breaks(self, heads: Ints, tails: Ints) -> Floats:
        """Orders pairs that have the same score, the least plausible first."""
        ...

    def answer_scores(self, start: int, answers: Ints, *, from_tail: bool) -> Floats:
        """`scores` for absent pairs that share an end."""
        ...

    def new_pairs(self, cutoff: float, threads: int) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Batches of heads, tails and scores, by head and then by falling score."""
        ...

    def breakdown(self, head: int, tail: int, most_paths: int, traced: int | None = None) -> Breakdown:
        """If `traced` is given, paths need only be found for that many of the rules that add most."""
        ...

    def reasons(self, heads: Ints, tails: Ints, task: Task = "fact") -> list[Reason | None]:
        """For each pair, its simplest strong rule. If no rule for facts holds, one of the ranking `task` will do."""
        ...

    def pairs_by_rule(self, heads: Ints, tails: Ints) -> dict[str, Ints]:
        """By the text of a rule that speaks for facts, the positions of the pairs that it holds for."""
        ...
