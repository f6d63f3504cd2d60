"""Reads the facts of a Prolog or Datalog file: `r(a,b).` is a link, and `t(a).` a type."""

import logging
import re
import sys
from collections.abc import Iterator
from typing import IO

from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.names import LONGEST_NAME, TYPE_RELATION
from kg_lnn._tables.facts import Row

_log = logging.getLogger("kg_lnn")
_ESCAPE = r"\\(?:x[0-9a-fA-F]++\\?+|[0-7]++\\?+|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[\s\S])"
_QUOTED = rf"""'(?:[^'\\\n]|{_ESCAPE}|'')*+'|"(?:[^"\\\n]|{_ESCAPE}|"")*+\""""
_COMMENT = r"%[^\n]*+|/\*(?s:.*?)\*/"
_GAP = re.compile(rf"(?:\s++|{_COMMENT})*+")
# A dot ends a statement unless it is inside a number, a range or an operator.
_STATEMENT = re.compile(rf"""(?:{_QUOTED}|{_COMMENT}|0'.|\d\.\d|\.\.|[^.'"])*+\.""")
_CONSTANT = rf"(?:{_QUOTED}|-?\d++\.\d++|-?(?![A-Z_])\w[\w-]*+)"
_FACT = re.compile(
    rf"(?:([01](?:\.\d++)?)\s*+::\s*+)?({_CONSTANT})\s*+\(\s*+({_CONSTANT})\s*+(?:,\s*+({_CONSTANT})\s*+)?\)\s*+\."
)
_ESCAPES = dict(zip("abefnrstv", "\a\b\x1b\f\n\r \t\v", strict=True)) | {"\n": ""}


def read_prolog(file: IO[str], name: str) -> Iterator[Row]:
    """ProbLog's `0.8::` before a fact is its truth. One warning counts the statements that are no such fact."""
    text, position, skipped = file.read(), 0, list[int]()

    def place(at: int) -> str:
        return f"{name}:{1 + text.count(chr(10), 0, at)}"

    while (gap := _GAP.match(text, position)) and gap.end() < len(text):
        fact = _FACT.match(text, gap.end())
        statement = fact or _STATEMENT.match(text, gap.end())
        if statement is None:
            raise KgLnnError(f"{place(gap.end())}: this statement lacks its final dot, or a closing quote")
        position = statement.end()
        if not fact:
            skipped += [gap.end()] * (not statement[0].startswith((":-", "#")))
            continue
        names, truth = [_unquoted(part) for part in fact.groups()[1:] if part], float(fact[1] or 1)
        if truth > 1 or not all(0 < len(part) <= LONGEST_NAME for part in names):
            raise KgLnnError(
                f"{place(gap.end())}: a name needs 1 to {LONGEST_NAME:,} characters, and a truth is at most 1"
            )
        predicate, head, *tail = names
        yield (head, predicate, tail[0], truth) if tail else (head, TYPE_RELATION, predicate, truth)
    if skipped:
        _log.warning(
            "%s: skipped this and %d more statements that are no facts about one or two constants",
            place(skipped[0]),
            len(skipped) - 1,
        )


def _unquoted(constant: str) -> str:
    quote = constant[0]
    if quote not in "'\"":
        return constant
    return re.sub(rf"{_ESCAPE}|{quote}{quote}", _unescaped, constant[1:-1])


def _unescaped(found: re.Match[str]) -> str:
    """A code past Unicode's stays as it was typed."""
    text = found[0][1:]
    if text[0] in "01234567" or text[1:]:
        code = int(text.lstrip("xuU").rstrip("\\"), 8 if text[0].isdecimal() else 16)
        return chr(code) if code <= sys.maxunicode and not 0xD800 <= code < 0xE000 else found[0]
    return _ESCAPES.get(text, text)
