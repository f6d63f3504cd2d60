"""What learning finds out about one relation."""

import bisect
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from ._names import Vocabulary
from ._origin import Origin
from ._tree import Body, Pred, predicates_of, truth

# Deciding on single facts, ranking tails for a head, and ranking heads for a tail.
Task: TypeAlias = Literal["fact", "tail", "head"]
TASKS: tuple[Task, ...] = ("fact", "tail", "head")


@dataclass(frozen=True, slots=True)
class Statistics:
    """Of one body taken alone, with each known fact hidden while it is checked."""

    support: int  # known facts for which the body holds
    absent: int  # other pairs for which it holds
    absent_pca: int  # those of them whose head has some fact of the relation
    count: int  # how many times it holds for a typical supporting fact
    estimated: bool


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


@dataclass(frozen=True)
class Learned:
    """All that a model file holds."""

    settings: Settings
    vocabulary: Vocabulary
    relations: Mapping[str, PathRules]
    origin: Origin = field(default_factory=Origin)


def predicates_in(relations: Mapping[str, PathRules]) -> set[str]:
    bodies = (body for rules in relations.values() for body in rules.bodies)
    return {*relations, *(predicate for body in bodies for predicate in predicates_of(body))}
