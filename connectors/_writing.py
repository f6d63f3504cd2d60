"""Writes scored facts as a table or as RDF."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import IO

from pyoxigraph import NamedNode, RdfFormat, Triple, serialize

from .._errors import KgLnnError
from .._files import PathLike, replacing
from .._names import node_text
from .._results import Fact
from ._rdf import SYNTAXES
from ._streams import STANDARD_STREAM, compressed_as_named, format_suffix
from ._table_writing import write_table

_log = logging.getLogger("kg_lnn")
_TABLE_SUFFIXES = ("tsv", "csv", "txt", "")


def write(facts: Iterable[Fact], destination: PathLike) -> int:
    """Streams facts to a file, in the format that its suffix names, and returns how many it wrote.

    "-" is TSV on standard output. If writing fails, an earlier file stays as it was.

    Raises:
        KgLnnError: The suffix is unknown, the file cannot be written, or RDF needs an IRI that a name is not.
    """
    suffix = format_suffix(destination)
    # Plain JSON is not what someone who names a file .json expects JSON-LD to look like.
    syntax = None if suffix == "json" else SYNTAXES.get(suffix)
    if syntax is None and suffix not in _TABLE_SUFFIXES:
        raise KgLnnError(
            f"cannot write {os.fspath(destination)}: use .tsv, .csv or an RDF suffix such as .ttl"
        )
    with (
        nullcontext(sys.stdout.buffer) if destination == STANDARD_STREAM else replacing(destination) as raw,
        compressed_as_named(raw, destination, "wb") as file,
    ):
        if syntax is not None:
            return _write_rdf(facts, file, syntax)
        return write_table(facts, file, for_spreadsheet=suffix == "csv")


def _write_rdf(facts: Iterable[Fact], file: IO[bytes], syntax: RdfFormat) -> int:
    written = blank = 0

    def triples() -> Iterator[Triple]:
        nonlocal written, blank
        for fact in facts:
            names = node_text(fact.head), fact.relation, node_text(fact.tail)
            if any(name.startswith("_:") for name in names):
                blank += 1
            else:
                written += 1
                yield Triple(*map(_iri, names))

    serialize(triples(), file, syntax)
    if blank:
        _log.warning("left out %d facts about blank nodes, which another file cannot refer to", blank)
    return written


def _iri(name: str) -> NamedNode:
    try:
        return NamedNode(name)
    except ValueError as error:
        raise KgLnnError(
            f"cannot write {name!r} as RDF, since it is not an IRI; write a .tsv or .csv file"
        ) from error
