"""The rules and paths that the review page draws for a fact."""

from collections.abc import Sequence
from typing import Any

from kg_lnn._base.progress import track
from kg_lnn._graph.names import node_text
from kg_lnn._inference.engine import Engine
from kg_lnn._inference.given import pairs_by_head
from kg_lnn._inference.results import Contribution, Fact
from kg_lnn._rules.model import TIE
from .duplicates import records

_PATHS_DRAWN, _OTHER_RULES_LISTED = 4, 4


def with_reasons(engine: Engine, targets: list[str], facts: Sequence[Fact]) -> list[dict[str, Any]]:
    """The facts in the same order, as the page takes them."""
    triples, entries = [(fact.head, fact.relation, fact.tail) for fact in facts], {}
    with track("Explaining", len(facts)) as advance:
        for head, (positions, pairs) in pairs_by_head(engine.graph, triples).items():
            for i, pair in zip(positions.tolist(), pairs.tolist(), strict=True):
                entries[i] = {
                    "relation": targets.index(head.name),
                    **_entry(engine, head.name, facts[i], *pair),
                }
                advance(1)
    return [entries[i] for i in sorted(entries)]


def _entry(engine: Engine, target: str, fact: Fact, head: int, tail: int) -> dict[str, Any]:
    shown, is_identity = engine.source.vocabulary.shown, bool(engine.learned.relations[target].matches)
    # Walks that double back convince nobody, so they are not drawn.
    bias, rules, _ = engine.predictor(target).breakdown(head, tail, 1, _PATHS_DRAWN, simple=True)
    if fact.rule and fact.score > bias + sum(one.contribution for one in rules) + 100 * TIE:
        rules = [Contribution(fact.rule, fact.score, 1, (fact.path or (),))]  # It comes from a later pass.
    drawn = [one for one in rules if one.paths and one.contribution > 0]
    paths = {one.rule: one.paths[0] for one in drawn} | engine.predictor(target).counted_premises(head, tail)
    others = sorted((one for one in rules if one not in drawn), key=lambda one: -abs(one.contribution))
    return {
        "key": [node_text(name) for name in (fact.head, fact.relation, fact.tail)],
        "ends": [shown(fact.head), shown(fact.tail)],
        "confidence": round(fact.confidence, 3),
        "probability": fact.probability,
        "score": round(fact.score, 3),
        **({"records": records(engine.graph, (head, tail), engine.labels)} if is_identity else {}),
        "rules": [
            {
                "text": one.rule,
                "adds": round(one.contribution, 3),
                "count": one.count,
                "path": [
                    [node_text(h), shown(h), engine.learned.shown.get(r, r), node_text(t), shown(t)]
                    for h, r, t in (paths[one.rule] if one in drawn else ())
                ],
            }
            for one in [*drawn, *others[:_OTHER_RULES_LISTED]]
        ],
    }
