"""Scores and explains given facts, each with itself hidden."""

from collections.abc import Iterable

import numpy as np

from .._arrays import Ints
from .._errors import KgLnnError
from .._names import Directory, Triple
from .._progress import track
from .._results import Explanation, Fact
from .._threads import map_in_threads
from .engine import Engine
from .given import matched

_FACTS_AT_ONCE = 2000


def score_facts(
    engine: Engine, facts: Iterable[Triple | Fact], threads: int, *, explain: bool = False
) -> list[Fact]:
    """An entity that the graph lacks is scored as a node without edges."""
    triples = _of_learned_relations(engine, matched(engine, facts, warn_of_relations=False))
    engine = engine.knowing(triples)
    return _scored(engine, engine.graph.encode(triples), threads, explain)


def least_supported(engine: Engine, threads: int) -> list[Fact]:
    """The graph's own facts. Those of a relation without a rule cannot be judged, and are left out."""
    parts = [
        np.insert(engine.known_pairs(name), 0, engine.graph.relation_ids[name], axis=1)
        for name, rules in engine.learned.relations.items()
        if not rules.no_rule
    ]
    facts = _scored(engine, np.concatenate([np.empty((0, 3), np.int32), *parts]), threads, False)
    return sorted(facts, key=lambda fact: (fact.confidence, fact.score))


def explain_fact(engine: Engine, fact: Triple | Fact, most_paths: int) -> Explanation:
    (triple,) = _of_learned_relations(
        engine, matched(engine, [fact], warn_of_entities=False, warn_of_relations=False)
    )
    relation = triple[1]
    for node in triple[:1] if relation in engine.types else triple[::2]:
        engine.source.entity_directory.require(node)
    row = engine.graph.encode([triple])
    (scored,) = _scored(engine, row, 1, False)
    bias, contributions, unmet = engine.predictor(relation).breakdown(
        int(row[0, 1]), int(row[0, 2]), most_paths
    )
    nodes = {*triple[::2], *(n for one in contributions for path in one.paths for step in path for n in step)}
    labels = engine.labels
    return Explanation(
        **{name: getattr(scored, name) for name in ("head", "relation", "tail", "confidence", "score")},
        known=bool((engine.known_pairs(relation) == row[0, 1:]).all(axis=1).any()),
        bias=bias,
        rules=tuple(sorted(contributions, key=lambda one: -one.contribution)),
        unmet=tuple(unmet),
        _labels={name: labels[name] for name in (*nodes, relation) if name in labels},
    )


def _of_learned_relations(engine: Engine, triples: list[Triple]) -> list[Triple]:
    learned = engine.learned
    for relation in dict.fromkeys(triple[1] for triple in triples):
        if relation not in learned.relations:
            if relation in engine.source.relation_ids:
                raise KgLnnError(f"the model was not learned for relation {relation!r}")
            raise KgLnnError(Directory("relation", learned.relations, learned.vocabulary).unknown(relation))
    return triples


def _scored(engine: Engine, rows: Ints, threads: int, explain: bool) -> list[Fact]:
    def score_part(part: Ints) -> dict[int, Fact]:
        relation, (heads, tails) = engine.graph.relations[rows[part[0], 0]], rows[part, 1:].T
        facts = engine.facts(
            relation, heads, tails, engine.predictor(relation).scores(heads, tails), explain=explain
        )
        return dict(zip(part.tolist(), facts, strict=True))

    by_relation = (np.flatnonzero(rows[:, 0] == relation) for relation in np.unique(rows[:, 0]))
    parts = (part for same in by_relation for part in np.array_split(same, 1 + len(same) // _FACTS_AT_ONCE))
    scored: dict[int, Fact] = {}
    with track("Scoring", len(rows)) as advance:
        for facts in map_in_threads(score_part, parts, threads):
            scored |= facts
            advance(len(facts))
    return [scored[i] for i in range(len(rows))]
