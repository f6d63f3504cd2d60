"""Tests what tables gave for what no real graph looks like."""

import logging
import re
from collections.abc import Mapping, Sequence

import numpy as np

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._graph.names import node_text

_log = logging.getLogger("kg_lnn")
_LEAST_ROWS = 5


def refuse_unmatched_ends(builder: GraphBuilder, listed: Mapping[str, Sequence[int]]) -> None:
    """`listed` has each file's nodes. If there are links too, some must join those."""
    ends, nodes = (
        builder.links[:, 1:],
        np.concatenate([np.zeros(0, np.intc), *map(np.asarray, listed.values())]),
    )
    if len(nodes) > 1 and len(ends) and not np.isin(ends, nodes, kind="table").any():
        name = next(name for name in listed if len(listed[name]))
        node, end = (node_text(builder.entities()[i]) for i in (nodes[0], ends[0, 0]))
        raise KgLnnError(
            f"no link has an end among the nodes of {', '.join(listed)}: those go by ids like {node!r}, and the links "
            f"by ones like {end!r}. Name the nodes' column with {option('columns', f'{name}=COLUMN')}, "
            "or leave that file out"
        )


def warn_of_node_rows(rows: list[list[str]], name: str) -> None:
    """Rows of an id, a class and a name would pass for facts whose relations are the classes."""
    if len(rows) >= _LEAST_ROWS and all(len(row) == 3 for row in rows):
        heads, relations, tails = map(set, zip(*rows, strict=True))
        are_classes = 1 < len(relations) < len(rows) and all(
            re.fullmatch("[A-Z][a-z]+", one) for one in relations
        )
        if are_classes and len(heads | tails) == 2 * len(rows):
            advice = "if they are classes, and the rows are nodes, put a header id,label,name above them"
            _log.warning("%s: %s were read as relations; %s", name, ", ".join(sorted(relations)[:3]), advice)
