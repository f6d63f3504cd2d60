"""Draws new facts at random, and writes them as a review file."""

import heapq
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike
from kg_lnn._base.wording import option
from kg_lnn._graph.names import Triple, node_text
from kg_lnn._inference.engine import Engine
from kg_lnn._inference.given import pairs_by_head
from kg_lnn._inference.results import Fact, path_text
from .decisions import Review, read_review, write_review
from .draws import Draw

_COLUMNS = (
    "decision",
    "head",
    "relation",
    "tail",
    "fact",
    "confidence",
    "rule",
    "path",
    "sample",
    "probability",
)


class Sample(NamedTuple):
    facts: list[Fact]  # in the order drawn, which is random
    among: int
    draw: Draw


def draw_sample(engine: Engine, inferred: Iterable[Fact], draw: Draw, size: int) -> Sample:
    among = 0

    def position(fact: Fact) -> int:
        nonlocal among
        among += 1
        return draw.position(_triple(fact))

    facts = heapq.nsmallest(size, iter(inferred), key=position)
    if not facts:
        raise KgLnnError(
            f"there is no new fact with {draw.least} to draw; "
            f"{option('min_confidence')} draws among the rules' exceptions too"
        )
    if len(facts) < among:
        draw = draw._replace(last=draw.position(_triple(facts[-1])))
    for head, (positions, pairs) in pairs_by_head(engine.graph, list(map(_triple, facts))).items():
        for i, reason in zip(positions, engine.predictor(head.name).reasons(*pairs.T), strict=True):
            if reason and facts[i].rule is None:
                facts[i] = replace(facts[i], rule=reason[0], path=reason[1])
    return Sample(facts, among, draw)


def check_request(path: PathLike, size: int, seed: int) -> bool:
    """Returns whether a page is wanted. A new sample must not replace somebody's work."""
    suffix, earlier = Path(path).suffix.lower(), Review()
    if suffix not in (".csv", ".tsv", ".html"):
        raise KgLnnError(f"a sample is written as .csv, .tsv or .html, and not as {path}")
    if size < 1:
        raise KgLnnError(f"size must be at least 1, not {size}")
    if not 0 <= seed < 2**32:
        raise KgLnnError(f"seed must be between 0 and {2**32 - 1}, not {seed}")
    if suffix != ".html" and Path(path).is_file():
        with suppress(KgLnnError):
            earlier = read_review(path)
    if earlier.has_decisions:
        raise KgLnnError(
            f"{path} holds decisions, which would be lost; give it to {option('review')}, and write to a new file"
        )
    return suffix == ".html"


def write_sample(engine: Engine, sample: Sample, review: Review, path: PathLike) -> None:
    """The `review`'s decisions are filled in, and those on facts that were not drawn follow the sample."""
    decisions = decided(engine, review)
    rows = [
        [
            decisions.pop(_triple(fact), ""),
            *map(node_text, _triple(fact)),
            path_text((_triple(fact),), engine.labels),
            f"{fact.confidence:.2f}",
            fact.rule or "",
            path_text(fact.path or (), engine.labels),
            sample.draw.mark,
            f"{fact.probability:.2f}",
        ]
        for fact in sample.facts
    ]
    rows += [[decision, *map(node_text, fact), *[""] * 6] for fact, decision in decisions.items()]
    rows += [["off", *[""] * 5, text, "", "", ""] for text in review.rules_off]
    rows += [["accept", *[""] * 5, text, "", "", ""] for text in review.rules_accepted]
    write_review(path, [_COLUMNS, *rows])


def decided(engine: Engine, review: Review) -> dict[Triple, str]:
    return {
        fact: decision
        for decision, facts in (("accept", review.accepted), ("reject", review.rejected))
        for fact in engine.matched(facts)
    }


def _triple(fact: Fact) -> Triple:
    return fact.head, fact.relation, fact.tail
