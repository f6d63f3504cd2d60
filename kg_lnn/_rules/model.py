"""What a model holds: for each target a network, its bodies' statistics and a map from scores to confidences.

The annotated types are what a model file is checked against.
"""

import bisect
import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, TypeAlias, TypeVar, get_args

from msgspec import Meta

from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.names import Vocabulary
from kg_lnn._graph.origin import Origin
from .formulas import atoms_in, comparisons_in, nodes_in
from .schema import Axiom, Shape
from .tree import (
    UNDIRECTED,
    Body,
    Clause,
    Constraint,
    Head,
    HeadKind,
    Is,
    Pred,
    RelationHead,
    generates,
    truth,
)

# Deciding on single facts, ranking tails for a head, and ranking heads for a tail.
Task: TypeAlias = Literal["fact", "tail", "head"]
TASKS: tuple[Task, ...] = ("fact", "tail", "head")
LONGEST_PATH = 6
DEFAULT_MIN_CONFIDENCE = DEFAULT_MIN_PROBABILITY = 0.6
RESTATING_SHARE = 0.95  # of a path's pairs that are facts, if it restates the relation
MOST_PASSES = 100
ALL_PASSES = MOST_PASSES + 1  # the last may add nothing
# The scores of two values tie if they are closer than this, since a database may add weights up in another order.
TIE = 1e-6
Effort: TypeAlias = Literal["quick", "normal", "thorough"]
RuleSetName: TypeAlias = Literal["auto", "short", "wide"]
Matches: TypeAlias = Literal["", "one", "many"]
Source: TypeAlias = Literal["learned", "owl", "given"]
EFFORTS, RULE_SETS = get_args(Effort), get_args(RuleSetName)
LEARNED, FROM_OWL, GIVEN = get_args(Source)

Count: TypeAlias = Annotated[int, Meta(ge=0, le=10**18)]
Positive: TypeAlias = Annotated[int, Meta(ge=1, le=10**18)]
Number: TypeAlias = Annotated[float, Meta(gt=-1e18, lt=1e18)]
Weight: TypeAlias = Annotated[float, Meta(ge=0, lt=1e18)]
Share: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
_Body = TypeVar("_Body")


@dataclass(frozen=True, slots=True)
class Statistics:
    """Of one body taken alone, with each known fact hidden while it is checked."""

    support: Count  # known facts for which the body holds
    absent: Count  # other pairs for which it holds
    absent_pca: Count  # those of them whose head has some fact of the relation
    count: Positive  # how many times it holds for a typical supporting fact
    estimated: bool
    importance: Weight = 0.0  # its share of the gap in score between known facts and absent pairs
    examples: tuple[tuple[str, ...], ...] = ()  # the ends of some supporting facts, which older files hold

    @property
    def confidence(self) -> float:
        return self.support / max(1, self.support + self.absent)


@dataclass(frozen=True)
class ConfidenceMap:
    """A non-decreasing function of the score: linear between its points, and flat beyond them."""

    scores: tuple[Number, ...] = (0.0,)
    confidences: tuple[Share, ...] = (0.0,)

    @property
    def is_stepwise(self) -> bool:
        """Whether it rises only in steps that are narrower than the weights' last digit."""
        points = itertools.pairwise(zip(self.scores, self.confidences, strict=True))
        return all(low[1] == high[1] or high[0] - low[0] < 5e-5 for low, high in points)

    def cutoff(self, confidence: float) -> float:
        """The lowest score that has this confidence."""
        above = bisect.bisect_left(self.confidences, confidence)
        if above in (0, len(self.scores)):
            return math.inf if above else -math.inf
        low, high = self.confidences[above - 1 : above + 1]
        left, right = self.scores[above - 1 : above + 1]
        return left + (right - left) * (confidence - low) / (high - low)


@dataclass(frozen=True)
class Quality:
    """The mean reciprocal rank of a sample of hidden facts.

    `baseline` is that of a ranking by popularity. Format 1 has none.
    """

    queries: Count
    mrr: Number
    baseline: Number | None = None


