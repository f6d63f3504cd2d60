"""Holds back the facts of rules that nobody has accepted, and lists those rules for a person."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike
from kg_lnn._inference.engine import Engine
from kg_lnn._inference.given import pairs_by_head
from kg_lnn._inference.reasons import STRONG_SHARE
from kg_lnn._inference.results import Fact
from kg_lnn._rules.listing import list_rules
from kg_lnn._rules.spellings import RuleSet
from kg_lnn._rules.switching import ModelNames, without_rules
from .decisions import review_rows, write_review


def split_by_approval(
    engine: Engine, facts: list[Fact], texts: Collection[str]
) -> tuple[list[Fact], list[Fact]]:
    """The facts that an accepted rule gives, with that rule for their reason, and the others.

    Where a fact's own reason is not accepted, a rule that is must be nearly as confident. A fact that rests on one that
    is held back is held back too.
    """
    learned, accepted = engine.learned, RuleSet(texts, ModelNames(engine.learned))
    is_accepted = cache(lambda text: bool(text) and accepted.covers_text(text))
    triples, facts = [(fact.head, fact.relation, fact.tail) for fact in facts], list(facts)
    for head, (positions, pairs) in pairs_by_head(engine.graph, triples).items():
        rules = list_rules(head.name, learned.relations[head.name], learned.shown)
        confidence = {rule.text: rule.confidence for rule in rules if not rule.adjustment}
        kept = [text for text in confidence if is_accepted(text)]
        is_open = [not is_accepted(facts[i].rule) for i in positions]
        if kept and any(is_open):
            alone = replace(learned, relations={head.name: learned.relations[head.name]})
            alone = without_rules(alone, confidence.keys() - kept, spared=kept)
            narrowed = replace(learned, relations={**learned.relations, **alone.relations})
            reasons = (
                Engine(narrowed, engine.source, engine.graph).predictor(head.name).reasons(*pairs[is_open].T)
            )
            for i, reason in zip(positions[is_open], reasons, strict=True):
                if reason and confidence.get(reason[0], 0) >= STRONG_SHARE * confidence.get(
                    facts[i].rule or "", 1
                ):
                    facts[i] = replace(facts[i], rule=reason[0], path=reason[1])
    refused = {triple for triple, fact in zip(triples, facts, strict=True) if not is_accepted(fact.rule)}
    refused |= {triple[::-1] for triple in refused if triple[1] in learned.undirected}
    passed, held = list[Fact](), list[Fact]()
    for triple, fact in zip(triples, facts, strict=True):
        (passed if refused.isdisjoint((triple, *(fact.path or ()))) else held).append(fact)
    return passed, held


def earlier_list(path: PathLike) -> list[dict[str, str]]:
    """The rows of a list of rules that is about to be written anew. Any other file must not be replaced."""
    file = Path(path)
    if file.suffix.lower() not in (".csv", ".tsv"):
        raise KgLnnError(f"the rules to review are written as .csv or .tsv, and not as {path}")
    if not file.resolve().parent.is_dir():
        raise KgLnnError(f"cannot write {path}: the folder {file.parent} does not exist")
    rows = [row for _, row in review_rows(path)] if file.exists() and file.stat().st_size else []
    if any(row.get("head") or row.get("sample") or row.get("finding") for row in rows):
        raise KgLnnError(f"{path} is a review of facts, which would be lost; list the rules in another file")
    return rows


def write_list(path: PathLike, waiting: Iterable[Mapping[str, Any]]) -> None:
    """A review file with a row for each rule that waits. What a person has written in it stays, in any column."""
    cleared = (row | {"facts": "", "example": ""} for row in earlier_list(path))
    rows = [row for row in cleared if any(text for title, text in row.items() if title != "rule")]
    by_rule = {row.get("rule"): row for row in rows}
    for one in waiting:
        if one["rule"] not in by_rule:
            rows.append(by_rule.setdefault(one["rule"], {}))
        by_rule[one["rule"]].update(one)
    write_review(path, rows, ["decision", "rule", "facts", "example"])
