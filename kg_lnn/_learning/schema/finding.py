"""Adds the graph's schema to a finished model."""

from dataclasses import replace

from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._rules.model import Learned
from .axioms import find_axioms
from .shapes import find_shapes


def with_schema(learned: Learned, source: IndexedGraph, graph: IndexedGraph) -> Learned:
    """`graph` is the one that was learned from, with its undirected links both ways."""
    stored = source.without(learned.settings.exclude) if learned.undirected else graph
    learned = replace(
        learned,
        shapes=find_shapes(graph, learned.constraints, learned.undirected),
        axioms=find_axioms(learned, stored),
    )
    return replace(learned, vocabulary=source.vocabulary.restricted_to(learned.names))
