"""Scores given facts, each with itself hidden."""

from collections.abc import Iterable, Mapping

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.progress import track
from kg_lnn._base.threads import map_in_threads
from kg_lnn._graph.names import Directory, Triple
from kg_lnn._rules.tree import Head, head_of
from .engine import Engine
from .given import pairs_by_head
from .results import Fact

_FACTS_AT_ONCE = 2000


def score_facts(engine: Engine, facts: Iterable[Triple | Fact], threads: int) -> list[Fact]:
    """An entity that the graph lacks is scored as a node without edges."""
    triples = of_learned_relations(engine, engine.matched(facts, relations=False))
    engine = engine.knowing(triples)
    return _scored(engine, pairs_by_head(engine.graph, triples), threads)


def least_supported(engine: Engine, threads: int) -> list[Fact]:
    """The graph's own facts. Those of a relation without a rule cannot be judged, and are left out."""
    groups, count = dict[Head, tuple[Ints, Ints]](), 0
    for name, head in engine.learned.heads.items():
        if not engine.learned.relations[name].no_rule and len(pairs := engine.known_pairs(name)):
            groups[head], count = (count + np.arange(len(pairs)), pairs), count + len(pairs)
    facts = _scored(engine, groups, threads)
    ties = map_in_threads(
        lambda head: engine.predictor(head.name).log_odds(*groups[head][1].T), groups, threads
    )
    confidences = np.array([fact.confidence for fact in facts])
    return [facts[i] for i in np.lexsort((np.concatenate([[], *ties]), confidences))]


def of_learned_relations(engine: Engine, triples: list[Triple]) -> list[Triple]:
    learned = engine.learned
    for relation in dict.fromkeys(head_of(triple).name for triple in triples):
        if relation not in learned.relations:
            if relation in engine.source.relation_ids:
                raise KgLnnError(f"the model was not learned for relation {relation!r}")
            raise KgLnnError(Directory("relation", learned.relations, learned.vocabulary).unknown(relation))
    return triples


def _scored(engine: Engine, groups: Mapping[Head, tuple[Ints, Ints]], threads: int) -> list[Fact]:
    """`groups` is as `pairs_by_head` gives it. The facts come in the order of their positions."""

    def score_part(part: tuple[str, Ints, Ints]) -> dict[int, Fact]:
        name, positions, pairs = part
        heads, tails = pairs.T
        facts = engine.facts(name, heads, tails, engine.predictor(name).answers(heads, tails))
        return dict(zip(positions.tolist(), facts, strict=True))

    parts = [
        (head.name, positions[first : first + _FACTS_AT_ONCE], pairs[first : first + _FACTS_AT_ONCE])
        for head, (positions, pairs) in groups.items()
        for first in range(0, len(pairs), _FACTS_AT_ONCE)
    ]
    scored: dict[int, Fact] = {}
    with track("Scoring", sum(len(part[1]) for part in parts)) as advance:
        for facts in map_in_threads(score_part, parts, threads):
            scored |= facts
            advance(len(facts))
    return [scored[i] for i in range(len(scored))]
