"""Keeps a rule that a reviewer switched off from coming back inside a wider one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from kg_lnn._rules.alternatives import branch_alternatives
from kg_lnn._rules.formulas import nodes_in, rebuilt
from kg_lnn._rules.spellings import RuleSet
from kg_lnn._rules.tree import Definition, Formula, Slot


def narrowed(
    definitions: tuple[Definition, ...], rules_off: RuleSet, shown: Mapping[str, str]
) -> tuple[Definition, ...]:
    """Takes choices out of slots, as long as that takes away rules that are off and leaves the most of the others."""
    while rules_off:
        before = branch_alternatives(definitions, shown)
        off = set(filter(rules_off.covers_alternative, before))
        trials = [(branch_alternatives(one, shown), one) for one in _with_a_choice_less(definitions) if off]
        better = [(len(after - off), one) for after, one in trials if after < before and off - after]
        if not better:
            break
        _, definitions = max(better, key=lambda trial: trial[0])
    return definitions


def _with_a_choice_less(definitions: tuple[Definition, ...]) -> Iterator[tuple[Definition, ...]]:
    slots = {node.name: node for one in definitions for node in nodes_in(one.body) if isinstance(node, Slot)}
    for name, slot in slots.items():
        for i in range(len(slot.weights)):
            yield _without_choice(definitions, name, i)


def _without_choice(definitions: tuple[Definition, ...], name: str, choice: int) -> tuple[Definition, ...]:
    def change(node: Formula) -> Formula:
        if not (isinstance(node, Slot) and node.name == name):
            return node
        return replace(node, weights=tuple(weight * (i != choice) for i, weight in enumerate(node.weights)))

    return tuple(replace(one, body=rebuilt(one.body, change)) for one in definitions)
