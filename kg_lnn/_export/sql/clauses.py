"""A clause in SQL. Each variable is a column, and each join is followed by dropping what is no longer needed."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from kg_lnn._graph.names import node_text
from kg_lnn._rules.clauses import (
    ENDS,
    LOOP,
    atoms_of,
    distinct_pairs,
    ends_of,
    is_loop,
    leading_match,
    match_of,
    named_apart,
    variables_of,
    with_variables,
)
from kg_lnn._rules.tree import HEAD, TAIL, Atom, Is, Literals, Match, Not
from .graph import SqlGraph
from .text import join, nested, select, string


class _Rows(NamedTuple):
    query: str
    columns: Sequence[str]
    kind: str = "INNER"  # how they are joined


def clause_pairs(graph: SqlGraph, literals: Literals) -> str:
    """The distinct pairs X, Y for which the clause holds."""
    loop, literals = is_loop(literals), named_apart(literals)
    leading, constants, filters = leading_match(literals), [], []
    for literal in literals:
        match = with_variables(match_of(literal), str, (HEAD, HEAD if loop else TAIL))
        kind = "ANTI" if isinstance(literal, Not) else "SEMI"
        if literal == LOOP:
            continue
        if literal is leading:
            first = match
        elif not atoms_of(match):
            constants.append(_part_rows(graph, match.parts[0]))
        else:
            # Learning bounds a literal's walks over the whole graph. From the clause's pairs, hubs would multiply them.
            filters.append(_matches(graph, match)._replace(kind=kind))
    held = _matches(graph, first, constants, filters, apart=[ENDS] * (not loop))
    return select("X, X AS Y" if loop else "X, Y", nested(held.query))


def _matches(
    graph: SqlGraph,
    match: Match,
    given: Sequence[_Rows] = (),
    filters: Sequence[_Rows] = (),
    apart: Sequence[tuple[str, str]] = (),
) -> _Rows:
    """The ends of the match and of the `given` rows, where it holds, passes the `filters` and has nodes `apart`."""
    own = [_part_rows(graph, part) for part in match.parts]
    # From the far end of a condition, the rows never outnumber the edges.
    left = _in_join_order([*given, *(own if len(ends_of(match)) == 2 else own[::-1])])
    apart, uses = [*apart, *distinct_pairs(match)], Counter(v for one in left for v in one.columns)
    kept = {v for v in uses if v in ENDS or match.least > 1}
    used = kept.union(*apart, (v for v in uses if uses[v] > 1))
    rows: _Rows | None = None
    while left:
        new, filters = _filtered(left.pop(0), used, filters)
        columns, joins = list(dict.fromkeys([*(rows.columns if rows else ()), *new.columns])), []
        if rows:
            joins = [join("INNER", new.query, (v for v in new.columns if v in rows.columns))]
        joins += [join(one.kind, one.query, one.columns) for one in filters if {*one.columns} <= {*columns}]
        filters = [one for one in filters if not {*one.columns} <= {*columns}]
        tests = [f"{a} <> {b}" for a, b in apart if a in columns and b in columns]
        apart = [pair for pair in apart if not {*pair} <= {*columns}]
        needed = kept.union(*(one.columns for one in left))
        rows = _narrowed((rows or new).query, joins, tests, columns, needed, apart)
    assert rows
    if match.least == 1:
        return rows
    ends = [end for end in ENDS if end in kept]
    counted = select(", ".join(ends), nested(rows.query), group_by=", ".join(ends))
    return _Rows(f"{counted} HAVING count(*) >= {match.least}", ends)


def _part_rows(graph: SqlGraph, part: object) -> _Rows:
    assert isinstance(part, Atom | Is)
    variables = variables_of(part)
    if isinstance(part, Is):
        name = node_text(part.node)
        query = (
            graph.nodes(part.variable, name)
            if part.variable in ENDS
            else f"SELECT {string(name)} AS {variables[0]}"
        )
    else:
        query = (graph.links if variables[1:] else graph.members)([part.predicate], *variables)
    return _Rows(query, list(dict.fromkeys(variables)))


def _in_join_order(tables: list[_Rows]) -> list[_Rows]:
    """After the first, those that only test come before those that extend, and those before any that are unlinked."""
    ordered = [tables.pop(0)]
    while tables:
        bound = {v for one in ordered for v in one.columns}
        ordered.append(
            min(tables, key=lambda one: (bound.isdisjoint(one.columns), not bound >= {*one.columns}))
        )
        tables.remove(ordered[-1])
    return ordered


def _filtered(rows: _Rows, used: set[str], filters: Sequence[_Rows]) -> tuple[_Rows, list[_Rows]]:
    """The `used` columns of the rows that pass the filters on them, and the other filters."""
    own = [one for one in filters if {*one.columns} <= {*rows.columns}]
    joins = [join(one.kind, one.query, one.columns) for one in own]
    return _narrowed(rows.query, joins, [], rows.columns, used, []), [
        one for one in filters if one not in own
    ]


def _narrowed(
    query: str,
    joins: list[str],
    tests: list[str],
    columns: Sequence[str],
    needed: set[str],
    apart: Sequence[tuple[str, str]],
) -> _Rows:
    """The distinct rows of a join, in the columns that are `needed` or must still be told `apart` from others."""
    rivals = {v: sum(v in pair for pair in apart) for v in columns if v not in needed}
    kept = [v for v in columns if rivals.get(v, 1)]
    # Of several nodes, one differs from whichever comes later. So '', which names no node, can stand for them all.
    if spent := next((v for v in kept if rivals.get(v) == 1), None):
        keys = ", ".join(v for v in kept if v != spent)
        merged = f"{keys}, CASE WHEN min({spent}) = max({spent}) THEN min({spent}) ELSE '' END AS {spent}"
        return _Rows(select(merged, nested(query), *joins, where=tests, group_by=keys), kept)
    if joins or tests or kept != columns:
        query = select("DISTINCT " * (kept != columns) + ", ".join(kept), nested(query), *joins, where=tests)
    return _Rows(query, kept)
