"""What a job remembers of its reviews, as rows of a review file: decision, head, relation, tail and rule."""

from collections.abc import Iterable
from dataclasses import replace

from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple, node_text
from kg_lnn._inference.given import match_facts
from kg_lnn._review.decisions import Review
from kg_lnn._rules.tree import ClassHead, Head, ValueHead
from kg_lnn.connectors._changes import Decision


def updated(remembered: Iterable[Decision], review: Review, graph: IndexedGraph) -> list[Decision]:
    """The review's word on a fact or a rule replaces the remembered one. Facts get the graph's own names."""
    heads: list[Head] = [*map(ClassHead, graph.types), *map(ValueHead, graph.values.properties)]
    by_subject = {_subject(row): row for row in remembered}
    for decision, facts in (("accept", review.accepted), ("reject", review.rejected)):
        for head, relation, tail in match_facts(graph, facts, heads, False, False):
            row = decision, node_text(head), relation, node_text(tail), ""
            by_subject[_subject(row)] = row
    for decision, texts in (("on", review.rules_on), ("off", review.rules_off)):
        for text in texts:
            row = decision, "", "", "", text
            by_subject[_subject(row)] = row
    return sorted(row for row in by_subject.values() if row[0] != "on")


def as_review(rows: list[Decision], given: Review) -> Review:
    """A rule that is only remembered has no place in a file, and so raises no warning if the model lacks it."""

    def facts(decision: str) -> tuple[Triple, ...]:
        return tuple(row[1:4] for row in rows if row[0] == decision)

    rules_off = {row[4]: given.rules_off.get(row[4], "") for row in rows if row[0] == "off"}
    return replace(given, accepted=facts("accept"), rejected=facts("reject"), rules_off=rules_off)


def _subject(row: Decision) -> tuple[str, ...]:
    return *row[1:4], "".join(row[4].split())
