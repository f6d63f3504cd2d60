"""Writes scored facts as delimited text."""

import codecs
import itertools
from collections.abc import Iterable, Mapping
from typing import IO

from kg_lnn._base import delimited
from kg_lnn._graph.names import Node, node_text
from kg_lnn._inference.results import Fact, name_shown, path_text
from kg_lnn._tables.facts import FACT_COLUMNS


def write_table(
    facts: Iterable[Fact], file: IO[bytes], *, for_spreadsheet: bool, labels: Mapping[Node, str] | None = None
) -> int:
    """Facts that were explained get two more columns, and new facts one for their probability.

    With `labels`, the last two columns have the ends' display names, and paths use them too.
    """
    cell, delimiter = (delimited.for_spreadsheet, ",") if for_spreadsheet else (str, "\t")
    stream = iter(facts)
    first = list(itertools.islice(stream, 1))
    explained = bool(first) and first[0].rule is not None
    measured = labels is None if not first else first[0].probability is not None
    # Excel needs the byte-order mark to read UTF-8.
    text = codecs.getwriter("utf-8-sig" if for_spreadsheet else "utf-8")(file)
    text.write(
        delimiter.join(
            [
                *FACT_COLUMNS,
                *["rule", "path"] * explained,
                *["probability"] * measured,
                *["head_label", "tail_label"] * (labels is not None),
            ]
        )
        + "\n"
    )
    count = 0
    for fact in itertools.chain(first, stream):
        row = [
            cell(node_text(fact.head)),
            cell(fact.relation),
            cell(node_text(fact.tail)),
            f"{fact.confidence:.4f}",
            f"{fact.score:.6f}",
        ]
        if explained:
            row += [cell(fact.rule or ""), cell(path_text(fact.path or (), labels or {}))]
        if measured:
            row.append("" if fact.probability is None else f"{fact.probability:.2f}")
        if labels is not None:
            row += [cell(name_shown(end, labels)) for end in (fact.head, fact.tail)]
        text.write(delimited.row_text(row, delimiter) + "\n")
        count += 1
    file.flush()
    return count
