"""Picks the tree that a query is compiled from: all of a target's rules, or one of them."""

import bisect
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from kg_lnn._base.errors import KgLnnError
from kg_lnn._rules.formulas import branches
from kg_lnn._rules.listing import Rule, list_rules, listed_bodies, listed_branches
from kg_lnn._rules.model import ConfidenceMap, Learned, Statistics, TemplateRules
from kg_lnn._rules.tree import HEAD, TAIL, Formula, Head, Or, Pred, Theory, is_path
from .restrictions import Restrictions

_LEAST_GAIN = 1e-9


@dataclass(frozen=True)
class ExportedRule:
    head: Head
    variables: tuple[str, ...]
    body: Formula | Pred | Theory
    self_loops: bool
    cutoff: float  # on the score; infinite if nothing can be inferred
    confidence: ConfidenceMap
    pairs: int  # that the rules joined in the graph learned from, added up
    comments: tuple[str, ...] = ()  # for each clause of a theory
    tag: str = ""  # how RDF spells the texts of a property
    restrictions: Restrictions = field(default_factory=Restrictions)


def whole_relation(learned: Learned, relation: str, min_confidence: float) -> ExportedRule:
    rules, head = learned.relations[relation], learned.heads[relation]
    curve = rules.confidence
    cutoff = curve.cutoff(min_confidence)
    first = max(0, bisect.bisect_left(curve.scores, cutoff) - 1)
    reached = ConfidenceMap(curve.scores[first:], curve.confidences[first:])
    if isinstance(rules, TemplateRules):
        return ExportedRule(
            head, rules.variables, rules.formula, rules.self_loops, cutoff, reached, _pairs(rules.branches)
        )
    if rules.theory:
        # The point that ends the rise through the cut-off reads better, and no score lies between the two.
        cutoff = next((score for score in reached.scores if score >= cutoff > -math.inf), cutoff)
        comments = tuple(_comment(rule) for rule in list_rules(relation, rules, learned.shown))
        return ExportedRule(
            head,
            (HEAD, TAIL),
            rules.theory,
            True,
            cutoff,
            reached,
            _pairs(rules.clauses),
            comments,
            rules.tag,
        )
    pred = rules.preds["fact"]
    if not any(weight > 0 and is_path(grade.body) for grade, weight in pred.signed()):
        cutoff = math.inf
    pairs = _pairs(rules.bodies[body] for body in {grade.body for grade, _ in pred.signed()} if is_path(body))
    return ExportedRule(head, (HEAD, TAIL), pred, rules.self_loops, cutoff, reached, pairs)


def single_rule(learned: Learned, relation: str, number: int) -> ExportedRule:
    """Its score is what the rule adds to a fact's, and its confidence the rule's own."""
    rules, listed = (
        learned.relations[relation],
        list_rules(relation, learned.relations[relation], learned.shown),
    )
    if not 1 <= number <= len(listed):
        raise KgLnnError(f"there is no rule {number}: {relation!r} has {len(listed)}")
    confidence = ConfidenceMap((0.0,), (listed[number - 1].confidence,))
    whole = replace(whole_relation(learned, relation, 0), confidence=confidence)
    if isinstance(rules, TemplateRules):
        i = listed_branches(rules)[number - 1]
        weight, branch = branches(rules.formula)[i]
        alone = Or("", 1.0, (weight,), (branch,))
        return replace(whole, body=alone, cutoff=_LEAST_GAIN, pairs=_pairs([rules.branches[i]]))
    if rules.theory:
        one = slice(number - 1, number)
        theory = Theory(1.0, rules.theory.weights[one], rules.theory.clauses[one])
        return replace(
            whole,
            body=theory,
            cutoff=-math.inf,
            pairs=_pairs(rules.clauses[one]),
            comments=whole.comments[one],
        )
    body, weight = listed_bodies(rules)[number - 1]
    if weight < 0 or not is_path(body):
        raise KgLnnError(
            f"rule {number}, {listed[number - 1].text}, is no supporting path, so it infers nothing alone"
        )
    terms = {grade: weight for grade, weight in rules.preds["fact"].signed() if grade.body == body}
    return replace(
        whole, body=Pred.from_signed(0.0, terms), cutoff=-math.inf, pairs=_pairs([rules.bodies[body]])
    )


def _comment(rule: Rule) -> str:
    """Cypher and SPARQL decode \\uXXXX even in a comment, where it could end the line. So no backslash is left."""
    return f"{rule.text}  [confidence {rule.confidence:.2f}]".replace("\\", "⧵")


def _pairs(counts: Iterable[Statistics]) -> int:
    return sum(statistics.support + statistics.absent for statistics in counts)
