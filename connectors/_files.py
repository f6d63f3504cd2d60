"""Tells a file's format, and reads the links of those that are not RDF."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from pyoxigraph import QueryResultsFormat, RdfFormat, Triple, parse_query_results, serialize

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike
from kg_lnn._base.wording import option
from kg_lnn._tables.facts import Row
from kg_lnn._tables.layout import find_layout
from kg_lnn._tables.options import TableOptions
from ._prolog import read_prolog
from ._rdf.parsing import SYNTAXES, syntax_of_opening
from ._rdf.reading import RdfReader
from ._streams import display_name, format_suffix
from ._tables.documents import read_json
from ._tables.reading import TableReader
from ._tables.records import read_graphml

_JSON, _PROLOG = ("json", "jsonl", "ndjson"), ("pl", "pro", "prolog", "lp")
# The answers to a SPARQL query.
RESULTS = {"srt": QueryResultsFormat.TSV, "srj": QueryResultsFormat.JSON, "srx": QueryResultsFormat.XML}
# How files begin. The first kinds are read, whatever their names.
_OPENINGS = {
    "parquet": rb"PAR1\x15",
    "graphml": rb"(?s)\s*(<[?!].{0,2000})?<graphml\b",
    "srt": rb"(\?\w+\t){2,}\?\w+\r?\n[<_]",
    "srj": rb'\s*\{\s*("head"\s*:\s*\{[^}]*"vars"|"results"\s*:\s*\{\s*"bindings")',
    "srx": rb"(?s)\s*(<[?!].{0,200})?<sparql\b",
}
_UNREAD_OPENINGS = {
    "GEXF": rb"(?s)\s*(<[?!].{0,300})?<gexf\b",
    "GML": rb"(Creator .*\s+(Version .*\s+)?)?graph\s+\[",
    "Pajek": rb"(?i)\*(vertices|network)\s",
    "DOT": rb"(?s)(/\*.{0,200}?\*/\s*)?(strict )?(di)?graph\s[^\n,\t]*\{",
    "Cypher": rb"(?i):?begin\s*\n|create (constraint|range index|index|\()|merge \(|unwind \[",
    "a pickle": rb"\x80[\x02-\x05]",
}
_FORMATS = tuple(
    dict.fromkeys(["tsv", "csv", "parquet", "graphml", "sif", *_JSON, *_PROLOG, *SYNTAXES, *RESULTS])
)
_UNREAD_SUFFIXES = {
    **dict.fromkeys(("xlsx", "xls", "ods", "html", "feather", "arrow"), "save it as CSV"),
    **dict.fromkeys(("adjlist", "multiline_adjlist", "lgl", "leda"), "save it as GraphML"),
    **dict.fromkeys(("trix", "hext"), "save it as Turtle or TriG"),
    "pt": "load it in Python, and give the graph to read()",
}
_ARCHIVE = re.compile(rb"PK\x03\x04|(?s:.{257})ustar")
_PREFIX, _OPENING = re.compile(rb"(?im)^(@prefix|prefix) +\S*: *<"), 4000
_JSON_LD = re.compile(rb'"@(?:context|graph|id|type)"\s*:')


def format_of(path: PathLike, given: str | None, opening: bytes) -> str | RdfFormat:
    """A syntax of RDF, or else a suffix. Unless one is `given`, plain signs in the content win over the name."""
    name, suffix = display_name(path), format_suffix(path) if given is None else given.lower()
    if given is not None and suffix not in _FORMATS:
        raise KgLnnError(f"format must be one of {', '.join(_FORMATS)}, not {given!r}")
    if suffix in _UNREAD_SUFFIXES:
        raise KgLnnError(f"{name}: .{suffix} files cannot be read; {_UNREAD_SUFFIXES[suffix]}")
    if suffix == "zip" or _ARCHIVE.match(opening):
        raise KgLnnError(f"{name} is an archive; unpack it, and give the files in it")
    syntax, text = SYNTAXES.get(suffix), opening[:_OPENING].removeprefix(codecs.BOM_UTF8)
    if given is None and suffix not in _PROLOG:
        for other in (other for other, start in _UNREAD_OPENINGS.items() if re.match(start, text)):
            raise KgLnnError(
                f"{name} is {other}, which cannot be read; save the graph as GraphML, JSON or CSV"
            )
        for found in (found for found, start in _OPENINGS.items() if re.match(start, text)):
            return found
        shown = syntax_of_opening(opening)
        # A table's names may stand in angle brackets too, so only a prefix shows that it is none.
        is_plain = shown in (RdfFormat.RDF_XML, RdfFormat.JSON_LD) or _PREFIX.search(text)
        if not suffix or (is_plain and suffix not in _JSON and syntax in (None, RdfFormat.RDF_XML)):
            syntax = shown or syntax
    if syntax == RdfFormat.JSON_LD and suffix != "jsonld" and not _JSON_LD.search(opening):
        return "json"
    return syntax or suffix


def format_name(syntax: str | RdfFormat) -> str:
    if isinstance(syntax, RdfFormat):
        return syntax.name
    names = {"parquet": "Parquet", "graphml": "GraphML", "sif": "SIF"} | dict.fromkeys(
        RESULTS, "a SPARQL result"
    )
    return "JSON" if syntax in _JSON else "Prolog" if syntax in _PROLOG else names.get(syntax, "a table")


def read_rdf(reader: RdfReader, file: Any, name: str, syntax: str | RdfFormat, options: TableOptions) -> None:
    """A query's answer is read as the triples in three of its columns."""
    if not isinstance(syntax, RdfFormat):
        try:
            rows: Any = parse_query_results(file, RESULTS[syntax])
            header = [(0, [variable.value for variable in rows.variables])]
            columns = find_layout(header, options.for_file(name), name, has_header=True).columns
            text = serialize((Triple(*(row[i] for i in columns)) for row in rows), format=RdfFormat.N_TRIPLES)
        except (SyntaxError, TypeError, ValueError, AttributeError) as error:
            raise KgLnnError(f"{name}: each row of a SPARQL result must be a triple ({error})") from error
        file, syntax = io.BufferedReader(io.BytesIO(text or b"")), RdfFormat.N_TRIPLES
    reader.read(file, name, syntax)


def _read_sif(file: IO[str], name: str, tables: TableReader) -> Iterator[Row]:
    """Cytoscape's rows have a node, and perhaps a relation and any number of tails. Tabs, if any, separate them."""
    text = file.read()
    separator = "\t" if "\t" in text else None
    for number, line in enumerate(text.splitlines(), 1):
        head, *rest = [cell for cell in map(str.strip, line.split(separator)) if cell] or [""]
        if len(rest) == 1:
            raise KgLnnError(f"{name}:{number}: the relation {rest[0]!r} has no tail")
        if head:
            tables.builder.add_entity(head)
        yield from ((head, rest[0], tail) for tail in rest[1:])


def links_in(
    file: IO[bytes], name: str, suffix: str, tables: TableReader, encoding: str | None
) -> Iterator[Row]:
    if suffix in ("parquet", "graphml"):
        yield from tables.parquet(file, name) if suffix == "parquet" else read_graphml(file, name, tables)
        return
    with _decoded(file, name, encoding) as text:
        if suffix in _PROLOG:
            yield from read_prolog(text, name)
        elif suffix == "sif":
            yield from _read_sif(text, name, tables)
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
