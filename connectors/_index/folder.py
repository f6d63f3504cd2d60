"""An index's folder, which docs/formats.md describes: a manifest, and the files that it vouches for."""

import json
import logging
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import msgspec
import numpy as np

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike, replacing

_log = logging.getLogger("kg_lnn")
_FORMAT, _VERSION = "kg-lnn index", 1
_MANIFEST, _DATA = "index.json", "arrays-"
_BYTES_AT_ONCE = 1 << 24
# Those for reading that are not at their defaults: a keyword of `read`, and its value as texts.
Options: TypeAlias = list[tuple[str, tuple[str, ...]]]


class Source(msgspec.Struct):
    name: str  # a file's absolute path, or an address without credentials
    size: int | None = None  # of a file


class _Part(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    crc32: int
    modified_ns: int


class _Manifest(msgspec.Struct):
    format: str
    version: int
    sources: list[Source]
    read_at_ns: int
    folder: Annotated[str, msgspec.Meta(pattern=rf"^{_DATA}\w+$")]
    parts: dict[Annotated[str, msgspec.Meta(pattern=r"^\w+$")], _Part]
    options: Options = []


def is_index(source: object) -> bool:
    """Any folder is taken for one, since no other source is a folder."""
    return isinstance(source, str | os.PathLike) and bool(source) and Path(source).is_dir()


class Draft:
    """The arrays of an index that is being written. Until `publish`, an earlier index stays as it was."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._kinds = folder, dict[str, tuple[Any, tuple[int, ...]]]()

    def zeros(self, name: str, shape: tuple[int, ...], dtype: Any) -> Any:
        """An array in a file of its own. Give it, or its first rows, to `keep`."""
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        with (self.folder / name).open("wb") as file:
            file.truncate(size)
            # A full disk would otherwise end the process when a mapped page is written.
            if size and hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
        return _mapped(self.folder / name, dtype, shape, "r+")

    def keep(self, name: str, array: Any) -> None:
        self._kinds[name] = array.dtype, array.shape

    def append(self, name: str, rows: Any) -> None:
        before = self._kinds[name][1][0] if name in self._kinds else 0
        self._kinds[name] = rows.dtype, (before + len(rows), *rows.shape[1:])
        with (self.folder / name).open("ab") as file:
            file.write(rows.tobytes())

    def publish(self, sources: list[Source], read_at: int, options: Options) -> None:
        parts = {}
        for name, (dtype, shape) in self._kinds.items():
            with (path := self.folder / name).open("ab") as file:
                file.truncate(int(np.prod(shape)) * np.dtype(dtype).itemsize)
                os.fsync(file.fileno())
            parts[name] = _Part(np.dtype(dtype).str, shape, _checksum(path), path.stat().st_mtime_ns)
        manifest = _Manifest(_FORMAT, _VERSION, sources, read_at, self.folder.name, parts, options)
        with replacing(self.folder.parent / _MANIFEST) as file:
            file.write(json.dumps(msgspec.to_builtins(manifest), indent=1).encode())


@contextmanager
def drafting(path: PathLike) -> Iterator[Draft]:
    """Afterwards the folder holds only the arrays that its manifest names."""
    root, name = Path(path), os.fspath(path)
    try:
        is_new = not root.exists()
        root.mkdir(exist_ok=True)
        if not _mentions(root, f'"{_FORMAT}"') and any(one not in _arrays_in(root) for one in root.iterdir()):
            raise KgLnnError(f"{name} holds other files; give a new or empty folder, or an index to replace")
        (draft := root / f"{_DATA}{secrets.token_hex(6)}").mkdir()
        try:
            yield Draft(draft)
        except BaseException:
            if not _mentions(root, draft.name):  # A signal may come just after it was published.
                shutil.rmtree(draft, ignore_errors=True)
            if is_new:
                with suppress(OSError):
                    root.rmdir()
            raise
    except OSError as error:
        raise KgLnnError(f"cannot write {name}: {error.strerror or error}") from error
    for earlier in set(_arrays_in(root)) - {draft}:
        shutil.rmtree(earlier, ignore_errors=True)


def _mentions(root: Path, text: str) -> bool:
    return (root / _MANIFEST).is_file() and text.encode() in (root / _MANIFEST).read_bytes()


def _arrays_in(root: Path) -> list[Path]:
    return list(root.glob(_DATA + "[0-9a-f]" * 12))


def read_manifest(path: PathLike) -> _Manifest:
    root, name = Path(path), os.fspath(path)
    with _reading(name):
        if not (root / _MANIFEST).exists():
            raise KgLnnError(
                f"{name} is no folder that `kg-lnn index` wrote; to read the files in a folder, list them"
            )
        document = json.loads((root / _MANIFEST).read_bytes())
        if document["format"] != _FORMAT:
            raise KgLnnError(f"{name} is not a kg-lnn index")
        if document["version"] > _VERSION:
            raise KgLnnError(f"{name} has format version {document['version']}, which needs a newer kg-lnn")
        return msgspec.convert(document, _Manifest)


def files_behind(path: PathLike) -> list[Path]:
    """An index's own files, and those that it was made from."""
    manifest = read_manifest(path)
    own = (Path(path, manifest.folder, part) for part in manifest.parts)
    return [
        Path(path, _MANIFEST),
        *own,
        *(Path(one.name) for one in manifest.sources if one.size is not None),
    ]


def open_arrays(path: PathLike, only: str | None = None) -> tuple[dict[str, Any], str]:
    """Maps the arrays, and names their folder. With `only`, the index must still have that one."""
    manifest, name = read_manifest(path), os.fspath(path)
    if only not in (None, manifest.folder):
        raise KgLnnError(f"{name} was indexed again during this run")
    with _reading(name):
        arrays = {
            part: _checked(Path(path, manifest.folder, part), its) for part, its in manifest.parts.items()
        }
    for source in () if only else manifest.sources:
        with suppress(OSError):
            now = Path(source.name).stat()
            if source.size is not None and (
                now.st_size != source.size or now.st_mtime_ns > manifest.read_at_ns
            ):
                _log.warning("%s is older than its source %s; index that again", name, source.name)
    return arrays, manifest.folder


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError, FileNotFoundError) as error:
        raise damaged(name, error) from error
    except OSError as error:
        raise KgLnnError(f"cannot read {name}: {error.strerror}") from error


def damaged(name: str, cause: Exception) -> KgLnnError:
    return KgLnnError(f"{name} is damaged ({cause}); index its source again")


def _checked(path: Path, part: _Part) -> Any:
    """Reading a large file takes seconds, so its checksum is tested only if it was touched or copied."""
    now = path.stat()
    if now.st_size != np.prod(part.shape) * np.dtype(part.dtype).itemsize:
        raise ValueError(f"{path.name} has the wrong size")
    if (now.st_size < _BYTES_AT_ONCE or now.st_mtime_ns != part.modified_ns) and _checksum(
        path
    ) != part.crc32:
        raise ValueError(f"{path.name} fails its checksum")
    # Nothing writes to it. But for read-only arrays every kernel would be compiled a second time.
    return _mapped(path, part.dtype, part.shape, "c")


def _mapped(path: Path, dtype: Any, shape: tuple[int, ...], mode: Any) -> Any:
    return np.asarray(np.memmap(path, dtype, mode, shape=shape)) if all(shape) else np.zeros(shape, dtype)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BYTES_AT_ONCE):
            checksum = zlib.crc32(block, checksum)
    return checksum
