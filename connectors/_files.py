"""Tells a file's format, and reads the links of those that are not RDF."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from pyoxigraph import RdfFormat

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike
from kg_lnn._base.wording import option
from kg_lnn._tables.facts import Row
from ._prolog import read_prolog
from ._rdf.parsing import SYNTAXES, syntax_of_opening
from ._streams import display_name, format_suffix
from ._tables.reading import TableReader
from ._tables.records import read_graphml, read_json

_JSON, _PROLOG = ("json", "jsonl", "ndjson"), ("pl", "pro", "prolog", "lp")
_FORMATS = tuple(dict.fromkeys(["tsv", "csv", "parquet", "graphml", *_JSON, *_PROLOG, *SYNTAXES]))
_SPREADSHEETS = ("xlsx", "xls", "ods")
_ARCHIVE = re.compile(rb"PK\x03\x04|(?s:.{257})ustar")
_JSON_LD = re.compile(rb'"@(?:context|graph|id|type)"\s*:')


def format_of(path: PathLike, given: str | None, opening: bytes) -> str | RdfFormat:
    """A syntax of RDF, or else a suffix."""
    name, suffix = display_name(path), format_suffix(path) if given is None else given.lower()
    if given is not None and suffix not in _FORMATS:
        raise KgLnnError(f"format must be one of {', '.join(_FORMATS)}, not {given!r}")
    if suffix in _SPREADSHEETS:
        raise KgLnnError(f"{name}: .{suffix} files cannot be read; save it as CSV")
    if suffix == "zip" or _ARCHIVE.match(opening):
        raise KgLnnError(f"{name} is an archive; unpack it, and give the files in it")
    syntax = SYNTAXES.get(suffix) if suffix else syntax_of_opening(opening)
    if suffix in ("", "xml") and re.search(rb"<graphml\b", opening[:2000]):
        return "graphml"
    if syntax == RdfFormat.JSON_LD and suffix != "jsonld" and not _JSON_LD.search(opening):
        return "json"
    return syntax or suffix


def links_in(
    file: IO[bytes], name: str, suffix: str, tables: TableReader, encoding: str | None
) -> Iterator[Row]:
    if suffix in ("parquet", "graphml"):
        yield from tables.parquet(file, name) if suffix == "parquet" else read_graphml(file, name, tables)
        return
    with _decoded(file, name, encoding) as text:
        if suffix in _PROLOG:
            yield from read_prolog(text, name)
        else:
            yield from read_json(text, name, tables) if suffix in _JSON else tables.text(text, name)


@contextmanager
def _decoded(file: IO[bytes], name: str, encoding: str | None) -> Iterator[IO[str]]:
    try:
        is_utf8 = codecs.lookup(encoding or "utf-8").name == "utf-8"
        text = io.TextIOWrapper(file, "utf-8-sig" if is_utf8 else encoding, newline="")
    except LookupError as error:
        raise KgLnnError(f"unknown encoding {encoding!r}") from error
    try:
        yield text
    except UnicodeError as error:
        raise KgLnnError(
            f"{name} is not {encoding or 'UTF-8'} text; if it is text, give its encoding with "
            f"{option('encoding')} (such as cp1252 or utf-16)"
        ) from error
    finally:
        text.detach()
