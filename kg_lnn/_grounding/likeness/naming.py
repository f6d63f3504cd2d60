"""The name by which each node is compared with others."""

import re
from collections import Counter
from urllib.parse import unquote

import numpy as np

from kg_lnn._graph.display import local_name
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.values import TEXT

# A blank node, a path, or one word with a digit in it, such as Q42.
_IDENTIFIER = re.compile(r"_:.*|\S*\d\S*|/\S*")
NAME_PART = re.compile(r"((first|given|fore|middle)|last|family|sur)[ _-]?name")
# A longer text is prose.
MOST_NAME_WORDS = 8
_LEAST_DISTINCT = 0.75


def node_names(graph: IndexedGraph) -> list[str]:
    """[node]: its display name, or else its given and family names, its own name, or its most distinctive short text.

    It is empty for a node that has none of these.
    """
    table, vocabulary = graph.values, graph.vocabulary
    names = [vocabulary.display_names.get(node) or vocabulary.labels.get(node, "") for node in graph.entities]

    def fill(properties: list[str]) -> None:
        is_open = [not name for name in names]
        for name in properties:
            nodes, values = table.of(name).T
            nodes, first = np.unique(nodes, return_index=True)
            for node, value in zip(nodes.tolist(), values[first].tolist(), strict=True):
                if is_open[node]:
                    names[node] = f"{names[node]} {table.distinct[value].text}".lstrip()

    parts = {name: part for name in table.properties if (part := NAME_PART.fullmatch(local_name(name)))}
    fill(sorted(parts, key=lambda name: not parts[name][2]))
    # Only a table's identifiers may have been typed in two letter cases.
    typed = Counter(node.casefold() for node in graph.entities if isinstance(node, str))
    for i in [i for i, name in enumerate(names) if not name]:
        own = vocabulary.spellings(node := graph.entities[i])[0]
        is_retyped = own == node and typed[own.casefold()] > 1
        names[i] = (
            unquote(own) if is_retyped or not (_IDENTIFIER.fullmatch(own) or str(node).endswith("/")) else ""
        )
    if not parts and not table.naming:
        fill(_most_distinctive(graph))
    return names


def _most_distinctive(graph: IndexedGraph) -> list[str]:
    def names_in(name: str) -> int:
        values = (graph.values.distinct[i] for i in np.unique(graph.values.of(name)[:, 1]).tolist())
        texts = (value.datum for value in values if value.kind == TEXT)
        return sum(not re.search(r"[\d@]", text) and text.count(" ") < MOST_NAME_WORDS for text in texts)

    counts = {name: names_in(name) for name in graph.values.properties}
    return [
        name
        for name in sorted(counts, key=counts.__getitem__)[-1:]
        if counts[name] > _LEAST_DISTINCT * len(graph.values.of(name))
    ]
