"""Rules as text."""

import json
import re
from collections.abc import Mapping

from ._learned import PathRules, typical_weight
from ._results import Rule
from ._tree import HEAD, TAIL, Atom, Body, Chain, Edges, is_path

_PLAIN_NAME = re.compile(r"[\w/:.@-]+")
_KEYWORDS = frozenset({"and", "or", "not", "in", "edges"})


def name_text(name: str) -> str:
    """Quotes a name that could be mistaken for the rule's own punctuation."""
    plain = _PLAIN_NAME.fullmatch(name) and name.lower() not in _KEYWORDS
    return name if plain else json.dumps(name, ensure_ascii=not name.isprintable())


def body_text(body: Body, shown: Mapping[str, str]) -> str:
    """`shown` has the display name of each predicate."""
    if isinstance(body, Chain):
        return ", ".join(body_text(atom, shown) for atom in body.atoms)
    if isinstance(body, Atom):
        return f"{name_text(shown[body.predicate])}({','.join(body.variables)})"
    return f"edges({body.variable})" if isinstance(body, Edges) else f"{HEAD} = {TAIL}"


def list_rules(relation: str, learned: PathRules, shown: Mapping[str, str]) -> list[Rule]:
    """The bodies with a fact weight: supporting paths in reading order, then the rest by weight."""
    terms: dict[Body, dict[int | None, float]] = {}
    for grade, weight in learned.preds["fact"].signed():
        terms.setdefault(grade.body, {})[grade.offset] = weight
    head = body_text(Atom(relation, (HEAD, TAIL)), shown)
    leading, rest = [], []
    for body, counts in learned.bodies.items():
        weight = typical_weight(terms.get(body, {}), counts.count)
        if not weight:
            continue
        text = body_text(body, shown)
        if weight < 0:
            text = f"not ({text})" if is_path(body) else f"not {text}"
        rule = Rule(
            relation=relation,
            text=f"{head} <- {text}",
            weight=round(abs(weight), 4),
            negated=weight < 0,
            support=counts.support,
            confidence=counts.support / max(1, counts.support + counts.absent),
            pca_confidence=counts.support / max(1, counts.support + counts.absent_pca),
            head_coverage=counts.support / learned.facts,
            estimated=counts.estimated,
        )
        (leading if weight > 0 and is_path(body) else rest).append(rule)
    return leading + sorted(rest, key=lambda rule: -rule.weight)
