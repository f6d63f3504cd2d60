"""What learning finds out about one relation."""

import bisect
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from ._names import Vocabulary
from ._origin import Origin
from ._templates.forms import atoms_in, expanded
from ._tree import Body, Definition, Formula, Pred, predicates_of, truth

# Deciding on single facts, ranking tails for a head, and ranking heads for a tail.
Task: TypeAlias = Literal["fact", "tail", "head"]
TASKS: tuple[Task, ...] = ("fact", "tail", "head")
LONGEST_PATH = 6
EFFORTS = ("quick", "normal", "thorough")


@dataclass(frozen=True, slots=True)
class Statistics:
    """Of one body taken alone, with each known fact hidden while it is checked."""

    support: int  # known facts for which the body holds
    absent: int  # other pairs for which it holds
    absent_pca: int  # those of them whose head has some fact of the relation
    count: int  # how many times it holds for a typical supporting fact
    estimated: bool
    importance: float = 0.0  # its share of the gap in score between known facts and absent pairs
    examples: tuple[tuple[str, ...], ...] = ()  # the display names of some supporting facts' ends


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
    """Ranking on facts that were held out of the fit, estimated from sampled rivals."""

    queries: int
    mrr: float


@dataclass(frozen=True)
class PathRules:
    facts: int
    self_loops: bool
    bodies: Mapping[Body, Statistics]  # the most telling first
    preds: Mapping[Task, Pred]
    confidence: ConfidenceMap
    quality: Quality | None
    no_rule: str | None  # why nothing can be inferred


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

    @cached_property
    def formula(self) -> Formula:
        """The target's body without `Use`, and with an `Exists` wherever variables are dropped."""
        return expanded(self.definitions)


Rules: TypeAlias = PathRules | TemplateRules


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
    exclude: tuple[str, ...]  # relations whose edges are ignored, also when the model is applied
    effort: str = "normal"
    max_rules: int | None = None


@dataclass(frozen=True)
class Learned:
    """All that a model file holds."""

    settings: Settings
    vocabulary: Vocabulary
    relations: Mapping[str, Rules]
    origin: Origin = field(default_factory=Origin)
    pending: tuple[str, ...] = ()  # targets that learning was stopped before; they may have quick rules

    @cached_property
    def shown(self) -> dict[str, str]:
        """The display name of each predicate."""
        return self.vocabulary.short_names(predicates_in(self.relations))


def predicates_in(relations: Mapping[str, Rules]) -> set[str]:
    names = set(relations)
    for rules in relations.values():
        if isinstance(rules, PathRules):
            names.update(predicate for body in rules.bodies for predicate in predicates_of(body))
        else:
            names.update(atom.predicate for atom in atoms_in(rules.formula))
    return names
