"""Parses one RDF document with pyoxigraph, which never touches the network."""

import codecs
import io
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from xml.parsers import expat

from pyoxigraph import DefaultGraph, NamedNode, Quad, RdfFormat, parse

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._export.sparql.text import STAND_IN_BASE
from .turtle import TurtleText

_log = logging.getLogger("kg_lnn")
SYNTAXES = {
    "ttl": RdfFormat.TURTLE,
    "nt": RdfFormat.N_TRIPLES,
    "nq": RdfFormat.N_QUADS,
    "trig": RdfFormat.TRIG,
    "n3": RdfFormat.N3,
    "rdf": RdfFormat.RDF_XML,
    "owl": RdfFormat.RDF_XML,
    "xml": RdfFormat.RDF_XML,
    "jsonld": RdfFormat.JSON_LD,
    "json": RdfFormat.JSON_LD,
}
_TURTLES = (RdfFormat.TURTLE, RdfFormat.TRIG)
_SKIPPABLE = (*_TURTLES, RdfFormat.N_TRIPLES, RdfFormat.N_QUADS)
_ERRORS_SHOWN, _LINES_TRIED = 5, 50
_BLOCK = 1 << 16
_LONGEST_ENTITY = 1000

_TERM = rb"(?:<[^<>\s]*>|_:\S+)[ \t]*"
_OBJECT = rb'(?:%s|"(?:[^"\\]|\\.)*"(?:@[\w-]+|\^\^<[^<>\s]*>)?[ \t]*)' % _TERM
_OPENINGS = {
    "rdf": rb"<\?xml|<!DOCTYPE\s|<!--|<\w+:RDF\s",
    "jsonld": rb'(?:\[\s*)?\{\s*"',
    "nq": rb"%s%s%s(?:%s)?\.[ \t]*(?:\r?\n|$)" % (_TERM, _TERM, _OBJECT, _TERM),
    "trig": rb"@prefix\s|@base\s|(?i:prefix +\S*: *<|base +<|graph +<)|<[^<>\s]*>\s*\{|<[^<>\s]*>[ \r\n]+[<a]",
}


def syntax_of_opening(opening: bytes) -> RdfFormat | None:
    """For a stream without a name. N-Quads includes N-Triples, and TriG includes Turtle."""
    text = re.sub(rb"\A(?:\s|#.*)*+", b"", opening[:_BLOCK].removeprefix(codecs.BOM_UTF8))
    suffix = next((suffix for suffix, pattern in _OPENINGS.items() if re.match(pattern, text)), "")
    is_mixed = suffix == "nq" and re.search(rb"^@prefix|[;,]\r?$", text, re.MULTILINE)
    return SYNTAXES.get("trig" if is_mixed else suffix)


def checked_iri(text: str, role: str) -> NamedNode:
    try:
        return NamedNode(text)
    except ValueError as error:
        raise KgLnnError(f"{role} must be an absolute IRI, not {text!r}") from error


class Document:
    """`prefixes` and `bad` are complete once the quads have been read."""

    def __init__(
        self, file: io.BufferedReader, name: str, syntax: RdfFormat, base: str | None, *, lenient: bool
    ) -> None:
        self._file, self._name, self._syntax = file, name, syntax
        self._base = STAND_IN_BASE if base is None else checked_iri(base, "the base").value
        self._lenient = lenient and syntax in _SKIPPABLE
        self.prefixes: dict[str, str] = {}
        self.bad = 0

    def quads(self) -> Iterator[Quad]:
        if self._file.peek().startswith(codecs.BOM_UTF8):
            self._file.read(len(codecs.BOM_UTF8))
        self._opening = self._file.peek()[:_BLOCK]
        try:
            if self._syntax in _TURTLES:
                yield from self._by_statements()
            else:
                yield from self._by_lines() if self._lenient else self._as_a_whole()
        except MemoryError as error:
            raise KgLnnError(f"{self._name}: a single term is too long to read ({error})") from error

    def _as_a_whole(self) -> Iterator[Quad]:
        xml = _CheckedXml(self._file, self._name) if self._syntax == RdfFormat.RDF_XML else None
        parser = self._parser(xml or self._file, self._base)
        try:
            yield from parser
        except SyntaxError as error:
            self._fault(_cause(error), xml.line if xml else error.lineno)
        self.prefixes = parser.prefixes

    def _by_statements(self) -> Iterator[Quad]:
        """After a bad statement a new parser takes over."""
        text, base = TurtleText(self._file), self._base
        while True:
            parser = self._parser(text, base)
            held: list[Quad] = []  # the last one, which a lost dot may have made up
            try:
                yield from () if self._lenient else parser
                for quad in parser:
                    yield from held
                    held = [quad]
                yield from held
                return
            except SyntaxError as error:
                line, cause = text.lines_before + (error.lineno or 1), _cause(error)
            finally:
                self.prefixes, base = self.prefixes | parser.prefixes, parser.base_iri or base
            slip = text.slip_before(line) if cause.startswith("A dot is expected") else None
            yield from () if slip and slip.has_semicolon else held
            if slip:
                self._fault(f"this statement seems to lack its final dot, as line {line} shows", slip.line)
                following = slip.next_statement
            else:
                end = text.end_of_statement(line) if self._lenient else None
                self._lenient = end is not None
                self._fault(cause, line, end)
                following = (end or line) + 1
            graph = "".join(str(quad.graph_name) for quad in held if quad.graph_name != DefaultGraph())
            if not text.restart_at(
                following, self.prefixes, graph if self._syntax == RdfFormat.TRIG else None
            ):
                return

    def _parser(self, source: Any, base: str) -> Any:
        return parse(source, self._syntax, base_iri=base)

    def _by_lines(self) -> Iterator[Quad]:
        """Left to itself, the parser would follow an unclosed quote through the good lines after it."""
        first = 1
        while lines := self._file.readlines(_BLOCK):
            try:
                yield from list(parse(b"".join(lines), self._syntax))
            except SyntaxError:
                for number, line in enumerate(lines, first):
                    try:
                        yield from list(parse(line, self._syntax))
                    except SyntaxError as error:
                        self._fault(_cause(error), number)
            first += len(lines)

    def _fault(self, cause: str, line: int | None, last_skipped: int | None = None) -> None:
        if "LoadDocumentCallback" in cause:
            raise KgLnnError(
                f"{self._name}: it refers to a remote JSON-LD context, and reading a file never touches the "
                "network; put the context into the file"
            )
        message = f"{self._name}{f':{line}' if line else ''}: not valid {self._syntax.name}: {cause[:300]}"
        if not self.bad and (other := _better_suffix(self._opening, self._syntax)):
            raise KgLnnError(
                f"{message}. It looks like {SYNTAXES[other].name}; give {option('format', other)}"
            )
        if not self._lenient:
            # Skipping helps only if some statement would be left.
            parts = [self._opening, *self._opening.splitlines()[:_LINES_TRIED]] * (self._syntax in _SKIPPABLE)
            helps = any(_statements(self._syntax, part) for part in parts)
            helps |= self._syntax in _TURTLES and b"prefix" in self._opening.lower()
            raise KgLnnError(message + f" ({option('lenient', True)} skips bad statements)" * helps)
        self.bad += 1
        if self.bad <= _ERRORS_SHOWN:
            spans = last_skipped not in (None, line)
            _log.warning("%s; skipped%s", message, f" up to line {last_skipped}" if spans else "")


