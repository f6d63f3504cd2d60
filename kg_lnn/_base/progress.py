"""Progress bars for long work. They are drawn only if stderr is a terminal."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import IO, TYPE_CHECKING, BinaryIO, cast

if TYPE_CHECKING:
    from rich.progress import Progress

_LEAST_BYTES_WATCHED = 4_000_000

_hidden = ContextVar("hidden", default=False)


@contextmanager
def track(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function that adds to the work done."""
    with _bar(description, total) as bar:
        yield partial(bar.advance, bar.task_ids[0]) if bar else lambda amount: None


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
    with _bar(f"Reading {name}", size) if size >= _LEAST_BYTES_WATCHED else nullcontext() as bar:
        yield bar.wrap_file(cast(BinaryIO, file), task_id=bar.task_ids[0]) if bar else file


@contextmanager
def _bar(description: str, total: int | None) -> Iterator["Progress | None"]:
    if _hidden.get() or not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TimeElapsedColumn

    columns = *Progress.get_default_columns()[:3], TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        progress.add_task(escape(description), total=total)
        yield progress
