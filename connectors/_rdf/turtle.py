"""Keeps the Turtle that a parser has just read, to tell where a fault began and to go on after it.

pyoxigraph's own recovery may take good statements with it, and follows an unclosed quote through the file.
"""

import io
import re
from collections import deque
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

_KEPT = 1 << 20  # bytes
_LINES_BACK = 3
_END_OF_STATEMENT = re.compile(rb"[.{}]\s*(\s#[^\"'>]*)?$")
# A brace of TriG's with any graph name before it, or else something whose braces do not count.
_BRACE = re.compile(
    rb"""(?P<open>(?:<[^<>\s]*>|(?<![^\s.}])[\w-]*:[^\s{}]*+)?\s*+\{(?!\|))|(?P<close>(?<!\|)\})|\s+|<[^<>\s]*>|\#.*"""
    rb"""|(?P<long>"{3}|'{3})(?s:\\.|.)*?(?P=long)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
)


class Slip(NamedTuple):
    """A statement that lacks its dot, which a parser notices only in the next one."""

    line: int
    next_statement: int
    has_semicolon: bool  # then the next statement's first two terms were read as part of this one


class TurtleText:
    """A stream for one parser after another. Lines are numbered as in the file."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self._unread = file, io.BytesIO()
        self._recent: deque[bytes] = deque()
        self._size, self._first_recent = 0, 1
        self.lines_before = 0  # the first that the current parser is given
        self._restart = 0

    def read(self, size: int) -> bytes:
        chunk = self._unread.read(size) or self._file.read(size)
        self._recent.append(chunk)
        self._size += len(chunk)
        while self._size - len(self._recent[0]) > _KEPT:
            oldest = self._recent.popleft()
            _, newline, unfinished = oldest.rpartition(b"\n")
            self._recent[0] = unfinished * len(newline) + self._recent[0]
            self._size -= len(oldest) - len(unfinished) * len(newline)
            self._first_recent += oldest.count(b"\n")
        return chunk

    def slip_before(self, line: int) -> Slip | None:
        """By layout: a line that is not indented looks like the start of a statement."""
        lines = enumerate(self._lines()[: max(0, line - self._first_recent + 1)], self._first_recent)
        filled = [(number, text.rstrip()) for number, text in lines if text.strip()[:1] not in (b"", b"#")]
        for (number, text), (start, opening) in reversed(list(pairwise(filled))[-_LINES_BACK:]):
            if not opening[:1].isspace():
                is_open = text.endswith(b";") or (start == line and not _END_OF_STATEMENT.search(text))
                return Slip(number, start, text.endswith(b";")) if is_open else None
        return None

    def end_of_statement(self, line: int) -> int | None:
        """The last line of the statement that is broken on this one, unless that has been forgotten."""
        self._recent.append(self._next_line())
        lines = self._lines()
        if not 0 <= line - self._first_recent <= len(lines):
            return None
        for number, text in enumerate(lines[line - self._first_recent :], line):
            if _END_OF_STATEMENT.search(text):
                return number
        line = self._first_recent + len(lines)
        while text := self._next_line():
            self._recent.append(text)
            if _END_OF_STATEMENT.search(text):
                break
            line += 1
        return line

    def restart_at(self, line: int, prefixes: Mapping[str, str], graph: str | None) -> bool:
        """Returns whether anything is left. A new parser is first told the prefixes, and which graph is open.

        Args:
            graph: That of the last quad, which is still open unless a brace has come since. None for Turtle.
        """
        # Always onwards, or a graph's bad name would fail each new parser in the same place.
        line = self._restart = max(line, self._restart + 1)
        self._recent.append(self._next_line() + self._next_line())
        lines, place = self._lines(), line - self._first_recent
        opening = f"{graph} {{".encode() if graph else b""
        for token in () if graph is None else _BRACE.finditer(b"".join(lines[:place])):
            if token["open"] or token["close"]:
                opening = b" ".join((token["open"] or b"").split())
        declarations = "".join(f"@prefix {prefix}: <{iri}> . " for prefix, iri in prefixes.items())
        self._unread = io.BytesIO(
            b"".join([declarations.encode(), opening, b"\n", *lines[place:], self._unread.read()])
        )
        self._recent.clear()
        self._size, self._first_recent, self.lines_before = 0, line - 1, line - 2
        return place < len(lines)

    def _lines(self) -> list[bytes]:
        return io.BytesIO(b"".join(self._recent)).readlines()

    def _next_line(self) -> bytes:
        text = self._unread.readline()
        return text if text.endswith(b"\n") else text + self._file.readline()
