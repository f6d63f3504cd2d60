"""Drops the learned limits whose violations turn out to be no errors, since the rules predict them.

A constraint with a few such exceptions, as a second prize is, stays and is marked.
"""

from dataclasses import replace

import numpy as np

from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.claims import Claims
from kg_lnn._inference.audit.suspicion import Suspicion
from kg_lnn._inference.engine import Engine
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE, LEARNED, Learned
from kg_lnn._rules.tree import LIMITS, UNDIRECTED
from .chance import are_ordinary

_LEAST_NODES = 10


def without_refuted(learned: Learned, source: IndexedGraph, graph: IndexedGraph) -> Learned:
    """`graph` is the one that was learned from."""
    engine = Engine(learned, source, graph)
    refuted = {
        one
        for one, evidence in learned.constraints.items()
        if one.kind in LIMITS
        and evidence.source == LEARNED
        and evidence.violations >= _LEAST_NODES
        and one.predicates[0] in learned.relations
        and _is_refuted(engine, Claims(graph, one))
    }
    kept, suspicion = (
        {one: its for one, its in learned.constraints.items() if one not in refuted},
        Suspicion(engine, 1),
    )
    for one, evidence in kept.items():
        if evidence.source == LEARNED and evidence.violations and one.kind != UNDIRECTED:
            is_common = one.kind in LIMITS and are_ordinary(evidence.cases, evidence.violations)
            vouched = suspicion.vouched(Claims(graph, one).violations(), without_rules=is_common)
            kept[one] = replace(evidence, has_true_exceptions=2 * sum(vouched) >= len(vouched))
    return replace(learned, constraints=kept)


def _is_refuted(engine: Engine, claims: Claims) -> bool:
    """Whether the rules vouch for too many facts at more nodes than they offer a further fact to."""
    target = claims.constraint.predicates[0]
    cutoff, known = (
        engine.learned.relations[target].confidence.cutoff(DEFAULT_MIN_CONFIDENCE),
        engine.known_pairs(target),
    )
    over = known[claims.bars(*known.T, are_known=True)]
    vouched = over[engine.predictor(target).scores(*over.T) >= cutoff]
    nodes = int(np.sum(np.unique(claims.of(*vouched.T), return_counts=True)[1] > claims.constraint.most))
    return nodes >= _LEAST_NODES and nodes > sum(
        claims.bars(heads, tails).sum() for heads, tails, _ in engine.new_pairs(target, cutoff, 1)
    )
