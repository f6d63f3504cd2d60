"""A relation's rules as a list for people to read."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from kg_lnn._base.notebook import html_table
from .clauses import literals_of
from .formulas import branches, plain
from .model import TASKS, Learned, MinedRules, Rules, Statistics, Task, TemplateRules, typical_weight
from .printer import adjustment_text, branch_texts, clause_text, constraint_text, rule_text, weighted_text
from .tree import KIND_NAMES, Body, RelationHead, is_path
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
    formula: str | None  # the whole weighted template that the rule is a branch of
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


def listed_bodies(learned: MinedRules, task: Task = "fact") -> list[tuple[Body, float]]:
    """The bodies of a wide sum, with signed weights: supporting paths first, then the adjustments by weight."""
    terms: dict[Body, dict[int | None, float]] = {}
    for grade, weight in learned.preds[task].signed():
        by_offset = terms.setdefault(grade.body, {})
        by_offset[grade.offset] = by_offset.get(grade.offset, 0.0) + weight
    weighted = [
        (body, typical_weight(terms[body], s.count)) for body, s in learned.bodies.items() if body in terms
    ]

    def place(pair: tuple[Body, float]) -> tuple[bool, float]:
        """The model keeps the supporting paths of its facts in reading order."""
        return is_adjustment(*pair), -abs(pair[1]) * (task != "fact" or is_adjustment(*pair))

    return sorted((pair for pair in weighted if pair[1]), key=place)


def is_adjustment(body: Body, weight: float) -> bool:
    return weight < 0 or not is_path(body)


def body_text(relation: str, body: Body, weight: float, shown: Mapping[str, str]) -> str:
    if is_adjustment(body, weight):
        return adjustment_text(relation, body, weight, shown)
    return rule_text(relation, body, shown)


def listed_branches(learned: TemplateRules) -> list[int]:
    """The branches that amount to a rule."""
    return [i for i, (_, branch) in enumerate(branches(learned.formula)) if plain(branch) is not False]


def list_rules(relation: str, learned: Rules, shown: Mapping[str, str]) -> list[Rule]:
    """The rules that decide the relation's facts."""
    if isinstance(learned, TemplateRules):
        texts, formula = branch_texts(learned.definitions, shown), weighted_text(learned.definitions, shown)
        weights = [weight for weight, _ in branches(learned.formula)]
        return [
            replace(_rule(relation, learned, texts[i], weights[i], learned.branches[i]), formula=formula)
            for i in listed_branches(learned)
        ]
    if learned.theory is None:
        return _wide_rules(relation, learned, "fact", shown)
    clauses = zip(
        map(literals_of, learned.theory.clauses), learned.theory.weights, learned.clauses, strict=True
    )
    return [
        replace(
            _rule(relation, learned, clause_text(relation, literals, shown), weight, counts),
            words=clause_words(relation, literals, shown),
        )
        for literals, weight, counts in clauses
    ]


def list_rankings(relation: str, learned: Rules, shown: Mapping[str, str]) -> list[Rule]:
    """The rules that rank the relation's tails, and then its heads. Any other target ranks with its own rules."""
    if isinstance(learned, TemplateRules) or learned.kind is not RelationHead:
        return list_rules(relation, learned, shown)
    return [
        replace(rule, importance=0.0, ranks=task)
        for task in TASKS[1:]
        for rule in _wide_rules(relation, learned, task, shown)
    ]


def list_constraints(learned: Learned) -> list[ListedConstraint]:
    shown = learned.shown
    return [
        ListedConstraint(
            **asdict(one),
            text=constraint_text(one, shown),
            words=constraint_words(one, shown),
            **asdict(evidence),
        )
        for one, evidence in learned.constraints.items()
    ]


def _wide_rules(relation: str, learned: MinedRules, task: Task, shown: Mapping[str, str]) -> list[Rule]:
    return [
        replace(
            _rule(relation, learned, body_text(relation, body, weight, shown), weight, learned.bodies[body]),
            words=body_words(relation, body, weight, shown),
            adjustment=is_adjustment(body, weight),
        )
        for body, weight in listed_bodies(learned, task)
    ]


def _rule(relation: str, learned: Rules, text: str, weight: float, counts: Statistics) -> Rule:
    return Rule(
        relation=relation,
        text=text,
        weight=round(abs(weight), 4),
        negated=weight < 0,
        support=counts.support,
        confidence=counts.confidence,
        pca_confidence=counts.support / max(1, counts.support + counts.absent_pca),
        head_coverage=counts.support / max(1, learned.facts),
        estimated=counts.estimated,
        importance=counts.importance,
        examples=counts.examples,
        formula=None,
    )


def summarise(rules: Rules) -> dict[str, Any]:
    paths = rules if isinstance(rules, MinedRules) else None
    rule_set = "template" if paths is None else "short" if paths.theory else "wide"
    quality = paths.quality if paths and not paths.no_rule else None
    return {
        "facts": rules.facts,
        "held_out_mrr": quality and quality.mrr,
        "baseline_mrr": quality and quality.baseline,
        "no_rule": rules.no_rule,
        "rule_set": None if rules.no_rule else rule_set,
        "held_out_f1": paths and paths.comparison and asdict(paths.comparison),
        "kind": KIND_NAMES[rules.kind],
        "held_out_accuracy": paths and paths.baseline and asdict(paths.baseline),
    }


def mean_mrr(summaries: Iterable[Mapping[str, Any]]) -> tuple[float | None, float | None]:
    """The held-out MRR and its baseline, over the relations that have one, weighted by their facts."""
    listed = list(summaries)

    def mean(key: str) -> float | None:
        facts = sum(one["facts"] for one in listed if one[key] is not None)
        return sum(one["facts"] * (one[key] or 0) for one in listed) / facts if facts else None

    return mean("held_out_mrr"), mean("baseline_mrr")
