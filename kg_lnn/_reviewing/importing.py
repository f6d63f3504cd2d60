"""Reads a file of rules that the user wrote or another program mined."""

import logging
import os
from collections import Counter

from .._errors import KgLnnError
from .._files import PathLike, text_lines
from .._grounding.bodies import path_of
from .._grounding.trie import Path
from .._indexed import IndexedGraph
from .._names import Directory
from .._tree import is_path
from .rule_text import UnusableRuleError, body_of, parse_clause

_log = logging.getLogger("kg_lnn")
_UNKNOWN = "with a name that the graph lacks"


def import_rules(path: PathLike, graph: IndexedGraph, max_length: int) -> dict[str, list[Path]]:
    """The paths for each relation, sorted. One warning counts the rules that were skipped, by kind."""
    found: dict[str, set[Path]] = {}
    skipped, first_line, unknown = Counter[str](), dict[str, int](), list[str]()
    directory: Directory[str] = graph.relation_directory

    def meaning(name: str, arity: int) -> str:
        known = directory.find(name) or directory.find(name.strip("<>")) if arity == 2 else name
        if known is None:
            unknown[:] = unknown or [name]
            raise UnusableRuleError(_UNKNOWN)
        return known

    for number, line in enumerate(text_lines(path), 1):
        line = line.strip()
        if not line or line.startswith(("#", "%")):
            continue
        try:
            clause = parse_clause(line)
            body = body_of(clause, meaning)
            steps = path_of(graph, body) if is_path(body) else None
            if steps is None:
                raise UnusableRuleError("about one end only")
            if len(steps) > max_length:
                raise UnusableRuleError(f"of more than {max_length} steps")
            found.setdefault(meaning(clause.head.predicate, 2), set()).add(steps)
        except UnusableRuleError as error:
            skipped[str(error)] += 1
            first_line.setdefault(str(error), number)
    kinds = ", ".join(
        f"{count:,} {kind} (first in line {first_line[kind]})" for kind, count in skipped.most_common()
    )
    kinds += f"; {directory.unknown(unknown[0])}" if unknown else ""
    if not found:
        raise KgLnnError(f"{os.fspath(path)} has no path rule" + (f": skipped {kinds}" if kinds else ""))
    if skipped:
        _log.warning(
            "%s: took %s path rules and skipped %s",
            os.fspath(path),
            f"{sum(map(len, found.values())):,}",
            kinds,
        )
    return {relation: sorted(paths) for relation, paths in found.items()}
