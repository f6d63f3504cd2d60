"""Makes a model that finds a graph's duplicates, and binds it to that graph."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.merging import SAME_AS
from kg_lnn._graph.names import Triple
from kg_lnn._inference.engine import Engine
from kg_lnn._inference.given import match_facts, pairs_by_head
from kg_lnn._learning.constraints.finding import as_identity
from kg_lnn._rules.model import Learned, names_in
from kg_lnn._rules.tree import LIMITS, UNDIRECTED, RelationHead
from .identity import find_matcher


def matcher_for(
    source: IndexedGraph,
    graph: IndexedGraph,
    base: Learned,
    accepted: Iterable[Triple],
    rejected: Iterable[Triple],
    across: str | None = None,
) -> Engine:
    """`graph` is what rules walk, and `base` has the settings and the constraints. The decisions are labels.

    Raises:
        KgLnnError: The graph has nothing to compare.
    """
    target = SAME_AS[source.origin.kind]
    graph, head = graph.with_names((), [target]).undirected([target]), RelationHead(target)

    def pairs(facts: Iterable[Triple]) -> Ints:
        matched = match_facts(graph, facts, [head], False, False)
        return pairs_by_head(graph, matched).get(head, (None, np.zeros((0, 2), np.int32)))[1]

    rules = find_matcher(
        graph, pairs(accepted), pairs(rejected), np.random.default_rng(base.settings.seed), across
    )
    kept = {
        one: its
        for one, its in base.constraints.items()
        if one.kind in (*LIMITS, UNDIRECTED) and not one.is_counting
    }
    learned = replace(
        base, relations={target: rules}, constraints=as_identity(kept, target), pending=(), begun_on=()
    )
    vocabulary = source.vocabulary.restricted_to(names_in(learned.relations, learned.constraints))
    return Engine(replace(learned, vocabulary=vocabulary), source, graph)
