"""Reading a text file, and writing a file so that a failure leaves the earlier one as it was."""

import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO, TypeAlias

from .errors import KgLnnError

PathLike: TypeAlias = str | os.PathLike[str]
LONGEST_LINE = 1_000_000


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Yields a file beside `path` that takes its place once it is whole. A pipe or device is written directly."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            with Path(path).open("wb") as file:
                yield file
            return
        target = Path(path).resolve()
        draft = target.with_name(f".kg-lnn-{secrets.token_hex(6)}.tmp")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise KgLnnError(f"cannot write {os.fspath(path)}: {error.strerror or error}") from error


def text_lines(path: PathLike, newline: str | None = None) -> Iterator[str]:
    name = os.fspath(path)
    try:
        with Path(path).open(encoding="utf-8-sig", newline=newline) as file:
            yield from limited_lines(file, name)
    except OSError as error:
        raise KgLnnError(f"cannot read {name}: {error.strerror}") from error
    except UnicodeError as error:
        raise KgLnnError(f"{name} is not UTF-8 text; save it with that encoding") from error


def limited_lines(text: IO[str], name: str) -> Iterator[str]:
    """Raises UnicodeError for binary data."""
    for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE + 1), ""), 1):
        if "\0" in line:
            raise UnicodeError
        if len(line) > LONGEST_LINE:
            raise KgLnnError(f"{name}:{number}: the line is longer than {LONGEST_LINE:,} characters")
        yield line


def read_text(path: PathLike, most_characters: int) -> str:
    text = io.StringIO()
    for line in text_lines(path):
        text.write(line)
        if text.tell() > most_characters:
            raise KgLnnError(f"{os.fspath(path)} is past the limit of {most_characters:,} characters")
    return text.getvalue()
