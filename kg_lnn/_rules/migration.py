"""Opens the targets of model formats 1 to 3, which stored theories and templates beside the outputs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from msgspec import convert

from .codec import decode_clause, decode_definitions
from .model import Number, Rules, Statistics, Weight
from .network import with_clauses, with_template
from .tree import Grade, Pred, RelationHead

# What stands for the settings that an earlier format lacks.
SETTINGS = {"rule_set": "wide"}
_RANKING_FACTOR = 1.5  # of every clause in format 2


def migrated(target: str, entry: dict[str, Any], decode: Callable[[str, dict[str, Any]], Rules]) -> Rules:
    """`decode` reads a target of today's format, as which an earlier one's paths and conditions will pass."""
    if entry["kind"] == "template":
        # Its α was not stored, and weights that are classical at any α are so at 1.
        bare = decode(target, entry | {"beta": {"fact": 1}, "rules": [], "definitions": [], "alpha": 1})
        counts = convert(entry["rules"], list[Statistics])
        return with_template(bare, decode_definitions(target, entry["definitions"]), counts)
    if entry["kind"] != "paths":
        raise ValueError(f"unknown kind of rules {entry['kind']!r}")
    rules = decode(target, entry)
    if rules.kind is not RelationHead:
        rules = replace(rules, outputs={"fact": rules.outputs["fact"]})
    if "theory" not in entry:
        return rules
    clauses = convert(entry["theory"]["clauses"], list[dict[str, Any]])
    fact = Pred(
        convert(entry["theory"]["beta"], Number),
        tuple(convert(one["weight"], Weight) for one in clauses),
        tuple(Grade(decode_clause(one["body"], rules.kind)) for one in clauses),
    )
    factors = [convert(one.get("ranking", _RANKING_FACTOR), Weight) for one in clauses]
    return with_clauses(rules, fact, convert(clauses, list[Statistics]), factors)
