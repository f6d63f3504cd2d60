"""Keeps an excluded property out of the names of nodes, and so out of all that is learned, shown or written."""

from collections.abc import Collection
from dataclasses import replace

from .indexed import IndexedGraph
from .names import Node, digest_name


def concealing(graph: IndexedGraph, excluded: Collection[str]) -> IndexedGraph:
    """The same graph and ids, in which no node goes by the value of an excluded property.

    A node with such a key is named by a digest, and one with such a display name loses it.
    """
    if not excluded:
        return graph
    vocabulary, table = graph.vocabulary, graph.values
    shown = {**vocabulary.labels, **vocabulary.display_names}
    telling: set[Node] = set()
    for name in excluded if shown else ():
        for entity, value in table.of(name).tolist():
            node, text = graph.entities[entity], " ".join(table.distinct[value].text.split())
            if text in (shown.get(node), vocabulary.labels.get(node)):
                telling.add(node)
    # Without the values, nothing tells which names came from where.
    if set(excluded).intersection(table.naming).difference(table.properties):
        telling = set(graph.entities)
    labels = {label for label, key in graph.origin.keys if key in excluded}
    renamed: dict[Node, Node] = {
        node: digest_name(node)
        for node in (graph.entities if labels else ())
        if isinstance(node, tuple) and node[0] in labels
    }
    if not (telling or renamed):
        return graph
    kept_labels, kept_names = (
        {renamed.get(node, node): text for node, text in texts.items() if node not in telling}
        for texts in (vocabulary.labels, vocabulary.display_names)
    )
    return replace(
        graph,
        entities=tuple(renamed.get(node, node) for node in graph.entities),
        vocabulary=replace(vocabulary, labels=kept_labels, display_names=kept_names),
    )
