"""What a model holds: for each target its rules, their statistics and a map from scores to confidences."""

import bisect
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.names import Vocabulary
from kg_lnn._graph.origin import Origin
from .formulas import atoms_in, comparisons_in, expanded, nodes_in
from .tree import (
    UNDIRECTED,
    And,
    Body,
    ClassHead,
    Constraint,
    Definition,
    Formula,
    Head,
    HeadKind,
    Is,
    Pred,
    RelationHead,
    Theory,
    truth,
)

# Deciding on single facts, ranking tails for a head, and ranking heads for a tail.
Task: TypeAlias = Literal["fact", "tail", "head"]
TASKS: tuple[Task, ...] = ("fact", "tail", "head")
LONGEST_PATH = 6
DEFAULT_MIN_CONFIDENCE = DEFAULT_MIN_PROBABILITY = 0.6
PLAIN_RANKING = 1.5  # the factor of every clause in format 2
RESTATING_SHARE = 0.95  # of a path's pairs that are facts, if it restates the relation
MOST_PASSES = 100
ALL_PASSES = MOST_PASSES + 1  # the last may add nothing
# The scores of two values tie if they are closer than this, since a database may add weights up in another order.
TIE = 1e-6
EFFORTS = ("quick", "normal", "thorough")
RULE_SETS = ("auto", "short", "wide")
LEARNED, FROM_OWL, GIVEN = CONSTRAINT_SOURCES = ("learned", "owl", "given")


@dataclass(frozen=True, slots=True)
class Statistics:
    """Of one body taken alone, with each known fact hidden while it is checked."""

    support: int  # known facts for which the body holds
    absent: int  # other pairs for which it holds
    absent_pca: int  # those of them whose head has some fact of the relation
    count: int  # how many times it holds for a typical supporting fact
    estimated: bool
    importance: float = 0.0  # its share of the gap in score between known facts and absent pairs
    examples: tuple[tuple[str, ...], ...] = ()  # the ends of some supporting facts, which older files hold
    ranking: float = PLAIN_RANKING  # what a theory's clause adds to a ranking for each unit of its weight

    @property
    def confidence(self) -> float:
        return self.support / max(1, self.support + self.absent)


@dataclass(frozen=True)
class ConfidenceMap:
    """A non-decreasing function of the score: linear between its points, and flat beyond them."""

    scores: tuple[float, ...] = (0.0,)
    confidences: tuple[float, ...] = (0.0,)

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

    queries: int
    mrr: float
    baseline: float | None = None


@dataclass(frozen=True)
class Comparison:
    """The F1 of a theory and of a wide sum at finding the facts that were held out of the sum."""

    short: float
    wide: float


@dataclass(frozen=True)
class Baseline:
    """The share of held-out nodes whose value was guessed right: by the most common value, and by the theory, with
    the most common value where that gives none.
    """

    nodes: int
    most_common: float
    theory: float


@dataclass(frozen=True)
class Evidence:
    """Where a constraint comes from, and how the graph that it was learned on obeyed it."""

    source: str  # one of CONSTRAINT_SOURCES
    cases: int  # the nodes or pairs that could have broken it
    violations: int  # those that did
    expected: float | None = None  # how many chance would make, if it was learned


@dataclass(frozen=True)
class MinedRules:
    """A target's two rankings, and what decides its facts: the `theory`, or else the wide sum `preds["fact"]`.

    A class or a property has only a theory.
    """

    facts: int
    self_loops: bool
    bodies: Mapping[Body, Statistics]  # the most telling first
    preds: Mapping[Task, Pred]
    confidence: ConfidenceMap
    quality: Quality | None
    no_rule: str | None  # why nothing can be inferred
    theory: Theory | None = None
    clauses: tuple[Statistics, ...] = ()  # of each clause of the theory
    comparison: Comparison | None = None  # if that is why there is no theory
    kind: HeadKind = RelationHead
    baseline: Baseline | None = None
    tag: str = ""  # how RDF spells a property's texts, as in `ValueName`
    is_labelled: bool = False  # whether only stated negatives counted against a class's clauses


@dataclass(frozen=True)
class TemplateRules:
    facts: int
    self_loops: bool
    definitions: tuple[Definition, ...]  # intermediate predicates before their uses, and the target last
    branches: tuple[Statistics, ...]  # of each operand of an outermost OR, or else of the whole body
    confidence: ConfidenceMap
    no_rule: str | None

    @property
    def variables(self) -> tuple[str, ...]:
        """Two if the target is a relation, and one if it is a type."""
        return self.definitions[-1].head.variables

    @property
    def kind(self) -> HeadKind:
        return ClassHead if len(self.variables) == 1 else RelationHead

    @cached_property
    def formula(self) -> Formula:
        """The target's body without `Use`, and with an `Exists` wherever variables are dropped."""
        return expanded(self.definitions)


Rules: TypeAlias = MinedRules | TemplateRules


def typical_weight(by_offset: Mapping[int | None, float], count: int) -> float:
    """What a body adds to a score when it holds `count` times, or twice if once adds nothing."""
    weights = (
        sum(weight * truth(offset, n) for offset, weight in by_offset.items()) for n in (count, count + 1)
    )
    return next((weight for weight in weights if weight), 0.0)


@dataclass(frozen=True)
class Settings:
    max_length: int
    seed: int
    exclude: tuple[str, ...]  # relations and properties that are ignored, also when the model is applied
    effort: str = "normal"
    max_rules: int | None = None
    rule_set: str = "wide"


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
        """The display name of each predicate."""
        return self.vocabulary.short_names(names_in(self.relations, self.constraints))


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


def clauses_in(rules: Rules) -> tuple[And, ...]:
    return rules.theory.clauses if isinstance(rules, MinedRules) and rules.theory else ()


def constants_in(relations: Mapping[str, Rules]) -> list[Is]:
    clauses = (clause for rules in relations.values() for clause in clauses_in(rules))
    return [node for clause in clauses for node in nodes_in(clause) if isinstance(node, Is)]


def predicates_in(relations: Mapping[str, Rules]) -> set[str]:
    names = set(relations)
    for rules in relations.values():
        bodies = [*rules.bodies, *clauses_in(rules)] if isinstance(rules, MinedRules) else [rules.formula]
        names.update(atom.predicate for body in bodies for atom in atoms_in(body))
        names.update(properties_in(rules))
    return names


def premises_in(rules: Rules) -> set[str]:
    """The predicates of the rules that decide its facts."""
    if isinstance(rules, TemplateRules):
        bodies: Iterable[Formula] = [rules.formula]
    else:
        bodies = clauses_in(rules) or [grade.body for grade, _ in rules.preds["fact"].signed()]
    return {atom.predicate for body in bodies for atom in atoms_in(body)} | properties_in(rules)


def properties_in(rules: Rules) -> set[str]:
    """Those that its bodies test."""
    bodies = clauses_in(rules) if isinstance(rules, MinedRules) else [rules.formula]
    return {name for body in bodies for test in comparisons_in(body) for name in test.properties}