@dataclass(frozen=True)
class Odds:
    """The log-odds that a pair is a fact are `offset` + `slope` × the mean of its scores in the two rankings."""

    offset: Number
    slope: Weight


@dataclass(frozen=True)
class Comparison:
    """The F1 of a theory and of a wide sum at finding the facts that were held out of the sum."""

    short: Number
    wide: Number


@dataclass(frozen=True)
class Baseline:
    """The share of held-out nodes whose value was guessed right: by the most common value, and by the theory, with
    the most common value where that gives none.
    """

    nodes: Count
    most_common: Number
    theory: Number


@dataclass(frozen=True)
class Evidence:
    """Where a constraint comes from, and how the graph that it was learned on obeyed it."""

    source: Source
    cases: Count  # the nodes or pairs that could have broken it
    violations: Count  # those that did
    expected: Weight | None = None  # how many chance would make, if it was learned
    has_true_exceptions: bool = False  # whether the rules vouched for all the facts of most violations


@dataclass(frozen=True)
class Rules:
    """One target's network: bodies under an output for facts, and perhaps under two more that rank tails and heads."""

    facts: int
    self_loops: bool = False
    bodies: Mapping[Body, Statistics] = field(default_factory=dict)  # the most telling first
    outputs: Mapping[Task, Pred] = field(default_factory=lambda: {"fact": Pred(1.0, (), ())})
    confidence: ConfidenceMap = field(default_factory=ConfidenceMap)
    no_rule: str | None = None  # why nothing can be inferred
    kind: HeadKind = RelationHead
    quality: Quality | None = None
    ranking_odds: Odds | None = None
    comparison: Comparison | None = None  # if that is why there is no theory
    baseline: Baseline | None = None
    # How RDF spells the values that clauses name, as in `ValueName`. Formats up to 5 had one `tag` for all texts.
    tags: Mapping[str, str] = field(default_factory=dict)
    tag: str = ""
    # Whether only pairs or nodes that are taken to be false counted against its clauses.
    is_labelled: bool = False
    alpha: float = 0.95  # at which its ANDs and ORs are classical
    max_weight: float | None = None  # a cap on their weights

    # If its facts say that two nodes are one thing: whether a node has "one" match at most, or may have "many".
    matches: Matches = ""

    def output(self, task: Task) -> Pred:
        """A target without rankings ranks by its output for facts."""
        return self.outputs.get(task, self.outputs["fact"])

    def weights(self, shape: type[_Body], task: Task = "fact") -> dict[_Body, float]:
        """The output's clauses, or its branches, each with its weight."""
        found: dict[_Body, float] = {}
        for grade, weight in self.output(task).signed():
            if isinstance(grade.body, shape):
                found[grade.body] = found.get(grade.body, 0.0) + weight
        return found

    @cached_property
    def predicates(self) -> set[str]:
        """Those of all its bodies, and the properties of the bodies that decide its facts."""
        return premises_in(self).union(atom.predicate for body in self.bodies for atom in atoms_in(body))

    @property
    def is_graded(self) -> bool:
        return any(clause.gates for clause in self.weights(Clause))

    @property
    def states_probabilities(self) -> bool:
        """Whether its confidences were fitted to true and false pairs, so that they are probabilities already."""
        return self.is_labelled and self.kind is RelationHead

    @property
    def infers(self) -> bool:
        """Whether some body speaks for facts."""
        return any(weight > 0 and generates(grade.body) for grade, weight in self.outputs["fact"].signed())


def typical_weight(by_offset: Mapping[int | None, float], count: int) -> float:
    """What a body adds to a score when it holds `count` times, or twice if once adds nothing."""
    weights = (
        sum(weight * truth(offset, n) for offset, weight in by_offset.items()) for n in (count, count + 1)
    )
    return next((weight for weight in weights if weight), 0.0)


