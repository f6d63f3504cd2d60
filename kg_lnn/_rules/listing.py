"""A relation's rules as a list for people to read."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from kg_lnn._base.notebook import html_table
from .formulas import plain
from .model import TASKS, Evidence, Learned, Rules, Task, typical_weight
from .network import template_in
from .printer import (
    adjustment_text,
    branch_texts,
    clause_text,
    constraint_text,
    gates_text,
    rule_text,
    weighted_text,
)
from .schema import Shape, shape_text, shape_words
from .tree import KIND_NAMES, Body, Branch, Clause, Constraint, generates
from .words import body_words, clause_words, constraint_words

_RULES_IN_NOTEBOOK = 200


@dataclass(frozen=True, slots=True)
class Rule:
    """A body, its own figures, and what it adds to a score, or takes from it if the rule is `negated`."""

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
    formula: str | None  # the whole weighted template that it is a branch of, or its target's gates
    words: str | None = None  # in plain English, unless it is a template's
    adjustment: bool = False  # it infers nothing, and only moves the scores of a wide sum
    ranks: str | None = None  # "tail" or "head", if it belongs to a ranking

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return RuleList([self])._repr_html_()


@dataclass(frozen=True, slots=True)
class ListedConstraint:
    """A constraint and its evidence: the `violations` among its `cases`, and how many chance `expected`."""

    kind: str
    predicates: tuple[str, ...]
    text: str
    words: str
    source: str  # "learned", "owl" or "given"
    cases: int
    violations: int
    expected: float | None
    most: int = 1  # how many facts a limit allows

    def __str__(self) -> str:
        return self.text


class RuleList(list[Rule]):
    """A list that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        rows: Iterable[list[str | float]] = (
            [
                rule.text,
                -rule.weight if rule.negated else rule.weight,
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


def listed_bodies(rules: Rules, task: Task = "fact") -> list[tuple[Body, float]]:
    """The bodies of an output, with signed weights: those that speak for facts, and then the adjustments by weight."""
    terms: dict[Body, dict[int | None, float]] = {}
    for grade, weight in rules.output(task).signed():
        if isinstance(grade.body, Branch) and plain(grade.body.formula) is False:
            continue  # Its slots chose nothing.
        by_offset = terms.setdefault(grade.body, {})
        by_offset[grade.offset] = by_offset.get(grade.offset, 0.0) + weight
    weighted = [
        (body, typical_weight(terms[body], s.count)) for body, s in rules.bodies.items() if body in terms
    ]

    def place(pair: tuple[Body, float]) -> tuple[bool, float]:
        """The model keeps the bodies that speak for facts in reading order."""
        return is_adjustment(*pair), -abs(pair[1]) * (task != "fact" or is_adjustment(*pair))

    return sorted((pair for pair in weighted if pair[1]), key=place)


def is_adjustment(body: Body, weight: float) -> bool:
    return weight < 0 or not generates(body)


def body_text(relation: str, body: Body, weight: float, shown: Mapping[str, str]) -> str:
    if isinstance(body, Clause):
        return clause_text(relation, body.literals, shown)
    if isinstance(body, Branch):
        return branch_texts(body.definitions, shown)[body.number]
    if is_adjustment(body, weight):
        return adjustment_text(relation, body, weight, shown)
    return rule_text(relation, body, shown)


def list_rules(relation: str, rules: Rules, shown: Mapping[str, str], task: Task = "fact") -> list[Rule]:
    """The rules of one output, by default those that decide the relation's facts. A ranking's clauses are left out."""
    template = template_in(rules.output(task))
    formula = weighted_text(template, shown) if template else None
    if rules.is_graded and task == "fact":
        formula = gates_text([body for body, _ in listed_bodies(rules) if isinstance(body, Clause)], shown)

    def listed(body: Body, weight: float) -> Rule:
        counts, words = rules.bodies[body], None
        if isinstance(body, Clause):
            words = clause_words(relation, body.literals, shown)
        elif not isinstance(body, Branch):
            words = body_words(relation, body, weight, shown)
        return Rule(
            relation=relation,
            text=body_text(relation, body, weight, shown),
            weight=round(abs(weight), 4),
            negated=weight < 0,
            support=counts.support,
            confidence=counts.confidence,
            pca_confidence=counts.support / max(1, counts.support + counts.absent_pca),
            head_coverage=counts.support / max(1, rules.facts),
            estimated=counts.estimated,
            importance=counts.importance * (task == "fact"),
            examples=counts.examples,
            formula=formula,
            words=words,
            adjustment=is_adjustment(body, weight),
            ranks=None if task == "fact" else task,
        )

    return [
        listed(*one) for one in listed_bodies(rules, task) if task == "fact" or not isinstance(one[0], Clause)
    ]


def list_rankings(relation: str, rules: Rules, shown: Mapping[str, str]) -> list[Rule]:
    """The rules that rank the relation's tails, and then its heads. A target without any ranks with its own rules."""
    tasks = [task for task in TASKS[1:] if task in rules.outputs] or TASKS[:1]
    return [rule for task in tasks for rule in list_rules(relation, rules, shown, task)]


def list_constraints(learned: Learned) -> list[ListedConstraint]:
    shown = learned.shown
    return [
        _listed(one, constraint_text(one, shown), constraint_words(one, shown), its, one.most)
        for one, its in learned.constraints.items()
    ]


def list_shapes(learned: Learned) -> list[ListedConstraint]:
    shown = learned.shown
    return [
        _listed(one, shape_text(one, shown), shape_words(one, shown), its)
        for one, its in learned.shapes.items()
    ]


def _listed(one: Constraint | Shape, text: str, words: str, its: Evidence, most: int = 1) -> ListedConstraint:
    figures = its.cases, its.violations, its.expected, most
    return ListedConstraint(one.kind, one.predicates, text, words, its.source, *figures)


def summarise(rules: Rules) -> dict[str, Any]:
    rule_set = "template" if rules.weights(Branch) else "short" if rules.weights(Clause) else "wide"
    quality = None if rules.no_rule else rules.quality
    return {
        "facts": rules.facts,
        "held_out_mrr": quality and quality.mrr,
        "baseline_mrr": quality and quality.baseline,
        "no_rule": rules.no_rule,
        "rule_set": None if rules.no_rule else rule_set,
        "held_out_f1": rules.comparison and asdict(rules.comparison),
        "kind": KIND_NAMES[rules.kind],
        "held_out_accuracy": rules.baseline and asdict(rules.baseline),
    }


def mean_mrr(summaries: Iterable[Mapping[str, Any]]) -> tuple[float | None, float | None]:
    """The held-out MRR and its baseline, over the relations that have one, weighted by their facts."""
    listed = list(summaries)

    def mean(key: str) -> float | None:
        facts = sum(one["facts"] for one in listed if one[key] is not None)
        return sum(one["facts"] * (one[key] or 0) for one in listed) / facts if facts else None

    return mean("held_out_mrr"), mean("baseline_mrr")
