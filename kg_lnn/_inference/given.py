"""Facts that a caller passes in, matched to a graph's names."""

import logging
from collections.abc import Iterable

from .._names import Directory, Name, Node, Triple, as_triple
from .._results import Fact
from .engine import Engine

_log = logging.getLogger("kg_lnn")


def matched(
    engine: Engine,
    facts: Iterable[Triple | Fact],
    *,
    warn_of_entities: bool = True,
    warn_of_relations: bool = True,
) -> list[Triple]:
    """Names that nothing matches stay as typed, and one warning for each kind gives the nearest."""
    triples = [
        (fact.head, fact.relation, fact.tail) if isinstance(fact, Fact) else as_triple(fact) for fact in facts
    ]
    source = engine.source
    relations = Directory("relation", {*source.relations, *engine.learned.relations}, source.vocabulary)
    relation = _meanings(relations, [triple[1] for triple in triples], warn_of_relations)
    entity = _meanings(
        source.entity_directory, [node for triple in triples for node in triple[::2]], warn_of_entities
    )
    return [(entity.get(h, h), relation.get(r, r), entity.get(t, t)) for h, r, t in triples]


def _meanings(directory: Directory[Name], typed: Iterable[Node], warn: bool) -> dict[Node, Name]:
    found = {name: directory.find(name) for name in dict.fromkeys(typed)}
    unknown = [name for name, meant in found.items() if meant is None]
    if unknown and warn:
        more = f" (and {len(unknown) - 1:,} more unknown)" if len(unknown) > 1 else ""
        _log.warning("%s%s", directory.unknown(unknown[0]), more)
    return {name: meant for name, meant in found.items() if meant is not None}
