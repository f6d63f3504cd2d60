"""Streams a model's new facts, as a person's review allows."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from .._arrays import Ints
from .._names import Triple
from .._progress import track
from .._results import Fact
from .._reviewing.review import Review
from .engine import Engine
from .given import matched


def infer(
    engine: Engine,
    relations: list[str],
    min_confidence: float,
    review: Review,
    explain: bool,
    threads: int,
    ray: str | None,
) -> Iterator[Fact]:
    accepted, rejected = (_rows(engine, facts) for facts in (review.accepted, review.rejected))
    options = min_confidence, accepted, rejected, explain
    if ray is None:
        by_relation: Iterator[Iterator[Fact] | list[Fact]] = (
            _facts(*options, threads, engine, name) for name in relations
        )
    else:
        from .._cluster import map_on_cluster

        engine.graph.build_indexes()
        prepare = partial(Engine, engine.learned, engine.source, engine.graph)
        results = map_on_cluster(ray, prepare, partial(_listed_facts, *options), relations, ordered=True)
        by_relation = (facts for _, facts in results)

    def stream() -> Iterator[Fact]:
        with track("Inferring", len(relations)) as advance:
            for facts in by_relation:
                yield from facts
                advance(1)

    return stream()


def _rows(engine: Engine, facts: tuple[Triple, ...]) -> Ints:
    graph = engine.graph
    triples = matched(engine, facts)
    return graph.encode(
        (h, r, t)
        for h, r, t in triples
        if r in graph.relation_ids and h in graph.entity_ids and t in graph.entity_ids
    )


def _facts(
    min_confidence: float,
    accepted: Ints,
    rejected: Ints,
    explain: bool,
    threads: int,
    engine: Engine,
    relation: str,
) -> Iterator[Fact]:
    """Accepted facts that the rules no longer give come last."""
    size, relation_id = len(engine.graph.entities), engine.graph.relation_ids[relation]
    wanted, barred = (
        rows[rows[:, 0] == relation_id, 1:] @ np.array([size, 1]) for rows in (accepted, rejected)
    )
    for heads, tails, scores in engine.new_pairs(relation, min_confidence, threads):
        if len(wanted) or len(barred):
            keys = heads.astype(np.int64) * size + tails
            kept, wanted = ~np.isin(keys, barred), np.setdiff1d(wanted, keys)
            heads, tails, scores = heads[kept], tails[kept], scores[kept]
        yield from engine.facts(relation, heads, tails, scores, least=min_confidence, explain=explain)
    if len(wanted):
        known = engine.known_pairs(relation) @ np.array([size, 1])
        heads, tails = np.divmod(np.setdiff1d(wanted, np.concatenate([known, barred])), size)
        if len(heads):
            yield from engine.facts(
                relation, heads, tails, engine.predictor(relation).scores(heads, tails), explain=explain
            )


def _listed_facts(
    min_confidence: float, accepted: Ints, rejected: Ints, explain: bool, engine: Engine, relation: str
) -> list[Fact]:
    return list(_facts(min_confidence, accepted, rejected, explain, 1, engine, relation))
