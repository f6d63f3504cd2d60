"""Progress bars for long work. They are drawn only if stderr is a terminal."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO, Any, cast

_LEAST_BYTES_WATCHED = 4_000_000

_hidden = ContextVar("hidden", default=False)


@contextmanager
def track(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function that adds to the work done."""
    if _hidden.get() or not (sys.stderr and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TimeElapsedColumn

    columns = *Progress.get_default_columns()[:3], TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(escape(description), total=total)
        yield lambda amount: progress.advance(task, amount)


@contextmanager
def hidden_if_printing(printing: bool) -> Iterator[None]:
    """A bar would tear results that stream to the same terminal."""
    token = _hidden.set(printing and sys.stdout.isatty())
    try:
        yield
    finally:
        _hidden.reset(token)


@contextmanager
def watched(file: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    """The same bytes, with a bar for a large file."""
    size = os.fstat(file.fileno()).st_size if isinstance(file, io.BufferedReader) else 0
    if size < _LEAST_BYTES_WATCHED:
        yield file
        return
    with track(f"Reading {name}", size) as advance:
        yield cast(IO[bytes], _Counting(file, advance))


class _Counting(io.RawIOBase):
    def __init__(self, file: Any, advance: Callable[[int], None]) -> None:
        self._file, self._advance = file, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._file.readinto(buffer)
        self._advance(count)
        return count
