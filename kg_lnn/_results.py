"""What a model returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ._names import Node, Triple, node_text
from ._notebook import html_table

_RULES_IN_NOTEBOOK = 200


@dataclass(frozen=True, slots=True)
class Fact:
    """A scored fact.

    `score` is the weighted sum of the rules. `confidence` is the share of pairs scoring like it that
    the graph already held, which is not the probability that the fact is true. With `explain=True`,
    `rule` is the rule that adds most and `path` the facts of one of its groundings.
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
    """An answer to a query. `score` orders the answers to this query alone; the rest is as in `Fact`."""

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
    importance: float
    examples: tuple[tuple[str, ...], ...]  # the ends of some supporting facts, by display name
    formula: str | None  # the whole weighted template that the rule is a branch of

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return RuleList([self])._repr_html_()


class RuleList(list[Rule]):
    """A list that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        rows: Iterable[list[str | float]] = (
            [
                rule.text,
                rule.weight,
                rule.importance,
                rule.support,
                rule.confidence,
                rule.pca_confidence,
                rule.head_coverage,
            ]
            for rule in self[:_RULES_IN_NOTEBOOK]
        )
        columns = ["rule", "weight", "importance", "support", "confidence", "PCA confidence", "head coverage"]
        return html_table(f"{min(len(self), _RULES_IN_NOTEBOOK):,} of {len(self):,} rules", columns, rows)


@dataclass(frozen=True, slots=True)
class Contribution:
    """What a body that holds `count` times adds to one fact's score. If negative, it speaks against the fact."""

    rule: str
    contribution: float
    count: int
    paths: tuple[tuple[Triple, ...], ...]


@dataclass(frozen=True, slots=True)
class Explanation:
    """`score` is `bias` plus the contributions of `rules`. A fact that is `known` was hidden for this."""

    head: Node
    relation: str
    tail: Node
    confidence: float
    score: float
    known: bool
    bias: float
    rules: tuple[Contribution, ...]  # from the most positive to the most negative
    unmet: tuple[str, ...]  # leading rules that do not hold for the fact
    _labels: Mapping[Node, str] = field(repr=False, compare=False)

    def _repr_html_(self) -> str:
        rows: list[list[str | float]] = [
            [one.rule, one.contribution, path_text(one.paths[0], self._labels) if one.paths else ""]
            for one in self.rules
        ]
        rows.append(["bias", self.bias, ""])
        rows.extend([rule, 0.0, "does not hold"] for rule in self.unmet)
        fact = path_text(((self.head, self.relation, self.tail),), self._labels)
        return html_table(
            f"{fact}: score {self.score:.2f}, confidence {self.confidence:.2f}",
            ["rule", "adds", "path"],
            rows,
        )


def path_text(path: tuple[Triple, ...], labels: Mapping[Node, str]) -> str:
    def shown(name: Node) -> str:
        return labels.get(name) or node_text(name)

    return ", ".join(f"{shown(relation)}({shown(head)}, {shown(tail)})" for head, relation, tail in path)
