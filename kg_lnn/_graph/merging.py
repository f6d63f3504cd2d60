"""Makes one node of each cluster of duplicates, and one relation of each cluster of synonyms."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kg_lnn._base.arrays import Bools, Ints, first_of_runs, unique_rows
from kg_lnn._base.errors import KgLnnError
from .display import local_name
from .indexed import IndexedGraph
from .names import Directory, Name, Node, Triple, node_text

_log = logging.getLogger("kg_lnn")
_OWL = "http://www.w3.org/2002/07/owl#"
# By the kind of a graph's origin.
SAME_AS = {"": "same_as", "neo4j": "SAME_AS", "rdf": f"{_OWL}sameAs"}
SYNONYM_OF, INVERSE_OF = ("synonym_of", f"{_OWL}equivalentProperty"), ("inverse_of", f"{_OWL}inverseOf")
_SAME = re.compile(r"(is_?|owl_?)?(same_?as|duplicate_?of)")


def says_same(relation: str) -> bool:
    """Whether its name says that its two ends are one thing."""
    return bool(_SAME.fullmatch(local_name(relation)))


def is_same_link(graph: IndexedGraph) -> Bools:
    """[edge]: whether it says that its two ends are one thing."""
    return np.array(list(map(says_same, graph.relations)), np.bool_)[graph.edges[:, 0]]


def merged(graph: IndexedGraph, pairs: Sequence[Triple]) -> IndexedGraph:
    """The member with the most links stands for each cluster, and gets all the others' links, types and values.

    Raises:
        KgLnnError: A pair does not say that its ends are one, or none is about this graph.
    """
    kinds = {name: local_name(name) for name in {fact[1] for fact in pairs}}
    synonyms, inverses = ({*map(local_name, names)} for names in (SYNONYM_OF, INVERSE_OF))
    for name in sorted(
        name for name in kinds if not says_same(name) and kinds[name] not in synonyms | inverses
    ):
        raise KgLnnError(
            f"pairs to merge have the relation same_as, synonym_of or inverse_of, and not {name!r}"
        )
    alike = [(head, tail, kinds[name] in inverses) for head, name, tail in pairs if not says_same(name)]
    same = [(head, tail, False) for head, name, tail in pairs if says_same(name)]
    of_nodes = _found(same, graph.entity_directory, graph.entity_ids)
    of_relations = _found(alike, graph.relation_directory, graph.relation_ids)
    rows, truths = graph.graded_edges()
    node, _ = _representatives(of_nodes, np.bincount(rows[:, 1:].ravel(), minlength=len(graph.entities)))
    relation, is_turned = _representatives(
        of_relations, np.bincount(rows[:, 0], minlength=len(graph.relations))
    )
    (entities, node_id), (relations, relation_id) = (
        _kept(graph.entities, node),
        _kept(graph.relations, relation),
    )
    ends = node_id[np.where(is_turned[rows[:, :1]], rows[:, :0:-1], rows[:, 1:])]
    # A link within a cluster would become a loop that nobody stated.
    kept = (ends[:, 0] != ends[:, 1]) | (rows[:, 1] == rows[:, 2])
    rows, truths = np.column_stack([relation_id[rows[:, 0]], ends])[kept], truths[kept]
    valued, unread = (
        graph.values.tagged_rows,
        {name: node_id[own] for name, own in graph.values.unread.items()},
    )
    valued[:, 1] = node_id[valued[:, 1]]
    gone = {
        graph.entities[i]: graph.entities[node[i]]
        for i in np.flatnonzero(node != np.arange(len(node))).tolist()
    }
    names = {
        kept: graph.vocabulary.shown(one)
        for one, kept in gone.items()
        if one in graph.vocabulary.display_names
    }
    texts: dict[Node, Node] = {node_text(one): kept for one, kept in gone.items()}
    texts |= {
        name: graph.relations[relation[i]]
        for i, name in enumerate(graph.relations)
        if not is_turned[i] and relation[i] != i
    }
    return replace(
        graph,
        entities=entities,
        relations=relations,
        typed=unique_rows(np.column_stack([graph.typed[:, 0], node_id[graph.typed[:, 1]]])),
        values=replace(graph.values, unread=unread).with_rows(valued),
        vocabulary=replace(
            graph.vocabulary, display_names={**names, **graph.vocabulary.display_names}, merged=texts
        ),
    ).with_graded_edges(rows, truths)


def _found(
    pairs: Iterable[tuple[Node, Node, bool]], directory: Directory[Name], ids: Mapping[Name, int]
) -> Ints:
    """Rows of two ids, and whether they are inverses."""
    rows, unknown = [], []
    for head, tail, is_inverse in pairs:
        first, second = directory.find(head), directory.find(tail)
        if first is None or second is None:
            unknown.append(head if first is None else tail)
        else:
            rows.append((ids[first], ids[second], is_inverse))
    if unknown and not rows:
        raise KgLnnError(f"none of the pairs to merge is in the graph: {directory.unknown(unknown[0])}")
    if unknown:
        _log.warning("%d pairs are not merged: %s", len(unknown), directory.unknown(unknown[0]))
    return np.array(rows, np.int64).reshape(-1, 3)


def _representatives(pairs: Ints, sizes: Ints) -> tuple[Ints, Bools]:
    """[member]: the largest of its cluster, and whether it runs the other way.

    Each member is there twice, as it is and turned round.
    """
    from scipy.sparse import coo_array, csgraph

    first, second = (np.append(own, own ^ 1) for own in (2 * pairs[:, 0], 2 * pairs[:, 1] + pairs[:, 2]))
    links = coo_array((np.ones(len(first)), (first, second)), (2 * len(sizes),) * 2)
    cluster = csgraph.connected_components(links, directed=False)[1]
    order = np.lexsort((-np.repeat(sizes, 2), cluster))
    best, is_turned = np.divmod(order[first_of_runs(cluster[order])][cluster[::2]], 2)
    return best, is_turned > 0


def _kept(names: Sequence[Name], representative: Ints) -> tuple[tuple[Name, ...], Ints]:
    """The names that stay, and each old id's new one."""
    kept, ids = np.unique(representative, return_inverse=True)
    return tuple(names[i] for i in kept.tolist()), ids.astype(np.int32)
