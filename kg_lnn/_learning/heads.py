"""Works out which relations, properties and classes a caller's targets mean."""

from collections.abc import Collection, Iterable, Sequence

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import TYPE_RELATIONS, Directory, as_names
from kg_lnn._rules.tree import KIND_NAMES, ClassHead, Head, HeadKind, RelationHead, ValueHead


def choose_heads(
    graph: IndexedGraph, targets: str | Iterable[str] | None, given: Sequence[Head], excluded: Collection[str]
) -> dict[str, Head]:
    """By name, in order. `given` are the heads of a template or of rules, if there are any."""
    if targets is None:
        heads = list(given) or [RelationHead(name) for name in graph.relations if name not in excluded]
    else:
        heads = [head for name in as_names(targets) for head in _meant(graph, name, given)]
    chosen: dict[str, Head] = {}
    for head in sorted(heads, key=lambda head: head.name):
        kind = KIND_NAMES[type(head)]
        if head.name in excluded and not isinstance(head, ClassHead):
            raise KgLnnError(f"{kind} {head.name!r} is both a target and excluded")
        if given and head not in given:
            raise KgLnnError(f"{kind} {head.name!r} is the head of no given rule")
        if (other := chosen.setdefault(head.name, head)) != head:
            raise KgLnnError(
                f"{head.name!r} is both a {KIND_NAMES[type(other)]} and a {kind}; learn them in two models"
            )
    if not chosen:
        raise KgLnnError("no relation is left to learn")
    return chosen


def excluded_names(graph: IndexedGraph, names: str | Iterable[str]) -> tuple[str, ...]:
    others = Directory("property", graph.unread.difference(graph.relations), graph.vocabulary)

    def meant(name: str) -> str:
        return others.find(name) or _first_meaning(graph, name, (RelationHead, ValueHead)).name

    return tuple(sorted(set(map(meant, as_names(names)))))


def _meant(graph: IndexedGraph, name: str, given: Sequence[Head]) -> list[Head]:
    if name in TYPE_RELATIONS:
        classes: list[Head] = [head for head in given if isinstance(head, ClassHead)]
        classes = classes or [ClassHead(one) for one in graph.types if not one.startswith("_:")]
        if not classes:
            raise KgLnnError("the graph has no class: no node has a label or an rdf:type")
        return classes
    if found := Directory("relation", [head.name for head in given], graph.vocabulary).find(name):
        return [head for head in given if head.name == found]
    return [_first_meaning(graph, name, (RelationHead, ValueHead, ClassHead))]


def _first_meaning(graph: IndexedGraph, name: str, kinds: Sequence[HeadKind]) -> Head:
    """A name after a colon, as Cypher writes a label, is a class."""
    known = {
        RelationHead: graph.relation_ids,
        ValueHead: graph.values.property_ids,
        ClassHead: graph.type_ids,
    }
    for kind, spelled in [
        *((kind, name) for kind in kinds),
        *[(ClassHead, name[1:])] * (ClassHead in kinds and name[:1] == ":"),
    ]:
        if found := Directory(KIND_NAMES[kind], known[kind], graph.vocabulary).find(spelled):
            return kind(found)
    if Directory("property", graph.values.credentials, graph.vocabulary).find(name):
        raise KgLnnError(
            f"{name!r} is named like a credential, so it is read only with {option('include', name)}"
        )
    words = [KIND_NAMES[kind] for kind in kinds if known[kind]]
    kind_words = " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
    raise KgLnnError(
        Directory(
            kind_words, sorted({one for kind in kinds for one in known[kind]}), graph.vocabulary
        ).unknown(name)
    )
