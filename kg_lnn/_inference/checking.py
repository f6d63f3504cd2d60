"""Finds the stored facts that break a constraint."""

from collections.abc import Iterator, Mapping

import numpy as np

from kg_lnn._base.threads import map_in_threads
from kg_lnn._graph.adjacency import neighbours
from kg_lnn._graph.names import TYPE_RELATION, Triple
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.claims import Claims
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE, LEARNED
from kg_lnn._rules.printer import constraint_text
from kg_lnn._rules.tree import DOMAIN, RANGE, Head
from .engine import Engine
from .given import pairs_by_head
from .results import Finding


def contradictions(engine: Engine, threads: int) -> list[Finding]:
    broken = {claims: violations for claims in engine.claims if (violations := claims.violations())}
    support = _support(
        engine, list({fact for own in broken.values() for facts in own for fact in facts}), threads
    )
    source, undirected = engine.source, engine.learned.undirected
    stored = (
        set(source.without(set(source.relations).difference(undirected)).triples()) if undirected else set()
    )

    def as_stored(fact: Triple) -> Triple:
        return fact[::-1] if fact not in stored and fact[::-1] in stored else fact

    found: dict[object, Finding] = {}
    for claims, violations in broken.items():
        rule, firmness = constraint_text(claims.constraint, engine.learned.shown), _firmness(engine, claims)
        for facts in violations:
            ranked = sorted(facts, key=lambda fact: support.get(fact, (0.0, 0.0)))
            if _is_exception(engine, claims, ranked[0], support):
                continue
            proof = (*map(as_stored, facts), *_classes(engine, claims, facts[0]))
            severity = round(firmness * (1 - support.get(ranked[0], (0.0,))[0] / 2), 3)
            found.setdefault(
                (rule, frozenset(proof)),
                Finding("contradiction", severity, rule, proof, as_stored(ranked[0]), ()),
            )
    return list(found.values())


def _is_exception(
    engine: Engine, claims: Claims, weakest: Triple, support: Mapping[Triple, tuple[float, float]]
) -> bool:
    """A learned constraint has rare exceptions, such as a second prize. The rules then support all the facts.

    A fact that is stored both ways supports itself, so that does not count.
    """
    if (
        engine.learned.constraints[claims.constraint].source != LEARNED
        or support.get(weakest, (0.0,))[0] < DEFAULT_MIN_CONFIDENCE
    ):
        return False
    if weakest[1] == TYPE_RELATION or weakest[1] in engine.learned.undirected:
        return True
    ((relation, head, tail),) = engine.graph.encode([weakest]).tolist()
    return head not in neighbours(engine.graph.adjacency, tail, step_of(relation))


def _firmness(engine: Engine, claims: Claims) -> float:
    """A constraint that somebody stated is certain. A learned one is as firm as the graph was in obeying it."""
    evidence = engine.learned.constraints[claims.constraint]
    return 1 - (evidence.violations + 1) / (evidence.cases + 2) if evidence.source == LEARNED else 1.0


def _classes(engine: Engine, claims: Claims, fact: Triple) -> Iterator[Triple]:
    """If the fact's end has none of the right classes, those that it has."""
    if claims.constraint.kind in (DOMAIN, RANGE):
        graph, node = engine.graph, fact[0 if claims.constraint.kind == DOMAIN else 2]
        for kind in graph.conditions.types_at(graph.entity_ids[node]):
            yield node, TYPE_RELATION, graph.types[kind]


def _support(engine: Engine, facts: list[Triple], threads: int) -> dict[Triple, tuple[float, float]]:
    """Each fact's confidence with itself hidden, and what orders equal ones. Facts without rules are left out."""
    groups = pairs_by_head(engine.graph, facts)

    def judged(head: Head) -> dict[Triple, tuple[float, float]]:
        positions, pairs = groups[head]
        predictor = engine.predictor(head.name)
        confidences = engine.confidences(head.name, predictor.scores(*pairs.T))
        figures = np.column_stack([confidences, predictor.log_odds(*pairs.T)]).tolist()
        return {facts[i]: (first, second) for i, (first, second) in zip(positions, figures, strict=True)}

    learned = [head for head in groups if engine.learned.heads.get(head.name) == head]
    return {fact: own for part in map_in_threads(judged, learned, threads) for fact, own in part.items()}
