"""What a job remembers of its reviews, as rows of a review file: decision, head, relation, tail and rule."""

import json
from collections.abc import Iterable
from dataclasses import replace

from msgspec import convert

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple, digest_name, node_text
from kg_lnn._inference.given import decided_facts
from kg_lnn._learning.given_rules import GraphNames
from kg_lnn._review.decisions import Review
from kg_lnn._rules.spellings import meaning_of
from kg_lnn.connectors._changes import Decision


def parsed(stored: Iterable[str], store: str) -> list[Decision]:
    """Each is stored as a JSON array."""
    try:
        return [
            (a, b, c, d, e)
            for a, b, c, d, e in (convert(json.loads(text), tuple[str, ...]) for text in stored)
        ]
    except (TypeError, ValueError) as error:
        raise KgLnnError(
            f"{store}: the job's decisions are damaged; {option('forget_decisions', True)} drops them"
        ) from error


def updated(remembered: Iterable[Decision], review: Review, graph: IndexedGraph) -> list[Decision]:
    """The review's word on a fact or a rule replaces the remembered one. Facts get the graph's own names."""

    def current(text: str) -> str:
        """Its key may have been excluded since, or may no longer be."""
        if text.startswith("_:"):
            return node_text(graph.entity_directory.find(text) or text)
        return digest_name(text) if digest_name(text) in graph.entity_ids else text

    def subject(row: Decision) -> object:
        return meaning_of(row[4], names) if row[4] else row[1:4]

    names = GraphNames(graph)
    rows = ((kind, current(head), name, current(tail), rule) for kind, head, name, tail, rule in remembered)
    by_subject = {subject(row): row for row in rows}
    for decision, facts in (("accept", review.accepted), ("reject", review.rejected)):
        for head, relation, tail in decided_facts(graph, facts):
            row = decision, node_text(head), relation, node_text(tail), ""
            by_subject[subject(row)] = row
    for decision, rules in (
        ("on", review.rules_on),
        ("accept", review.rules_accepted),
        ("off", review.rules_off),
    ):
        for text in rules:
            row = decision, "", "", "", text
            by_subject[subject(row)] = row
    return sorted(row for row in by_subject.values() if row[0] != "on")


def keys_of(
    remembered: list[Decision], decisions: list[Decision], earlier: list[list[str]], graph: IndexedGraph
) -> list[list[str]]:
    """The keys that name the nodes in the `decisions`, if any do.

    Raises:
        KgLnnError: A `remembered` one names a node by an `earlier` key, so that it would no longer hold.
    """
    keys = [list(key) for key in graph.origin.keys]
    for label in {label for label, _ in earlier}:
        before, now = ([key for own, key in listed if own == label] for listed in (earlier, keys))
        named = (text for row in remembered for text in row[1:4:2] if text.startswith((f"{label}:", "_:")))
        if now and now[0] != before[0] and any(named):
            raise KgLnnError(
                f"the job's decisions name {label!r} nodes by {before[0]!r}, and this run by {now[0]!r}, "
                f"so nothing was written; give {option('keys', f'{label}={before[0]}')}, "
                f"or {option('forget_decisions', True)}"
            )
    return keys if any(row[1] for row in decisions) else []


def as_review(rows: list[Decision], given: Review) -> Review:
    """A rule that is only remembered has no place in a file, and so raises no warning if the model lacks it."""

    def facts(decision: str) -> tuple[Triple, ...]:
        return tuple(row[1:4] for row in rows if row[0] == decision and not row[4])

    rules_off = {row[4]: given.rules_off.get(row[4], "") for row in rows if row[0] == "off"}
    approved = tuple(row[4] for row in rows if row[0] == "accept" and row[4])
    return replace(
        given,
        accepted=facts("accept"),
        rejected=facts("reject"),
        rules_off=rules_off,
        rules_accepted=approved,
    )
