"""Writes scored facts as delimited text."""

import codecs
import itertools
from collections.abc import Iterable, Mapping
from typing import IO

from kg_lnn._base import delimited
from kg_lnn._graph.names import Node, node_text
from kg_lnn._inference.results import Duplicates, Fact, name_shown, path_text
from kg_lnn._tables.facts import DUPLICATE_COLUMNS, FACT_COLUMNS

# A fact, and the cells after its names: figures, texts, and more figures.
_Row = tuple[Fact, list[str], list[str], list[str]]


def write_table(
    facts: Iterable[Fact], file: IO[bytes], *, for_spreadsheet: bool, labels: Mapping[Node, str] | None = None
) -> int:
    """Facts that were explained get two more columns, and new facts one for their probability.

    With `labels`, the last two columns have the ends' display names, and paths use them too.
    """
    cell, delimiter = (delimited.for_spreadsheet, ",") if for_spreadsheet else (str, "\t")
    header, rows = _duplicates(facts) if isinstance(facts, Duplicates) else _facts(facts, labels)
    if labels is not None:
        header += ["head_label", "tail_label"]
    # Excel needs the byte-order mark to read UTF-8.
    text = codecs.getwriter("utf-8-sig" if for_spreadsheet else "utf-8")(file)
    text.write(delimiter.join(header) + "\n")
    count = 0
    for fact, figures, texts, probability in rows:
        names = node_text(fact.head), fact.relation, node_text(fact.tail)
        shown = [] if labels is None else [name_shown(end, labels) for end in (fact.head, fact.tail)]
        row = [*map(cell, names), *figures, *map(cell, texts), *probability, *map(cell, shown)]
        text.write(delimited.row_text(row, delimiter) + "\n")
        count += 1
    file.flush()
    return count


def _facts(facts: Iterable[Fact], labels: Mapping[Node, str] | None) -> tuple[list[str], Iterable[_Row]]:
    stream = iter(facts)
    first = list(itertools.islice(stream, 1))
    explained = bool(first) and first[0].rule is not None
    measured = labels is None if not first else first[0].probability is not None
    rows = (
        (
            fact,
            [f"{fact.confidence:.4f}", f"{fact.score:.6f}"],
            [fact.rule or "", path_text(fact.path or (), labels or {})] if explained else [],
            ["" if fact.probability is None else f"{fact.probability:.2f}"] * measured,
        )
        for fact in itertools.chain(first, stream)
    )
    return [*FACT_COLUMNS, *["rule", "path"] * explained, *["probability"] * measured], rows


def _duplicates(pairs: Duplicates) -> tuple[list[str], Iterable[_Row]]:
    rows = (
        (pair, [f"{pair.probability:.2f}", str(pair.cluster)], [pair.reason], list[str]()) for pair in pairs
    )
    return [*DUPLICATE_COLUMNS, "reason"], rows
