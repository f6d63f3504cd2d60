"""Puts findings into words, for the terminal, the page and a review file alike."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import unquote

from kg_lnn._base.files import PathLike
from kg_lnn._graph.names import TYPE_RELATION, Node, Triple, Vocabulary, node_text
from kg_lnn._graph.values import ValueName
from kg_lnn._grounding.likeness.naming import node_names
from kg_lnn._inference.audit.classes import typings
from kg_lnn._inference.engine import Engine
from kg_lnn._inference.results import Breach, Finding, name_shown
from kg_lnn._rules.model import FROM_OWL, GIVEN, LEARNED
from kg_lnn._rules.printer import value_text
from .decisions import Review, write_review

_MOST_LINES = 4
_TITLES = {
    "contradiction": "Contradiction",
    "unexpected": "Against a rule",
    "value": "Odd value",
    "missing": "Missing",
    "class": "Wrong class",
    "duplicate": "Suspected duplicate",
}
_SOURCES = {LEARNED: "Learned", FROM_OWL: "Stated in the graph's OWL", GIVEN: "Stated by you"}


class Described(NamedTuple):
    title: str
    facts: list[str]  # and what is expected
    reasons: list[tuple[str, str]]  # words, and the rule's text
    nodes: list[str]


def describe(engine: Engine, findings: Iterable[Finding]) -> Iterable[Described]:
    """A node goes by its display name or its most distinctive text, and `nodes` has its identifier too."""
    graph, names = engine.graph, engine.graph.derived(node_names)
    labels = dict[Node, str]()
    labels.update(
        graph.vocabulary.short_names([*graph.types, *graph.relations, *graph.values.properties]).items()
    )
    labels.update(engine.learned.shown.items())
    for finding in findings:
        labels.update(
            (node, names[graph.entity_ids[node]] or graph.vocabulary.spellings(node)[0])
            for node in finding.nodes
        )
        bare = [node for node in finding.nodes if graph.types and not typings(graph, node)]
        yield _described(finding, labels, Vocabulary(prefixes=graph.vocabulary.prefixes), bare)


def write_findings(engine: Engine, findings: list[Finding], review: Review, path: PathLike) -> None:
    """A review file with a row for each finding, and then the rest of the `review`."""
    rows = [
        {
            "decision": finding.decision,
            "finding": finding.id,
            "title": text.title,
            "facts": "; ".join(text.facts),
            "reasons": " ".join(words for words, _ in text.reasons),
            "nodes": "; ".join(text.nodes),
            "rule": finding.rule,
        }
        for finding, text in zip(findings, describe(engine, findings), strict=True)
    ]
    listed = {mark for finding in findings if finding.decision for mark in finding.id.split()}
    others = (row for row in review.rows() if row.get("finding") not in listed)
    write_review(path, [*rows, *others], ["decision", "finding"])


def _described(
    finding: Finding, labels: Mapping[Node, str], unlabelled: Vocabulary, bare: list[Node]
) -> Described:
    short = unlabelled.short_names(map(node_text, finding.nodes))

    def text(fact: Triple) -> str:
        head, name, tail = (name_shown(one, labels) for one in fact)
        tail = value_text(fact[2].value) if isinstance(fact[2], ValueName) else tail
        return f"{tail}({head})" if fact[1] == TYPE_RELATION else f"{name}({head}, {tail})"

    def identified(node: Node) -> str:
        own = short.get(node_text(node)) or node_text(node)
        return labels[node] + f" ({own})" * (
            labels[node] != unquote(own).replace("_", " ") and labels[node] != own
        )

    facts = [text(one) + "  <- doubt this most" * (one == finding.doubt) for one in finding.facts]
    facts = _cut(facts, "facts") + _cut(
        [f"expected, and absent: {text(one)}" for one in finding.expected], "expected facts"
    )
    if finding.kind == "duplicate":
        facts = []  # Its reason has them side by side.
    elif (
        finding.kind == "contradiction"
        and not finding.doubt
        and (own := set(bare) & {*finding.reasons[0].nodes})
    ):
        facts += [f"{labels[node]} has no class." for node in bare if node in own]
    elif finding.kind != "missing" and not finding.doubt and finding.facts[1:]:
        facts.append("Nothing in the graph tells which of these is wrong.")
    subjects = finding.nodes if finding.kind == "duplicate" else finding.reasons[0].nodes[:1]
    if finding.doubt:
        subjects = finding.doubt[:1]
    reasons = [(_reason(one), one.rule) for one in finding.reasons[:_MOST_LINES]]
    more = len(finding.reasons) - len(reasons)
    return Described(
        f"{_TITLES[finding.kind]}: {', '.join(_cut([name_shown(node, labels) for node in subjects], 'nodes'))}",
        facts,
        reasons + [(f"It goes against {more:,} more.", "")] * bool(more),
        _cut(list(map(identified, finding.nodes)), "nodes"),
    )


def _reason(breach: Breach) -> str:
    held = f"it held in {breach.cases - breach.violations:,} of {breach.cases:,} cases"
    return breach.words + f" {_SOURCES[breach.source]}; {held}." * bool(
        breach.cases or breach.source != LEARNED
    )


def _cut(lines: list[str], what: str) -> list[str]:
    return (
        lines
        if len(lines) <= _MOST_LINES + 1
        else [*lines[:_MOST_LINES], f"and {len(lines) - _MOST_LINES:,} more {what}"]
    )
