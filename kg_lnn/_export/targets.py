"""Picks the output that a query is compiled from: all of a target's rules, or one of them."""

import bisect
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from kg_lnn._base.errors import KgLnnError
from kg_lnn._rules.listing import body_text, is_adjustment, listed_bodies
from kg_lnn._rules.model import ConfidenceMap, Learned, Rules
from kg_lnn._rules.tree import Body, Branch, Clause, Grade, Head, Pred, generates
from .restrictions import Restrictions

_LEAST_GAIN = 1e-9


@dataclass(frozen=True)
class ExportedRule:
    head: Head
    rules: Rules  # its output for facts is compiled
    cutoff: float  # on the score; infinite if nothing can be inferred
    confidence: ConfidenceMap
    comments: Mapping[Body, str]  # for each clause
    restrictions: Restrictions = field(default_factory=Restrictions)

    @property
    def pairs(self) -> int:
        """How many its bodies joined in the graph that they were learned from, added up."""
        bodies = {grade.body for grade, _ in self.rules.outputs["fact"].signed() if generates(grade.body)}
        return sum(self.rules.bodies[body].support + self.rules.bodies[body].absent for body in bodies)


def whole_relation(learned: Learned, relation: str, min_confidence: float) -> ExportedRule:
    rules = learned.relations[relation]
    curve, cutoff = rules.confidence, rules.confidence.cutoff(min_confidence) if rules.infers else math.inf
    first = max(0, bisect.bisect_left(curve.scores, cutoff) - 1)
    reached = ConfidenceMap(curve.scores[first:], curve.confidences[first:])
    if curve.is_stepwise:
        # The point that ends the rise through the cut-off reads better, and no score lies between the two.
        cutoff = next((score for score in reached.scores if score >= cutoff > -math.inf), cutoff)
    # Cypher and SPARQL decode \uXXXX even in a comment, where it could end the line. So no backslash is left.
    comments: dict[Body, str] = {
        one: body_text(relation, one, 1.0, learned.shown).replace("\\", "⧵")
        + f"  [confidence {rules.bodies[one].confidence:.2f}]"
        for one in rules.weights(Clause)
    }
    return ExportedRule(learned.heads[relation], rules, cutoff, reached, comments)


def single_rule(learned: Learned, relation: str, number: int) -> ExportedRule:
    """Its score is what the rule adds to a fact's, and its confidence the rule's own."""
    rules = learned.relations[relation]
    listed = listed_bodies(rules)
    if not 1 <= number <= len(listed):
        raise KgLnnError(f"there is no rule {number}: {relation!r} has {len(listed)}")
    body, weight = listed[number - 1]
    if is_adjustment(body, weight):
        text = body_text(relation, body, weight, learned.shown)
        raise KgLnnError(f"rule {number}, {text}, is no supporting path, so it infers nothing alone")
    terms = {grade: weight for grade, weight in rules.outputs["fact"].signed() if grade.body == body}
    if isinstance(body, Branch):
        terms = {Grade(replace(body, is_whole=False)): weight}
    alone = replace(
        rules,
        outputs={"fact": Pred.from_signed(0.0, terms)},
        bodies=dict.fromkeys((g.body for g in terms), rules.bodies[body]),
    )
    return replace(
        whole_relation(learned, relation, 0),
        rules=alone,
        # A branch generates tuples for which it is false too.
        cutoff=_LEAST_GAIN if isinstance(body, Branch) else -math.inf,
        confidence=ConfidenceMap((0.0,), (rules.bodies[body].confidence,)),
    )
