"""Facts that a caller passes in, matched to a graph's names."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from .._indexed import IndexedGraph
from .._names import TYPE_RELATIONS, Directory, Name, Node, Triple, as_triple
from .._results import Fact

if TYPE_CHECKING:
    from .engine import Engine

_log = logging.getLogger("kg_lnn")


def matched(
    engine: Engine,
    facts: Iterable[Triple | Fact],
    *,
    warn_of_entities: bool = True,
    warn_of_relations: bool = True,
) -> list[Triple]:
    return match_facts(
        engine.source, facts, engine.learned.relations, engine.types, warn_of_entities, warn_of_relations
    )


def match_facts(
    graph: IndexedGraph,
    facts: Iterable[Triple | Fact],
    targets: Collection[str],
    types: Collection[str],
    warn_of_entities: bool = True,
    warn_of_relations: bool = True,
) -> list[Triple]:
    """Names that nothing matches stay as typed, and one warning for each kind gives the nearest.

    That a node has one of the `types`, T, becomes (node, T, T). Facts about other types are left out.
    """
    given = [
        (fact.head, fact.relation, fact.tail) if isinstance(fact, Fact) else as_triple(fact) for fact in facts
    ]
    links = [triple for triple in given if triple[1] not in TYPE_RELATIONS]
    typings = [triple for triple in given if triple[1] in TYPE_RELATIONS and types]
    relations = Directory("relation", {*graph.relations, *targets}, graph.vocabulary)
    relation = _meanings(relations, [triple[1] for triple in links], warn_of_relations)
    kind = _meanings(Directory("type", types, graph.vocabulary), [triple[2] for triple in typings], False)
    nodes = [*(node for triple in links for node in triple[::2]), *(triple[0] for triple in typings)]
    entity = _meanings(graph.entity_directory, nodes, warn_of_entities)
    return [
        (entity.get(h, h), kind[t], kind[t])
        if r in TYPE_RELATIONS
        else (entity.get(h, h), relation.get(r, r), entity.get(t, t))
        for h, r, t in given
        if r not in TYPE_RELATIONS or t in kind
    ]


def _meanings(directory: Directory[Name], typed: Iterable[Node], warn: bool) -> dict[Node, Name]:
    found = {name: directory.find(name) for name in dict.fromkeys(typed)}
    unknown = [name for name, meant in found.items() if meant is None]
    if unknown and warn:
        more = f" (and {len(unknown) - 1:,} more unknown)" if len(unknown) > 1 else ""
        _log.warning("%s%s", directory.unknown(unknown[0]), more)
    return {name: meant for name, meant in found.items() if meant is not None}