def _statements(syntax: RdfFormat, text: bytes) -> int:
    """How many the parser gets before its first error."""
    count = 0
    with suppress(SyntaxError):
        for _ in parse(text, syntax, base_iri=STAND_IN_BASE):
            count += 1
    return count


def _better_suffix(opening: bytes, syntax: RdfFormat) -> str | None:
    """That of another syntax, if the file's opening is plainly in it."""
    if (shown := syntax_of_opening(opening)) in (RdfFormat.RDF_XML, RdfFormat.JSON_LD):
        return None if shown == syntax else "rdf" if shown == RdfFormat.RDF_XML else "json"
    counts = {suffix: _statements(SYNTAXES[suffix], opening) for suffix in ("ttl", "nq", "trig")}
    best, own = (
        max(counts, key=counts.__getitem__),
        _statements(syntax, opening) if syntax in _SKIPPABLE else 0,
    )
    return best if counts[best] > 2 * own + 1 else None


def _cause(error: SyntaxError) -> str:
    return " ".join(re.sub(r"^Parser error (at|between) .*?: ", "", error.msg).split())


class _CheckedXml:
    """Makes up for what pyoxigraph's RDF/XML parser lacks.

    It would expand nested entities without bound, take a file that is cut short for a whole one, and
    name no line. Handing it one line at a time tells where it stopped.
    """

    _DECLARATION = re.compile(rb"""<!ENTITY[^"'>]{0,200}(?:"([^"]*)|'([^']*))?""")

    def __init__(self, file: io.BufferedReader, name: str) -> None:
        self._file, self._name = file, name
        self._checker = expat.ParserCreate()
        self._block, self._tail = io.BytesIO(), b""
        self._ended = False
        self.line = self._next_line = 1

    def read(self, size: int) -> bytes:
        text = self._block.readline(size) or self._next_block().readline(size)
        self.line = self._next_line
        self._next_line += text.endswith(b"\n")
        return text

    def _next_block(self) -> io.BytesIO:
        if self._ended:
            return self._block
        block = self._file.read(_BLOCK)
        self._check_entities(self._tail + block)
        self._block, self._tail, self._ended = io.BytesIO(block), block[-2 * _LONGEST_ENTITY :], not block
        try:
            self._checker.Parse(block, self._ended)
        except expat.ExpatError as error:
            raise KgLnnError(
                f"{self._name}:{error.lineno}: not valid RDF/XML: {expat.ErrorString(error.code)}"
            ) from error
        except (LookupError, ValueError) as error:
            raise KgLnnError(f"{self._name}: RDF/XML must be in UTF-8 ({error})") from error
        return self._block

    def _check_entities(self, text: bytes) -> None:
        """By pattern and not through expat, since pyoxigraph heeds a declaration even inside a comment."""
        for declaration in self._DECLARATION.finditer(text):
            value = declaration[1] or declaration[2] or b""
            if re.search(rb"&(?!#|amp;|lt;|gt;|quot;|apos;)[^;]*;", value):
                problem = "is nested: it is defined through another, which can expand without bound"
            elif len(value) > _LONGEST_ENTITY or len(declaration[0]) - len(value) > 200:
                problem = f"is longer than {_LONGEST_ENTITY:,} bytes"
            elif re.search(rb"\s(SYSTEM|PUBLIC)\s", declaration[0].removesuffix(value)):
                problem = "is external, and reading a file never touches another"
            else:
                continue
            raise KgLnnError(f"{self._name}: an XML entity {problem}")
