"""Opens files by their names: compression, format, and errors that say which file."""

import bz2
import gzip
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from pathlib import Path
from typing import IO, Any

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike
from kg_lnn._base.progress import watched

STANDARD_STREAM = "-"
_BUFFER = 1 << 20
_MOST_CHECKED = 1 << 29

# No timestamp or file name goes into a gzip header, so the same facts give the same bytes.
_COMPRESSIONS: dict[str, Callable[[IO[bytes], Any], Any]] = {
    ".gz": lambda file, mode: gzip.GzipFile("", mode, fileobj=file, mtime=0),
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
}
_SIGNATURES = {".gz": rb"\x1f\x8b", ".bz2": rb"BZh[1-9]1AY&SY", ".xz": rb"\xfd7zXZ\x00"}


def is_from(source: object, module: str) -> bool:
    """Whether it is one of that module's objects. Importing the module to ask would take seconds."""
    return any(f"{kind.__module__}.".startswith(f"{module}.") for kind in type(source).__mro__)


def is_rdflib(source: object) -> bool:
    return is_from(source, "rdflib.graph")


def display_name(path: PathLike) -> str:
    return "standard input" if path == STANDARD_STREAM else os.fspath(path)


def format_suffix(path: PathLike) -> str:
    """The suffix under any compression's, in lower case and without its dot."""
    name = Path(os.fspath(path).lower())
    return (Path(name.stem) if name.suffix in _COMPRESSIONS else name).suffix.removeprefix(".")


@contextmanager
def compressed_as_named(file: IO[bytes], path: PathLike, mode: str) -> Iterator[IO[bytes]]:
    compression = _COMPRESSIONS.get(Path(path).suffix.lower())
    if compression is None:
        yield file
    else:
        with compression(file, mode) as wrapped:
            yield wrapped


@contextmanager
def opened(path: PathLike) -> Iterator[BufferedReader]:
    """The file's uncompressed bytes."""
    name = display_name(path)
    if "://" in name:
        raise KgLnnError(f"cannot read a {name.partition('://')[0]}:// address as a file")
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if path == STANDARD_STREAM else stack.enter_context(Path(path).open("rb"))
            reader = stack.enter_context(_buffered(stack.enter_context(watched(file, name))))
            # A pipe has no suffix to tell by.
            found = (
                f"piped{suffix}" for suffix, start in _SIGNATURES.items() if re.match(start, reader.peek())
            )
            plain = stack.enter_context(compressed_as_named(reader, next(found, path), "rb"))
            try:
                yield reader if plain is reader else stack.enter_context(_buffered(plain))
            except KgLnnError:
                # Damage first shows as nonsense, and only the checksum at the end names the cause.
                for _ in range(_MOST_CHECKED // _BUFFER * (plain is not reader)):
                    plain.read(_BUFFER)
                raise
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise KgLnnError(f"{name}: the compressed data is damaged or cut short ({error})") from error
    except OSError as error:
        raise KgLnnError(f"cannot read {name}: {error.strerror or error}") from error


@contextmanager
def _buffered(file: Any) -> Iterator[BufferedReader]:
    reader: BufferedReader = BufferedReader(file, _BUFFER)
    try:
        yield reader
    finally:
        reader.detach()
