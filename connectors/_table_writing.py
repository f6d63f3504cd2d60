"""Writes scored facts as delimited text."""

import codecs
import csv
from collections.abc import Iterable
from typing import IO

from .._names import Node, node_text
from .._results import Fact


def write_table(facts: Iterable[Fact], file: IO[bytes], *, for_spreadsheet: bool) -> int:
    def cell(name: Node) -> str:
        text = node_text(name)
        # A spreadsheet would run such a name as a formula.
        return f"'{text}" if for_spreadsheet and text.startswith(("=", "+", "-", "@", "\t", "\r")) else text

    # Excel needs the byte-order mark to read UTF-8.
    text = codecs.getwriter("utf-8-sig" if for_spreadsheet else "utf-8")(file)
    writer = csv.writer(text, delimiter="," if for_spreadsheet else "\t", lineterminator="\n")
    writer.writerow(["head", "relation", "tail", "confidence", "score"])
    count = 0
    for fact in facts:
        writer.writerow(
            [
                cell(fact.head),
                cell(fact.relation),
                cell(fact.tail),
                f"{fact.confidence:.4f}",
                f"{fact.score:.6f}",
            ]
        )
        count += 1
    file.flush()
    return count
