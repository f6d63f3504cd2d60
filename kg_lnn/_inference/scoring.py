"""Scores given facts, each with itself hidden."""

from collections.abc import Iterable

import numpy as np

from .._arrays import Floats, Ints
from .._errors import KgLnnError
from .._grounding.queries import hiding
from .._names import Directory, Triple
from .._progress import track
from .._results import Fact
from .._threads import map_in_threads, thread_count
from .engine import Engine
from .given import matched

_FACTS_AT_ONCE = 2000


def score_facts(engine: Engine, facts: Iterable[Triple | Fact], threads: int | None) -> list[Fact]:
    """An entity that the graph lacks is scored as a node without edges."""
    triples, learned = matched(engine, facts, warn_of_relations=False), engine.learned
    for relation in dict.fromkeys(triple[1] for triple in triples):
        if relation not in learned.relations:
            if relation in engine.source.relation_ids:
                raise KgLnnError(f"the model was not learned for relation {relation!r}")
            raise KgLnnError(Directory("relation", learned.relations, learned.vocabulary).unknown(relation))
    engine = engine.knowing(triples)
    graph, rows = engine.graph, engine.graph.encode(triples)

    def score_part(part: Ints) -> tuple[Ints, Floats, Floats]:
        relation_id, (heads, tails) = int(rows[part[0], 0]), rows[part, 1:].T
        relation = graph.relations[relation_id]
        scores = engine.scorer(relation, "fact", False).pairs(
            hiding(graph.adjacency, heads, tails, [2 * relation_id])
        )
        possible = (heads != tails) | learned.relations[relation].self_loops
        return part, engine.confidences(relation, scores) * possible, scores

    by_relation = (np.flatnonzero(rows[:, 0] == relation) for relation in np.unique(rows[:, 0]))
    parts = (part for same in by_relation for part in np.array_split(same, 1 + len(same) // _FACTS_AT_ONCE))
    results = np.empty((len(rows), 2))
    with track("Scoring", len(rows)) as advance:
        for part, confidences, scores in map_in_threads(score_part, parts, thread_count(threads)):
            results[part] = np.column_stack([confidences, scores])
            advance(len(part))
    return [
        Fact(*triple, confidence, score)
        for triple, (confidence, score) in zip(triples, results.tolist(), strict=True)
    ]
