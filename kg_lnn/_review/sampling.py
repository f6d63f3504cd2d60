"""Draws new facts at random, and writes them as a review file."""

import heapq
from array import array
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike
from kg_lnn._base.wording import option
from kg_lnn._graph.names import Triple
from kg_lnn._inference.engine import Engine
from kg_lnn._inference.given import pairs_by_head
from kg_lnn._inference.results import Fact, path_text
from kg_lnn._rules.model import CutOffs
from kg_lnn._rules.model_file import fingerprint
from .decisions import Review, check_replaceable, fact_cells, write_review
from .draws import Draw
from .precision import check_precision


class Sample(NamedTuple):
    facts: list[Fact]  # in the order drawn, which is random
    among: int
    draw: Draw
    ranks: list[int]  # for each fact, how many new facts are more confident


def continued(engine: Engine, review: Review, seed: int | None, least: CutOffs | None) -> Draw:
    """What is not given is as in the review's sample of this model, so that the new sample begins with that one."""
    model = fingerprint(engine.learned)
    earlier = next((draw for draw in review.draws if draw.model == model), Draw(model, 0, CutOffs.given()))
    return Draw(model, earlier.seed if seed is None else seed, earlier.least if least is None else least)


def draw_sample(engine: Engine, inferred: Iterable[Fact], draw: Draw, size: int) -> Sample:
    confidences = array("d")

    def position(fact: Fact) -> int:
        confidences.append(fact.confidence)
        return draw.position(_triple(fact))

    facts = heapq.nsmallest(size, iter(inferred), key=position)
    if not facts:
        raise KgLnnError(
            f"there is no new fact with {draw.least} to draw; "
            f"{option('min_confidence')} draws among the rules' exceptions too"
        )
    if len(facts) < (among := len(confidences)):
        draw = draw._replace(last=draw.position(_triple(facts[-1])))
    for head, (positions, pairs) in pairs_by_head(engine.graph, list(map(_triple, facts))).items():
        for i, reason in zip(positions, engine.predictor(head.name).reasons(*pairs.T), strict=True):
            if reason and facts[i].rule is None:
                facts[i] = replace(facts[i], rule=reason[0], path=reason[1])
    ranks = among - np.searchsorted(np.sort(confidences), [fact.confidence for fact in facts], "right")
    return Sample(facts, among, draw, ranks.tolist())


def check_request(path: PathLike, size: int, seed: int, precision: float) -> bool:
    """Returns whether a page is wanted."""
    check_replaceable(path, (".csv", ".tsv", ".html"))
    if size < 1:
        raise KgLnnError(f"size must be at least 1, not {size}")
    check_precision(precision)
    if not 0 <= seed < 2**32:
        raise KgLnnError(f"seed must be between 0 and {2**32 - 1}, not {seed}")
    return Path(path).suffix.lower() == ".html"


def write_sample(engine: Engine, sample: Sample, review: Review, path: PathLike) -> None:
    """The `review`'s decisions are filled in, and those on facts that were not drawn follow the sample."""
    decisions = decided(engine, review)
    rows = [
        {
            "decision": decisions.pop(_triple(fact), ""),
            **fact_cells(_triple(fact)),
            "fact": path_text((_triple(fact),), engine.labels),
            "confidence": f"{fact.confidence:.2f}",
            "rule": fact.rule or "",
            "path": path_text(fact.path or (), engine.labels),
            "sample": sample.draw.mark,
            "probability": f"{fact.probability:.2f}",
        }
        for fact in sample.facts
    ]
    rows += [{"decision": decision, **fact_cells(fact)} for fact, decision in decisions.items()]
    write_review(path, [*rows, *replace(review, accepted=(), rejected=(), draws=()).rows()])


def decided(engine: Engine, review: Review) -> dict[Triple, str]:
    return {
        fact: decision
        for decision, facts in (("accept", review.accepted), ("reject", review.rejected))
        for fact in engine.matched(facts)
    }


def _triple(fact: Fact) -> Triple:
    return fact.head, fact.relation, fact.tail
