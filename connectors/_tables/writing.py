"""Writes scored facts as delimited text."""

import codecs
import itertools
from collections.abc import Iterable
from typing import IO

from kg_lnn._base import delimited
from kg_lnn._graph.names import node_text
from kg_lnn._inference.results import Fact, path_text
from kg_lnn._tables.facts import FACT_COLUMNS


def write_table(facts: Iterable[Fact], file: IO[bytes], *, for_spreadsheet: bool) -> int:
    """Facts that were explained get two more columns, and new facts one for their probability."""
    cell, delimiter = (delimited.for_spreadsheet, ",") if for_spreadsheet else (str, "\t")
    stream = iter(facts)
    first = list(itertools.islice(stream, 1))
    explained = bool(first) and first[0].rule is not None
    measured = not first or first[0].probability is not None
    # Excel needs the byte-order mark to read UTF-8.
    text = codecs.getwriter("utf-8-sig" if for_spreadsheet else "utf-8")(file)
    text.write(
        delimiter.join([*FACT_COLUMNS, *["rule", "path"] * explained, *["probability"] * measured]) + "\n"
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
            row += [cell(fact.rule or ""), cell(path_text(fact.path or (), {}))]
        if measured:
            row.append("" if fact.probability is None else f"{fact.probability:.2f}")
        text.write(delimited.row_text(row, delimiter) + "\n")
        count += 1
    file.flush()
    return count
