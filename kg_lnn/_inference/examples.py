"""Finds known facts that a target's rules hold for. A model stores none, since they are somebody's data."""

from dataclasses import replace

from kg_lnn._rules.listing import Rule
from .engine import Engine

_FACTS_TRIED, _EXAMPLES = 1000, 3


def with_examples(engine: Engine, target: str, rules: list[Rule]) -> list[Rule]:
    """Each gets the display names of a few facts' ends. A rule that holds for very few facts may get none."""
    pairs, graph = engine.known_pairs(target), engine.graph
    pairs = pairs[:: 1 + len(pairs) // _FACTS_TRIED]
    held = engine.predictor(target).pairs_by_rule(*pairs.T) if len(pairs) and rules else {}

    def examples(rule: Rule) -> tuple[tuple[str, ...], ...]:
        own = pairs[held.get(rule.text, slice(0)), : 1 if target in engine.classes else 2]
        rows = own[:: max(1, len(own) // _EXAMPLES)][:_EXAMPLES].tolist()
        return tuple(tuple(graph.vocabulary.shown(graph.node(i)) for i in row) for row in rows)

    return [replace(rule, examples=examples(rule)) for rule in rules]
