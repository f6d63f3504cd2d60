"""What a model returns."""

from dataclasses import dataclass

from ._names import Node, Triple


@dataclass(frozen=True, slots=True)
class Fact:
    """A scored fact.

    `score` is the weighted sum of the rules. `confidence` is the share of pairs scoring like it that
    the graph already held, which is not the probability that the fact is true.
    """

    head: Node
    relation: str
    tail: Node
    confidence: float
    score: float
    rule: str | None = None
    path: tuple[Triple, ...] | None = None


@dataclass(frozen=True, slots=True)
class Answer:
    """An answer to a query. `score` orders the answers to this query alone; `confidence` is the fact's."""

    entity: Node
    confidence: float
    score: float
    rule: str | None = None
    path: tuple[Triple, ...] | None = None


@dataclass(frozen=True, slots=True)
class Rule:
    """A body and what it adds to a fact's score. A negated rule has the counts of the plain body."""

    relation: str
    text: str
    weight: float
    negated: bool
    support: int
    confidence: float
    pca_confidence: float
    head_coverage: float
    estimated: bool

    def __str__(self) -> str:
        return self.text
