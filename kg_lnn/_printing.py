"""A relation's rules as a list for people to read."""

from collections.abc import Mapping

from ._learned import PathRules, Rules, Statistics, TemplateRules, typical_weight
from ._names import name_text
from ._results import Rule
from ._templates.forms import branches
from ._templates.text import branch_texts, plain, weighted_text
from ._tree import HEAD, TAIL, Atom, Body, Chain, Edges, is_path


def body_text(body: Body, shown: Mapping[str, str]) -> str:
    """`shown` has the display name of each predicate."""
    if isinstance(body, Chain):
        return ", ".join(body_text(atom, shown) for atom in body.atoms)
    if isinstance(body, Atom):
        return f"{name_text(shown[body.predicate])}({','.join(body.variables)})"
    return f"edges({body.variable})" if isinstance(body, Edges) else f"{HEAD} = {TAIL}"


def rule_text(relation: str, body: Body, shown: Mapping[str, str], *, negated: bool = False) -> str:
    text = body_text(body, shown)
    if negated:
        text = f"not ({text})" if is_path(body) else f"not {text}"
    return f"{body_text(Atom(relation, (HEAD, TAIL)), shown)} <- {text}"


def listed_bodies(learned: PathRules) -> list[tuple[Body, float]]:
    """The bodies with a fact weight, signed: supporting paths in reading order, then the rest by weight."""
    terms: dict[Body, dict[int | None, float]] = {}
    for grade, weight in learned.preds["fact"].signed():
        terms.setdefault(grade.body, {})[grade.offset] = weight
    weighted = [
        (body, typical_weight(terms[body], s.count)) for body, s in learned.bodies.items() if body in terms
    ]
    return sorted(
        (pair for pair in weighted if pair[1]),
        key=lambda pair: (0, 0.0) if pair[1] > 0 and is_path(pair[0]) else (1, -abs(pair[1])),
    )


def listed_branches(learned: TemplateRules) -> list[int]:
    """The branches that amount to a rule."""
    return [i for i, (_, branch) in enumerate(branches(learned.formula)) if plain(branch) is not False]


def list_rules(relation: str, learned: Rules, shown: Mapping[str, str]) -> list[Rule]:
    def rule(text: str, weight: float, counts: Statistics, formula: str | None = None) -> Rule:
        return Rule(
            relation=relation,
            text=text,
            weight=round(abs(weight), 4),
            negated=weight < 0,
            support=counts.support,
            confidence=counts.support / max(1, counts.support + counts.absent),
            pca_confidence=counts.support / max(1, counts.support + counts.absent_pca),
            head_coverage=counts.support / max(1, learned.facts),
            estimated=counts.estimated,
            importance=counts.importance,
            examples=counts.examples,
            formula=formula,
        )

    if isinstance(learned, PathRules):
        return [
            rule(rule_text(relation, body, shown, negated=weight < 0), weight, learned.bodies[body])
            for body, weight in listed_bodies(learned)
        ]
    texts, formula = branch_texts(learned.definitions, shown), weighted_text(learned.definitions, shown)
    weights = [weight for weight, _ in branches(learned.formula)]
    return [rule(texts[i], weights[i], learned.branches[i], formula) for i in listed_branches(learned)]
