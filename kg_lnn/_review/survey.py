"""Counts what `infer` gives for each target at each confidence, for the review page."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple

import numpy as np

from kg_lnn._base.progress import track
from kg_lnn._graph.names import Triple
from kg_lnn._inference.contest import ACCEPTED, Contest, Proposals, concatenated
from kg_lnn._inference.engine import Engine
from kg_lnn._inference.evaluation import CONFIDENCES, mrr_by_target
from kg_lnn._inference.gauge import Gauge
from kg_lnn._inference.given import pairs_by_head
from kg_lnn._inference.proposing import Proposer
from kg_lnn._inference.results import Fact
from kg_lnn._rules.listing import summarise
from kg_lnn._rules.model import CutOffs
from kg_lnn._rules.tree import head_of
from .decisions import Review

_log = logging.getLogger("kg_lnn")
_KNOWN_FACTS_SCORED = 200  # of each relation
_MOST_WARNINGS = 100


class Survey(NamedTuple):
    confidences: list[float]
    targets: list[dict[str, Any]]  # each one's figures, with its counts in the order of `confidences`
    best: list[Fact]  # the most probable of each target in turn
    warnings: list[str]  # about the test facts
    is_tested: bool
    rejected: list[Fact]  # those that the review keeps out


def survey(
    engine: Engine,
    gauge: Gauge,
    targets: list[str],
    least: CutOffs,
    top: int,
    test: Sequence[Triple | Fact],
    review: Review,
    threads: int,
) -> Survey:
    confidences = sorted({*CONFIDENCES, least.confidence})
    gauge.prepare(targets)
    with _logged_warnings() as warnings:
        triples = engine.matched(test)
        mrr = mrr_by_target(engine, triples, targets, threads) if test else {}
    if test and (untested := [engine.learned.shown[name] for name in targets if name not in mrr]):
        warnings.append(
            f"{len(untested):,} of the {len(targets):,} relations, such as {untested[0]}, have no test fact, "
            "so the precision says nothing of them"
        )
    by_target: dict[str, list[Triple]] = {}
    for triple in dict.fromkeys(triples):
        by_target.setdefault(head_of(triple).name, []).append(triple)
    lowest = least._replace(confidence=confidences[0])
    contest = Proposer(engine, gauge, lowest, threads, review.accepted, review.rejected).first_pass(targets)
    figures, best = list[dict[str, Any]](), {}
    with track("Inferring", len(targets)) as advance:
        for name in targets:
            rules, own_test = engine.learned.relations[name], by_target.get(name, [])
            counts, best[name] = _counts(engine, contest, name, confidences, least.confidence, top, own_test)
            summary = summarise(rules)
            figures.append(
                counts
                | {"name": engine.learned.shown[name], "facts": rules.facts, "noRule": rules.no_rule}
                | {
                    "mrr": mrr.get(name) if test else summary["held_out_mrr"],
                    "baseline": summary["baseline_mrr"],
                }
            )
            advance(1)
    turns = sorted((rank, i) for i, name in enumerate(targets) for rank in range(len(best[name].heads)))[:top]
    taken = np.bincount([i for _, i in turns], minlength=len(targets))
    facts = [
        fact
        for name, count in zip(targets, taken, strict=True)
        for fact in engine.facts(
            name, *best[name].take(slice(count))[:3], probabilities=best[name].probabilities[:count]
        )
    ]
    if sum(one["test"] for one in figures) < sum(len(by_target.get(name, ())) for name in targets):
        warnings.append(
            "Precision and recall leave out the test facts that the graph holds, since those are not new"
        )
    rejected = list(_rejected(engine, gauge, targets, review))
    return Survey(confidences, figures, facts, list(dict.fromkeys(warnings)), bool(test), rejected)


def _rejected(engine: Engine, gauge: Gauge, targets: list[str], review: Review) -> Iterator[Fact]:
    facts = engine.matched(review.rejected, entities=False, relations=False)
    for head, (_, pairs) in pairs_by_head(engine.graph, list(dict.fromkeys(facts))).items():
        if head.name in targets:
            heads, tails = pairs[~engine.are_known(head.name, pairs)].T
            scores = engine.predictor(head.name).scores(heads, tails)
            probabilities = gauge.probabilities(head.name, heads, tails, scores)
            yield from engine.facts(head.name, heads, tails, scores, probabilities=probabilities)


def _counts(
    engine: Engine,
    contest: Contest,
    target: str,
    confidences: list[float],
    min_confidence: float,
    top: int,
    test: list[Triple],
) -> tuple[dict[str, Any], Proposals]:
    """How many facts are `inferred`, are `right` by the `test` facts, and are `known`; and the best new ones."""
    curve, width = engine.learned.relations[target].confidence, engine.graph.width
    cutoffs, known = np.array([curve.cutoff(least) for least in confidences]), engine.known_pairs(target)
    listed = (own for _, own in pairs_by_head(engine.graph, test).values())
    pairs = np.concatenate([np.zeros((0, 2), np.int64), *listed])
    _, heads, tails = engine.orientations(target, *pairs.T)
    test_keys, stored = heads * width + tails, int(np.sum(engine.are_known(target, pairs)))
    best, (inferred, right, reaching) = concatenated(()), np.zeros((3, len(cutoffs)), np.int64)
    for batch in contest.allowed(target):
        passes = (batch.scores[:, None] >= cutoffs) | (batch.strengths == ACCEPTED)[:, None]
        inferred += passes.sum(axis=0)
        right += passes[np.isin(batch.keys(width), test_keys)].sum(axis=0)
        best = concatenated([best, batch.take(passes[:, confidences.index(min_confidence)])])
        best = best.take(np.lexsort((-best.scores, -best.probabilities))[:top])
    if len(known) and np.isfinite(cutoffs).any():
        scores = engine.predictor(target).scores(*known[:: 1 + len(known) // _KNOWN_FACTS_SCORED].T)
        reaching = ((scores[:, None] >= cutoffs).mean(axis=0) * len(known)).round()
    counts = {"inferred": inferred.tolist(), "right": right.tolist(), "known": reaching.tolist()}
    return counts | {"stored": len(known), "test": len(test) - stored}, best


@contextmanager
def _logged_warnings() -> Iterator[list[str]]:
    """The list is filled on leaving."""
    handler, messages = BufferingHandler(_MOST_WARNINGS), list[str]()
    _log.addHandler(handler)
    try:
        yield messages
    finally:
        _log.removeHandler(handler)
    messages += [record.getMessage() for record in handler.buffer]
