"""Compiles a clause's matches to programs: the steps of a backtracking search, as arrays over one graph's ids."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Node, digest_name, node_text
from kg_lnn._graph.steps import step_of
from kg_lnn._graph.values import ValueName
from kg_lnn._rules.clauses import ENDS, Part, constants_of, ends_of, variables_of
from kg_lnn._rules.tree import ANYTHING, HEAD, ORDERS, TAIL, Atom, Compare, Is, Match, Same
from .comparisons import Join, join_of, passing_nodes

# An instruction is (operation, a, b, c), where a and c are slots for nodes. X has slot 0 and Y slot 1.
WALK = 0  # c is each neighbour of a by step b
WALK_APART = 1  # likewise, but none that another named variable stands for
EDGE = 2  # step b leads from a to c
TYPE = 3  # a is among the `members` from b to c
PUT = 4  # a is the node b
COPY = 5  # c is a
EQUAL = 6  # a and c are the same node
NODE = 7  # a is the node b, which it was given before
NEVER = 8
JOIN = 9  # c is each node whose values pass against a's, by the join b
JOIN_APART = 10  # likewise, but none that another named variable stands for
JOINED = 11  # the values of a and c pass the join b
_MOST_KNOWN = 50_000


class Programs(NamedTuple):
    code: Ints  # [instruction, 4]
    start: Ints  # [program + 1]: into `code`
    named: Ints  # [program]: how many slots, from the first, are for named variables
    ends: Ints  # [program]: 1 if it mentions X, plus 2 if it mentions Y
    slots: int
    members: Ints  # sets of nodes, each sorted
    # The arrays of all `Join`s, end to end.
    joins: Ints  # [join + 1, 2]: where each begins in `ranges`, and in `places` and `holders`
    ranges: Ints
    places: Ints
    holders: Ints


class _Code(NamedTuple):
    rows: list[tuple[int, int, int, int]]
    named: int
    ends: int


class _Tables:
    """The sets and joins that instructions refer to."""

    def __init__(self) -> None:
        self.sets, self.joins = [np.empty(0, np.int64)], list[Join]()

    def add_set(self, nodes: Ints) -> tuple[int, int]:
        first = sum(map(len, self.sets))
        self.sets.append(nodes)
        return first, first + len(nodes)

    def add_join(self, join: Join) -> int:
        self.joins.append(join)
        return len(self.joins) - 1


def compile_matches(graph: IndexedGraph, matches: Sequence[Match], given: Sequence[str]) -> Programs:
    """`given` are the ends that have a node before the search begins."""
    tables = _Tables()
    known, codes = graph.derived(_known_codes), []
    for match in matches:
        key, used = (match, tuple(given)), len(tables.sets) + len(tables.joins)
        codes.append(known.get(key) or _code(graph, match, given, tables))
        # Many relations try the same paths. A code that refers to these tables is of no use to them.
        if used == len(tables.sets) + len(tables.joins) and len(known) < _MOST_KNOWN:
            known[key] = codes[-1]
    joins = tables.joins
    return Programs(
        np.array([row for code in codes for row in code.rows], np.int64).reshape(-1, 4),
        np.cumsum([0, *(len(code.rows) for code in codes)]),
        np.array([code.named for code in codes], np.int64),
        np.array([code.ends for code in codes], np.int64),
        max((len(code.rows) for code in codes), default=0) + 2,
        np.concatenate(tables.sets),
        np.cumsum([(0, 0), *((len(one.ranges), len(one.places)) for one in joins)], axis=0),
        np.concatenate([np.empty((0, 4), np.int64), *(one.ranges for one in joins)]),
        np.concatenate([np.empty((0, 2), np.int64), *(one.places for one in joins)]),
        np.concatenate([np.empty(0, np.int64), *(one.holders for one in joins)]),
    )


def _known_codes(_: IndexedGraph) -> dict[tuple[Match, tuple[str, ...]], _Code]:
    return {}


def _code(graph: IndexedGraph, match: Match, given: Sequence[str], tables: _Tables) -> _Code:
    named, ends = sum(not v.startswith(ANYTHING) for v in slots_of(match)), ends_of(match)
    return _Code(_instructions(graph, match, given, tables), named, (HEAD in ends) + 2 * (TAIL in ends))


def slots_of(match: Match) -> dict[str, int]:
    variables = dict.fromkeys([*ENDS, *(v for part in match.parts for v in variables_of(part))])
    return {v: i for i, v in enumerate(sorted(variables, key=lambda v: v.startswith(ANYTHING)))}


def node_id(graph: IndexedGraph, node: Node) -> int:
    """-1 if the graph lacks it. A keyed node is also found in a table that spells it `Label:key`."""
    if isinstance(node, ValueName):
        return len(graph.entities) + graph.values.ids[node.value] if node.value in graph.values.ids else -1
    ids = graph.entity_ids
    return next((ids[name] for name in (node, node_text(node), digest_name(node)) if name in ids), -1)


def _instructions(
    graph: IndexedGraph, match: Match, given: Sequence[str], tables: _Tables
) -> list[tuple[int, int, int, int]]:
    """Constants come first. After them, a part that only tests goes before one that walks, and that before a join."""
    slot, known, code = slots_of(match), set(given), []
    for variable, constant in constants_of(match).items():
        node = node_id(graph, constant.node)
        code.append((NEVER if node < 0 else NODE if variable in known else PUT, slot[variable], node, 0))
        known.add(variable)
    left: list[Part] = [part for part in match.parts if not isinstance(part, Is)]
    while left:
        part = min(
            left,
            key=lambda one: (
                _is_unreached(one, known),
                not known.issuperset(variables_of(one)),
                _breadth(one),
            ),
        )
        left.remove(part)
        first, last = variables_of(part)[0], variables_of(part)[-1]
        backwards = first not in known
        source, target = (last, first) if backwards else (first, last)
        if isinstance(part, Same):
            code.append((EQUAL if target in known else COPY, slot[source], 0, slot[target]))
        elif isinstance(part, Atom | Compare) and len(part.variables) == 1:
            members = (
                graph.members_of(part.predicate) if isinstance(part, Atom) else passing_nodes(graph, part)
            )
            code.append((TYPE, slot[source], *tables.add_set(members)))
        elif isinstance(part, Compare):
            operation = JOINED if target in known else JOIN if target.startswith(ANYTHING) else JOIN_APART
            code.append(
                (operation, slot[source], tables.add_join(join_of(graph, part, int(backwards))), slot[target])
            )
        elif isinstance(part, Atom):
            relation = graph.relation_ids.get(part.predicate, -1)
            operation = EDGE if target in known else WALK if target.startswith(ANYTHING) else WALK_APART
            code.append(
                (
                    NEVER if relation < 0 else operation,
                    slot[source],
                    step_of(relation, backwards),
                    slot[target],
                )
            )
        known.update((first, last))
    return code


def _is_unreached(part: Part, known: set[str]) -> bool:
    """No search starts from an inferred value, which very many nodes may have."""
    return known.isdisjoint(variables_of(part)[: 1 if isinstance(part, Compare) and part.gives_value else 2])


def _breadth(part: Part) -> int:
    return 1 + (part.operator in ORDERS) if isinstance(part, Compare) else 0
