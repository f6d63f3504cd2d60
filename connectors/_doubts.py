"""Warns of graphs that were probably not read as their author meant."""

import logging
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from kg_lnn._base.wording import option
from kg_lnn._export.sparql.text import WELL_KNOWN_PREFIXES
from kg_lnn._graph.builder import why_empty
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Vocabulary

_log = logging.getLogger("kg_lnn")
_OWL = WELL_KNOWN_PREFIXES["owl"]
_MANY_RELATIONS, _LINKS_LOOKED_AT = 20, 1000
_NULLS = ("NULL", "null", "\\N", "NaN", "nan", "N/A", "#N/A", "<NA>")
_ROUNDED = re.compile(r"-?\d(\.\d+)?[eE]\+\d\d")


def warn_of_swapped_columns(graph: IndexedGraph, name: str) -> None:
    """For tables that were taken to hold head, relation and tail, in that order."""
    relations, (heads, tails) = (
        len(graph.relations),
        (np.count_nonzero(np.bincount(graph.edges[:, end])) for end in (1, 2)),
    )
    shared = set(graph.relations).intersection(graph.entities)
    are_nodes = 2 * len(shared) > relations
    # Or only the relations, and none of the tails, occur as heads.
    is_turned = (
        bool(shared) and relations >= tails > 1 and not np.isin(graph.edges[:, 2], graph.edges[:, 1]).any()
    )
    are_many = relations >= _MANY_RELATIONS and (
        relations >= 10 * min(heads, tails) or 2 * relations > len(graph.edges)
    )
    is_last = is_turned or tails <= heads
    if is_turned or ((are_nodes or are_many) and relations > min(heads, tails)):
        _log.warning(
            "%s: column 2 was read as the relation, but its %s values look like entities; if the relation is in "
            "column %d, which has %d, give %s",
            name,
            f"{relations:,}",
            3 if is_last else 1,
            tails if is_last else heads,
            option("columns", [1, 3, 2] if is_last else [2, 1, 3]),
        )
    elif are_many:
        _log.warning(
            "%s: most rows have a relation of their own; if column 2 is no relation, give %s",
            name,
            option("columns"),
        )


def warn_of_float_ids(graph: IndexedGraph, name: str) -> None:
    """A table that once held its ids as floats has them in two spellings, or has lost their last digits."""
    for node in graph.entities:
        if isinstance(node, str) and node[-1:].isdigit() and ("." in node or "+" in node):
            if _ROUNDED.fullmatch(node):
                _log.warning("%s: the node %r looks like a rounded id; save the ids as text", name, node)
                return
            if node.endswith(".0") and node[:-2] in graph.entity_ids:
                _log.warning(
                    "%s: %r and %r are two nodes; if they are one, save the ids as text",
                    name,
                    node,
                    node[:-2],
                )
                return


def warn_of_nulls(graph: IndexedGraph, name: str) -> None:
    """A few rows cannot show that a node stands for nobody, but an export's own word for an empty cell is known."""
    for null in _NULLS:
        if (
            null in graph.entity_ids
            and (uses := int(np.sum(graph.edges[:, 1:] == graph.entity_ids[null]))) > 1
        ):
            _log.warning(
                "%s: %r was read as a node with %d links; if it means none, drop those rows", name, null, uses
            )


def warn_of_lookalikes(graph: IndexedGraph, name: str) -> None:
    """Names stay as typed, so a slip of the hand or an editor's own spelling splits one in two."""
    for kind, names in (("nodes", graph.entities), ("relations", graph.relations), ("types", graph.types)):
        seen: dict[str, str] = {}
        for text in (one for one in names if isinstance(one, str)):
            plain = (
                (text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold().removesuffix(".")
            )
            if seen.setdefault(plain, text) != text:
                _log.warning(
                    "%s: %a and %a are two %s; if they are one, spell them alike",
                    name,
                    seen[plain],
                    text,
                    kind,
                )
                break


def warn_of_rdf_terms(graph: IndexedGraph, name: str) -> None:
    """RDF in a table loses what is a node and what a literal."""
    if not graph.relations or not all("://" in one for one in graph.relations):
        return
    heads, tails = (
        [str(graph.entities[i]) for i in ends]
        for ends in graph.edges[:: 1 + len(graph.edges) // _LINKS_LOOKED_AT, 1:].T
    )
    if all(one.startswith("<") for one in graph.relations):
        _log.warning(
            "%s: names keep their angle brackets; if it is RDF, give %s", name, option("format", "nq")
        )
    elif all(":" in one for one in heads) and (text := next((one for one in tails if ":" not in one), None)):
        advice = "if it is a literal, save the data as RDF, or a SPARQL result as TSV"
        _log.warning("%s: %r was read as a node; %s", name, text[:60], advice)


def warn_of_rdf(graph: IndexedGraph, name: str) -> None:
    def pairs(local_name: str) -> list[list[int]]:
        relation = graph.relation_ids.get(_OWL + local_name)
        return [] if relation is None else graph.pairs(relation).tolist()

    if not graph.relations:
        _log.warning("%s: %s", name, why_empty(graph.left_out))
    restrictions = {node for kind in ("someValuesFrom", "hasValue") for node, _ in pairs(kind)}
    hidden = [str(graph.entities[relation]) for node, relation in pairs("onProperty") if node in restrictions]
    if hidden:
        _log.warning(
            "%s: %s links of %s are stated as OWL restrictions, and so are no facts of those relations; "
            "to learn from them, first turn them into triples, as docs/rdf.md shows",
            name,
            f"{len(hidden):,}",
            ", ".join(list(graph.vocabulary.short_names(sorted(set(hidden))).values())[:5]),
        )


def credentials_note(names: Iterable[str]) -> str:
    """Empty if no property was left unread."""
    listed = ", ".join(Vocabulary().short_names(names).values())
    return (
        listed
        and f"Not read, since they are named like credentials: {listed}. {option('include')} reads one."
    )
