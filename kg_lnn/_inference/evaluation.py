"""Measures a model on test facts: filtered ranks, and the precision and recall of inferred facts."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._arrays import Floats, Ints, unique_rows
from .._errors import KgLnnError
from .._names import Triple
from .._progress import track
from .._results import Fact
from .._threads import map_in_threads
from .engine import Engine
from .given import matched
from .ranking import filtered_ranks

_log = logging.getLogger("kg_lnn")
CONFIDENCES = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def evaluate(
    engine: Engine, test: Iterable[Triple | Fact], known: Iterable[Triple | Fact], threads: int
) -> dict[str, Any]:
    test_triples = matched(engine, test)
    known_triples = matched(engine, known, warn_of_entities=False, warn_of_relations=False)
    if not test_triples:
        raise KgLnnError("there are no test facts")
    engine = _without(engine.knowing([*test_triples, *known_triples]), test_triples)
    graph = engine.graph
    asked, others = unique_rows(graph.encode(test_triples)), graph.encode(known_triples)
    relations = [graph.relations[i] for i in np.unique(asked[:, 0])]

    def pairs(rows: Ints, relation: str) -> Ints:
        return rows[rows[:, 0] == graph.relation_ids[relation], 1:]

    def rank(relation: str) -> Floats:
        true = np.concatenate([engine.known_pairs(relation), pairs(asked, relation), pairs(others, relation)])
        return _ranks(engine, relation, pairs(asked, relation), true)

    ranks, counts = {}, np.zeros((2, len(CONFIDENCES)), dtype=np.int64)
    with track("Evaluating", 2 * len(relations)) as advance:
        for relation, its_ranks in zip(relations, map_in_threads(rank, relations, threads), strict=True):
            ranks[relation] = its_ranks
            advance(1)
        for relation in relations:
            if relation in engine.learned.relations:
                counts += _inferred_counts(
                    engine, relation, pairs(asked, relation), pairs(others, relation), threads
                )
            advance(1)
    return {
        **_metrics(np.concatenate(list(ranks.values()))),
        "by_relation": {relation: _metrics(its_ranks) for relation, its_ranks in ranks.items()},
        "by_confidence": [
            {
                "min_confidence": confidence,
                "inferred": inferred,
                "precision": right / inferred if inferred else None,
                "recall": right / len(asked),
            }
            for confidence, inferred, right in zip(CONFIDENCES, *counts.tolist(), strict=True)
        ],
    }


def _without(engine: Engine, test: list[Triple]) -> Engine:
    """Rules must never walk a test fact."""
    before, engine = engine.graph, engine.without(test)
    if leaked := len(before.edges) + len(before.typed) - len(engine.graph.edges) - len(engine.graph.typed):
        _log.warning(
            "%d test facts are in the graph too. They are hidden, but a model that saw them looks too good",
            leaked,
        )
    return engine


def _ranks(engine: Engine, relation: str, asked: Ints, true: Ints) -> Floats:
    """Without rules for the relation, all entities tie. For a type, only its nodes are ranked."""
    rules, nodes = engine.learned.relations.get(relation), len(engine.graph.entities)

    def ranks(from_tail: bool) -> Floats:
        def rankings(starts: Ints) -> Floats:
            if rules is None:
                return np.zeros((len(starts), nodes))
            return engine.predictor(relation).rankings(starts, from_tail=from_tail)

        order = -1 if from_tail else 1
        loops = rules is None or rules.self_loops
        return filtered_ranks(rankings, nodes, asked[:, ::order], true[:, ::order], self_loops=loops)

    return ranks(True) if relation in engine.types else np.concatenate([ranks(False), ranks(True)])


def _inferred_counts(engine: Engine, relation: str, asked: Ints, others: Ints, threads: int) -> Ints:
    """[inferred or right, confidence]. A fact that is only in `others` counts neither way."""
    size = len(engine.graph.entities)
    test_keys, other_keys = (pairs[:, 0].astype(np.int64) * size + pairs[:, 1] for pairs in (asked, others))
    cutoffs = np.array([engine.learned.relations[relation].confidence.cutoff(c) for c in CONFIDENCES])
    counts = np.zeros((2, len(cutoffs)), dtype=np.int64)
    for heads, tails, scores in engine.new_pairs(relation, CONFIDENCES[0], threads):
        keys = heads.astype(np.int64) * size + tails
        right = np.isin(keys, test_keys)
        passes = scores[:, None] >= cutoffs
        counts += [passes[right | ~np.isin(keys, other_keys)].sum(axis=0), passes[right].sum(axis=0)]
    return counts


def _metrics(ranks: Floats) -> dict[str, Any]:
    hits = {f"hits@{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": float(np.mean(1 / ranks)), **hits, "queries": len(ranks)}
