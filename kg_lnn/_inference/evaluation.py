"""Measures a model on test facts: filtered ranks, and the precision and recall of inferred facts."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kg_lnn._base.arrays import Floats, Ints, unique_rows
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.progress import track
from kg_lnn._base.threads import map_in_threads
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple
from kg_lnn._grounding.bodies import known_pairs
from kg_lnn._rules.model import CutOffs
from kg_lnn._rules.tree import ClassHead, Head, ValueHead
from .contest import Contest
from .engine import Engine
from .gauge import Gauge
from .given import pairs_by_head
from .proposing import Proposer
from .ranking import filtered_ranks
from .results import Fact

_log = logging.getLogger("kg_lnn")
CONFIDENCES = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def evaluate(
    engine: Engine, test: Iterable[Triple | Fact], known: Iterable[Triple | Fact], threads: int
) -> dict[str, Any]:
    """Returns the ranking metrics over all test facts and `by_relation`, and precision and recall.

    Those are for the `default` facts, and `by_confidence`.
    """
    engine, asked, others = _test_pairs(engine, test, known)
    gauge, targets, default = Gauge(engine, threads), list(engine.learned.relations), CutOffs.given()
    metrics, tested = (
        _ranking_metrics(engine, asked, others, threads),
        [one for one in asked if one.name in targets],
    )
    gauge.prepare(head.name for head in tested)

    def measured(least: CutOffs, confidences: Sequence[float]) -> Iterator[dict[str, Any]]:
        contest = Proposer(engine, gauge, least, threads).first_pass(targets)
        counts = np.zeros((2, len(confidences)), np.int64)
        for head in tested:
            counts += _inferred_counts(engine, contest, head.name, asked[head], others[head], confidences)
        for inferred, right in counts.T.tolist():
            precision, recall = right / inferred if inferred else None, right / sum(map(len, asked.values()))
            yield {"inferred": inferred, "precision": precision, "recall": recall}

    rows = zip(CONFIDENCES, measured(CutOffs(CONFIDENCES[0]), CONFIDENCES), strict=True)
    return metrics | {
        "default": {"min_probability": default.probability, **next(measured(default, [0]))},
        "by_confidence": [{"min_confidence": confidence, **row} for confidence, row in rows],
    }


def mrr_by_target(
    engine: Engine, test: Iterable[Triple], targets: Collection[str], threads: int
) -> dict[str, float]:
    engine, asked, others = _test_pairs(engine, test, ())
    asked = {head: pairs for head, pairs in asked.items() if head.name in targets}
    by_relation = _ranking_metrics(engine, asked, others, threads)["by_relation"] if asked else {}
    return {name: metrics["mrr"] for name, metrics in by_relation.items()}


def _test_pairs(
    engine: Engine, test: Iterable[Triple | Fact], known: Iterable[Triple | Fact]
) -> tuple[Engine, dict[Head, Ints], dict[Head, Ints]]:
    """An engine without the test facts, and by head their pairs and those of the `known` facts."""
    test_triples, known_triples = engine.matched(test), engine.matched(known, entities=False, relations=False)
    if not test_triples:
        raise KgLnnError("there are no test facts")
    engine = _without(engine.knowing([*test_triples, *known_triples]), test_triples)
    asked = {
        head: unique_rows(pairs) for head, (_, pairs) in pairs_by_head(engine.graph, test_triples).items()
    }
    others = {head: pairs[:0] for head, pairs in asked.items()}
    others |= {head: pairs for head, (_, pairs) in pairs_by_head(engine.graph, known_triples).items()}
    return engine, asked, others


def _ranking_metrics(
    engine: Engine, asked: Mapping[Head, Ints], others: Mapping[Head, Ints], threads: int
) -> dict[str, Any]:
    def rank(head: Head) -> Floats:
        true = np.concatenate([known_pairs(engine.graph, head), asked[head], others[head]])
        return _ranks(engine, head, asked[head], true)

    ranks = {}
    with track("Ranking", len(asked)) as advance:
        for head, its_ranks in zip(asked, map_in_threads(rank, asked, threads), strict=True):
            ranks[head.name] = its_ranks
            advance(1)
    return {
        **_metrics(np.concatenate(list(ranks.values()))),
        "by_relation": {relation: _metrics(its_ranks) for relation, its_ranks in ranks.items()},
    }


def _without(engine: Engine, test: list[Triple]) -> Engine:
    """Rules must never walk a test fact."""
    before, engine = engine.graph, engine.without(test)
    if leaked := _size(before) - _size(engine.graph):
        _log.warning(
            "%d test facts are in the graph too. They are hidden, but a model that saw them looks too good",
            leaked,
        )
    return engine


def _size(graph: IndexedGraph) -> int:
    return len(graph.edges) + len(graph.typed) + len(graph.values.rows)


def _ranks(engine: Engine, head: Head, asked: Ints, true: Ints) -> Floats:
    """The filtered ranks of the `asked` pairs' tails and then heads. Without rules, all entities tie."""
    has_rules, nodes = head.name in engine.learned.relations, len(engine.graph.entities)

    def ranks(asked: Ints, true: Ints, from_tail: bool) -> Floats:
        def rankings(starts: Ints) -> Floats:
            if not has_rules:
                return np.zeros((len(starts), nodes))
            return engine.predictor(head.name).rankings(starts, from_tail=from_tail)

        loops = not has_rules or engine.allows_loops(head.name)
        return filtered_ranks(
            rankings,
            engine.graph.width if isinstance(head, ValueHead) else nodes,
            asked,
            true,
            self_loops=loops,
            on_gpu=engine.graph.device != "cpu",
        )

    if isinstance(head, ValueHead):
        return ranks(asked, true, False)
    if isinstance(head, ClassHead):  # All its members answer one query.
        asked, true = (np.insert(pairs[:, 1:], 0, 0, axis=1) for pairs in (asked, true))
        return ranks(asked, true, True)
    return np.concatenate([ranks(asked, true, False), ranks(asked[:, ::-1], true[:, ::-1], True)])


def _inferred_counts(
    engine: Engine, contest: Contest, relation: str, asked: Ints, others: Ints, confidences: Sequence[float]
) -> Ints:
    """[inferred or right, confidence]. A fact that is only in `others` counts neither way."""
    size = engine.graph.width
    test_keys, other_keys = (
        np.column_stack(engine.orientations(relation, *pairs.T)[1:]) @ np.array([size, 1])
        for pairs in (asked, others)
    )
    cutoffs = np.array([engine.learned.relations[relation].confidence.cutoff(c) for c in confidences])
    counts = np.zeros((2, len(cutoffs)), dtype=np.int64)
    for heads, tails, scores, *_ in contest.allowed(relation):
        keys = heads.astype(np.int64) * size + tails
        right = np.isin(keys, test_keys)
        passes = scores[:, None] >= cutoffs
        counts += [passes[right | ~np.isin(keys, other_keys)].sum(axis=0), passes[right].sum(axis=0)]
    return counts


def _metrics(ranks: Floats) -> dict[str, Any]:
    hits = {f"hits@{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": float(np.mean(1 / ranks)), **hits, "queries": len(ranks)}
