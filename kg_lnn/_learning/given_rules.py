"""Reads the rules that the user wrote or edited, or that another program mined."""

import itertools
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike, text_lines
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Directory, Name
from kg_lnn._grounding.bodies import constant, path_of
from kg_lnn._grounding.trie import Path
from kg_lnn._rules.clauses import LOOP, atoms_of, kind_of, match_of
from kg_lnn._rules.rule_lines import UnusableRuleError, parse_line
from kg_lnn._rules.tree import Is, Literals, Match, RelationHead, Same, conjunction
from kg_lnn._rules.typed_clauses import PROPERTY, clause_of, head_name

GivenRules: TypeAlias = PathLike | Iterable[str]

_log = logging.getLogger("kg_lnn")
_UNKNOWN = "with a name that the graph lacks"
# Comments, and what `kg-lnn rules` prints around its rules.
_NO_RULE = re.compile(
    r"$|[#%~]\s*(?!\d)|weight\s+importance\s|as for |If .*\.$|.* \([\d,]+ facts?\)(: | has no rule: )"
)


class Imported(NamedTuple):
    """By relation."""

    clauses: dict[str, list[Literals]]  # in the order given
    paths: dict[str, list[Path]]  # those in the clauses, for the wide sums


class GraphNames:
    """Finds what the names in a rule mean in a graph, and remembers the first that means nothing."""

    def __init__(self, graph: IndexedGraph) -> None:
        self._graph, self.first_unknown = graph, ""
        self._directories = {
            PROPERTY: graph.property_directory,
            1: Directory("type", graph.type_ids, graph.vocabulary),
            2: graph.relation_directory,
        }

    def predicate(self, name: str, arity: int) -> str:
        if arity not in self._directories:
            raise UnusableRuleError("unreadable")
        return self._found(self._directories[arity], name)

    def constant(self, variable: str, text: str) -> Is:
        graph = self._graph
        return constant(graph, variable, graph.entity_ids[self._found(graph.entity_directory, text)])

    def _found(self, directory: Directory[Name], name: str) -> Name:
        known = directory.find(name) or directory.find(name.strip("<>")) or directory.find(f"<{name}>")
        if known is None:
            self.first_unknown = self.first_unknown or directory.unknown(name)
            raise UnusableRuleError(_UNKNOWN)
        return known


def import_rules(given: GivenRules, graph: IndexedGraph, max_length: int, *, paths_only: bool) -> Imported:
    """`given` is a file or its lines. One warning counts the rules that were skipped, by kind."""
    origin, lines = (
        (os.fspath(given), text_lines(given)) if isinstance(given, str | os.PathLike) else ("rules", given)
    )
    clauses: dict[str, dict[frozenset[object], Literals]] = {}
    skipped, first_line, names = Counter[str](), dict[str, int](), GraphNames(graph)
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise KgLnnError(f"a rule must be text, such as a Rule's `text`, not {type(line).__name__}")
        if _NO_RULE.match(line.strip()):
            continue
        try:
            rule = parse_line(line.strip())
            is_loop = paths_only and isinstance(rule.body, Same)
            literals = (LOOP,) if is_loop else clause_of(rule, names.predicate, names.constant)
            if any(len(atoms_of(match_of(one))) > max_length for one in literals):
                raise UnusableRuleError(f"of more than {max_length} steps")
            if (
                paths_only
                and kind_of(literals) is RelationHead
                and not len(literals) == len(_paths(graph, literals)) == 1
            ):
                raise UnusableRuleError("that are no path from X to Y, which a wide sum or a chain needs")
            own = clauses.setdefault(head_name(rule, names.predicate), {})
            if any(kind_of(one) is not kind_of(literals) for one in itertools.islice(own.values(), 1)):
                raise UnusableRuleError("whose head has the name of another kind of target")
            own.setdefault(frozenset(literals), literals)
        except UnusableRuleError as error:
            skipped[str(error)] += 1
            first_line.setdefault(str(error), number)
    kinds = ", ".join(
        f"{count:,} {kind} (first in line {first_line[kind]})" for kind, count in skipped.most_common()
    )
    kinds += names.first_unknown and f"; {names.first_unknown}"
    if re.match(r"unknown entity '[A-Z]\w*'", names.first_unknown):
        kinds += ". A variable is one capital, with at most one digit"
    if "unreadable" in skipped:
        kinds += ". A rule is written as r(X,Y) <- s(X,A), t(A,Y), or as AnyBURL or AMIE print it"
    if not clauses:
        raise KgLnnError(f"{origin} has no usable rule" + (f": skipped {kinds}" if kinds else ""))
    if skipped:
        _log.warning(
            "%s: took %s rules and skipped %s", origin, f"{sum(map(len, clauses.values())):,}", kinds
        )
    return Imported(
        {relation: list(own.values()) for relation, own in clauses.items()},
        {
            relation: sorted({path for literals in own.values() for path in _paths(graph, literals)})
            for relation, own in clauses.items()
        },
    )


def _paths(graph: IndexedGraph, literals: Literals) -> list[Path]:
    """The positive literals that are paths."""
    paths: list[Path] = [()] * (LOOP in literals)
    for literal in literals:
        if isinstance(literal, Match):
            with suppress(ValueError):
                paths += filter(None, [path_of(graph, conjunction(literal.parts))])
    return paths