@dataclass(frozen=True)
class Settings:
    max_length: Positive
    seed: Count
    exclude: tuple[str, ...]  # relations and properties that are ignored, also when the model is applied
    effort: Effort = "normal"
    max_rules: Positive | None = None
    rule_set: RuleSetName = "auto"


@dataclass(frozen=True)
class Learned:
    """All that a model file holds."""

    settings: Settings
    vocabulary: Vocabulary
    relations: Mapping[str, Rules]
    origin: Origin = field(default_factory=Origin)
    pending: tuple[str, ...] = ()  # targets that learning was stopped before; they may have quick rules
    constraints: Mapping[Constraint, Evidence] = field(default_factory=dict)
    begun_on: tuple[
        str, ...
    ] = ()  # while some are pending, digests of the graph and of the template or rules
    shapes: Mapping[Shape, Evidence] = field(default_factory=dict)
    axioms: tuple[Axiom, ...] = ()

    @cached_property
    def undirected(self) -> tuple[str, ...]:
        return undirected_in(self.constraints)

    @cached_property
    def heads(self) -> dict[str, Head]:
        return {name: rules.kind(name) for name, rules in self.relations.items()}

    def targets_of(self, kind: HeadKind) -> list[str]:
        return [name for name, rules in self.relations.items() if rules.kind is kind]

    @cached_property
    def shown(self) -> dict[str, str]:
        """The display name of each predicate. One that only the schema has does not lengthen the rules' names."""
        short_names = self.vocabulary.short_names
        return short_names(self.names) | short_names(names_in(self.relations, self.constraints))

    @property
    def names(self) -> set[str]:
        return names_in(self.relations, self.constraints).union(
            *(one.predicates for one in self.shapes), *((one.relation, *one.others) for one in self.axioms)
        )


class CutOffs(NamedTuple):
    """The least confidence and the least probability that a new fact must have."""

    confidence: float = 0.0
    probability: float = 0.0

    @classmethod
    def given(cls, min_confidence: float | None = None, min_probability: float | None = None) -> "CutOffs":
        """The default probability applies only if neither is given."""
        for name, value in (("min_confidence", min_confidence), ("min_probability", min_probability)):
            if not 0 <= (value or 0) <= 1:
                raise KgLnnError(f"{name} must be between 0 and 1, not {value}")
        if min_confidence is None and min_probability is None:
            return cls(probability=DEFAULT_MIN_PROBABILITY)
        return cls(min_confidence or 0.0, min_probability or 0.0)

    def __str__(self) -> str:
        named = [f"a {name} of at least {least:.4g}" for name, least in self._asdict().items() if least]
        return " and ".join(named) or "any confidence"


def count_passes(passes: int | str) -> int:
    if passes != "all" and not (type(passes) is int and 1 <= passes <= MOST_PASSES):
        raise KgLnnError(f"passes must be 'all' or between 1 and {MOST_PASSES}, not {passes!r}")
    return ALL_PASSES if passes == "all" else int(passes)


def undirected_in(constraints: Iterable[Constraint]) -> tuple[str, ...]:
    return tuple(one.predicates[0] for one in constraints if one.kind == UNDIRECTED)


def names_in(relations: Mapping[str, Rules], constraints: Iterable[Constraint]) -> set[str]:
    return predicates_in(relations).union(*(one.predicates for one in constraints))


def constants_in(relations: Mapping[str, Rules]) -> list[Is]:
    clauses = (clause for rules in relations.values() for clause in rules.weights(Clause))
    return [node for clause in clauses for node in nodes_in(clause) if isinstance(node, Is)]


def predicates_in(relations: Mapping[str, Rules]) -> set[str]:
    return set(relations).union(*(rules.predicates for rules in relations.values()))


def premises_in(rules: Rules) -> set[str]:
    """The predicates and properties of the bodies that decide its facts."""
    bodies = {grade.body for grade, _ in rules.outputs["fact"].signed()}
    properties = {name for body in bodies for test in comparisons_in(body) for name in test.properties}
    return properties.union(atom.predicate for body in bodies for atom in atoms_in(body))
