"""Reads a table's lines one by one, or many at once where they are plain."""

import itertools
import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import LONGEST_LINE

# In characters. A table that is shorter than one block is not worth importing Arrow for.
_BLOCK = 1 << 20
_LINES_AT_ONCE = 64
_COMMENT = re.compile(r"# (?<![^\r\n]# )")


class Lines:
    """Iterates as `limited_lines` does, over the lines that no block took."""

    def __init__(self, file: IO[str], name: str) -> None:
        self._unread, self._name = iter(partial(file.readline, LONGEST_LINE + 1), ""), name
        self._refused: deque[str] = deque()
        self._error: UnicodeError | None = None  # It waits, since an earlier line may have one too.
        self._number, self._is_large = 0, False

    def __iter__(self) -> Iterator[str]:
        while self._refused or not self._error:
            if not (line := self._refused.popleft() if self._refused else next(self._unread, "")):
                return
            self._number += 1
            if "\0" in line:
                raise UnicodeError
            if len(line) > LONGEST_LINE:
                raise KgLnnError(
                    f"{self._name}:{self._number}: the line is longer than {LONGEST_LINE:,} characters"
                )
            yield line
        raise self._error

    def offer(self, take: Callable[[str], bool], quoting: bool) -> int:
        """Gives away the next blocks until one is refused. Returns how many lines were taken."""
        before = self._number
        while not self._refused and not self._error and (lines := self._next_block()):
            text = "".join(lines)
            self._is_large |= len(text) >= _BLOCK
            is_plain = self._is_large and not (
                (quoting and '"' in text)
                or "\0" in text
                or _COMMENT.search(text)
                or max(map(len, lines)) > LONGEST_LINE
            )
            if is_plain and take(text):
                self._number += len(lines)
            else:
                self._refused.extend(lines)
        return self._number - before

    def _next_block(self) -> list[str]:
        lines, size = list[str](), 0
        try:
            while size < _BLOCK:
                start = len(lines)
                lines.extend(itertools.islice(self._unread, _LINES_AT_ONCE))
                if len(lines) == start:
                    break
                size += sum(map(len, lines[start:]))
        except UnicodeError as error:
            self._error = error
        return lines
