"""Names an option in a message as its reader would type it: a keyword in Python, and a flag in the command."""

from collections.abc import Iterator
from contextlib import contextmanager

_FLAGS = {
    "keys": "key",
    "targets": "target",
    "types": "type",
    "labels": "label",
    "graphs": "graph",
    "format": "input-format",
}
_in_command = [False]  # for all threads


@contextmanager
def naming_flags() -> Iterator[None]:
    _in_command.append(True)
    try:
        yield
    finally:
        _in_command.pop()


def option(keyword: str, value: str | float | list[int] | None = None) -> str:
    if not _in_command[-1]:
        return f"{keyword}={'' if value is None else repr(value)}"
    flag = f"--{'no-' * (value is False)}{_FLAGS.get(keyword, keyword.replace('_', '-'))}"
    if value is None or isinstance(value, bool):
        return flag
    return f"{flag} {','.join(map(str, value)) if isinstance(value, list) else value}"


def command(name: str) -> str:
    return f"`kg-lnn {name}`" if _in_command[-1] else f"{name}()"
