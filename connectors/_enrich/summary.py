"""What a run of `enrich` tells of itself, as plain data."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any

from kg_lnn._api.graph import Graph
from kg_lnn._api.model import Model
from kg_lnn._graph.names import Node, node_text
from kg_lnn._inference.results import Fact, path_text
from kg_lnn._rules.spellings import RuleSet
from kg_lnn._rules.switching import ModelNames
from kg_lnn.connectors._changes import Plan, triple_of
from .job import EnrichJob, Wanted, mean_mrr_of
from .plan import best_first

CHANGES = ("added", "updated", "retracted")
_FIELDS = ("head", "relation", "tail", "confidence", "score", "rule", "probability")


def summarise(job: EnrichJob, graph: Graph, model: Model, plan: Plan, wanted: Wanted) -> dict[str, Any]:
    engine, most = model._engine(graph), max(0, job.show)
    shown = engine.source.vocabulary.shown
    changed = {
        "added": best_first(plan.added),
        "updated": best_first(new.fact for new in plan.updated),
        "retracted": best_first(old.fact for old in plan.retracted),
    }
    by_relation: dict[str, dict[str, int]] = {}
    for change, facts in changed.items():
        for relation, count in Counter(fact.relation for fact in facts).items():
            by_relation.setdefault(relation, dict.fromkeys(CHANGES, 0))[change] = count
    accepted = RuleSet(job.review.rules_accepted, ModelNames(model._learned))
    return {
        **{change: len(facts) for change, facts in changed.items()},
        "unchanged": len(plan.unchanged),
        "edited": described([old.fact for old in plan.edited], shown),
        "skipped": dict(sorted(wanted.skipped.items())),
        "by_relation": dict(sorted(by_relation.items())),
        "by_rule": {
            change: [
                {"rule": rule, "facts": len(own), "examples": described(own[:most], shown)}
                for rule, own in _by_rule(facts)
            ]
            for change, facts in changed.items()
        },
        "to_review": [
            {"rule": rule, "facts": len(own), "example": path_text((triple_of(own[0]),), engine.labels)}
            for rule, own in _by_rule(best_first(wanted.held))
            if rule and not accepted.covers_text(rule)
        ],
        "inference": {name: asdict(one) for name, one in wanted.yields.items()},
        "examples": {change: described(facts[:most], shown) for change, facts in changed.items()},
        **dict(zip(("held_out_mrr", "baseline_mrr"), mean_mrr_of(model, job.targets), strict=True)),
        "support": wanted.support and asdict(wanted.support),
        "source": {key: value for key, value in graph.stats().items() if not key.startswith("by_")},
    }


def described(facts: Iterable[Fact], shown: Callable[[Node], str] = node_text) -> list[dict[str, Any]]:
    return [
        {name: getattr(fact, name) for name in _FIELDS}
        | {"head_label": shown(fact.head), "tail_label": shown(fact.tail)}
        for fact in facts
    ]


def _by_rule(facts: Iterable[Fact]) -> list[tuple[str, list[Fact]]]:
    """The rule with the most facts first."""
    groups: dict[str, list[Fact]] = {}
    for fact in facts:
        groups.setdefault(str(fact.rule or ""), []).append(fact)
    return sorted(groups.items(), key=lambda group: -len(group[1]))
