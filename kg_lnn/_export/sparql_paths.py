"""Path rules in SPARQL. Walks are added up after each hop, for all paths at once.

Each hop has variables of its own, since rdflib lets outer bindings leak into a subquery.
"""

from .._tree import HEAD, TAIL
from . import sparql_text as sparql
from .layout import block
from .sparql_graph import SparqlGraph, select, union, values
from .targets import Conditions, PathTables, Weights

_FORWARDS, _BACKWARDS, _STAY_AT_OBJECT, _STAY_AT_SUBJECT = '">"', '"<"', '">."', '"<."'


def score_paths(graph: SparqlGraph, tables: PathTables) -> list[str]:
    """Binds ?head, ?tail and ?score."""
    last = tables.depth
    reached = []
    if last:
        reached.append(
            [
                *_walks(graph, tables, last),
                f"BIND(?node{last} AS ?tail)",
                f"BIND(?path{last} AS ?path)",
                f"BIND(?walks{last} AS ?n)",
            ]
        )
    if tables.prefixes[0].weights:
        reached.append([*graph.nodes("?head"), "BIND(?head AS ?tail)", "BIND(0 AS ?path)", "BIND(1 AS ?n)"])
    weights = [
        [i, int(prefix.supports), *map(sparql.number, prefix.weights)]
        for i, prefix in enumerate(tables.prefixes)
        if prefix.weights
    ]
    lines = select(
        f"?head ?tail (SUM({_graded(tables, '?w', '?n')}) AS ?fromPaths) (MAX(?supports) AS ?supported)",
        [
            *union(reached),
            "# What each path with ?n walks adds, and whether the pairs that it joins are candidates.",
            *values(f"?path ?supports {_weight_columns(tables, '?w')}", weights),
            *["FILTER(!sameTerm(?head, ?tail))"] * (not tables.self_loops),
        ],
        "?head ?tail",
    )
    parts = [sparql.number(tables.intercept), "?fromPaths"]
    for end, node in ((HEAD, "?head"), (TAIL, "?tail")):
        if tables.conditions[end] != Conditions():
            lines += block("OPTIONAL {", _conditions(graph, tables, tables.conditions[end], node))
            parts.append(f"COALESCE({node}Score, 0e0)")
    return [*lines, "FILTER(?supported = 1)", f"BIND({' + '.join(parts)} AS ?score)"]


def _weight_columns(tables: PathTables, stem: str) -> str:
    return " ".join(f"{stem}{i}" for i in range(1 + len(tables.grades)))


def _graded(tables: PathTables, stem: str, n: str) -> str:
    grades = (f"{stem}{i} * (({n} - 1e0) / ({n} + {g}e0))" for i, g in enumerate(tables.grades, 1))
    return " + ".join([f"{stem}0", *grades])


def _walks(graph: SparqlGraph, tables: PathTables, hop: int) -> list[str]:
    """For each ?head, path and node after `hop` steps, the number of walks. A finished path stays where it is."""
    moves = [(i, graph.term(r), _BACKWARDS if back else _FORWARDS, j) for i, (r, back), j in tables.hop(hop)]
    for i, prefix in enumerate(tables.prefixes):
        if prefix.weights and 0 < len(prefix.steps) < hop:
            relation, back = prefix.steps[-1]
            moves.append((i, graph.term(relation), _STAY_AT_SUBJECT if back else _STAY_AT_OBJECT, i))
    s, p, o, way, node, path = (f"?{name}{hop}" for name in ("s", "p", "o", "way", "node", "path"))
    start = "?head" if hop == 1 else f"?node{hop - 1}"
    edges = select(
        f"DISTINCT {start} {p} {way} {node}",
        [
            *values(f"{p} {way}", dict.fromkeys(move[1:3] for move in moves)),
            *graph.links(s, p, o),
            f"BIND(IF({way} IN ({_FORWARDS}, {_STAY_AT_SUBJECT}), {s}, {o}) AS {start})",
            f"BIND(IF({way} IN ({_FORWARDS}, {_STAY_AT_OBJECT}), {o}, {s}) AS {node})",
        ],
    )
    if hop == 1:
        note = f"# Paths are numbered. {_FORWARDS} follows a triple, {_BACKWARDS} goes against it, and with a dot the path has ended."
        first = [note, *values(f"{p} {way} {path}", (move[1:] for move in moves)), *edges]
        return select(f"?head {path} {node} (1 AS ?walks1)", first)
    earlier = [*_walks(graph, tables, hop - 1), *values(f"?path{hop - 1} {p} {way} {path}", moves)]
    return select(
        f"?head {path} {node} (SUM(?walks{hop - 1}) AS ?walks{hop})",
        [*select(f"?head {start} ?walks{hop - 1} {p} {way} {path}", earlier), *edges],
        f"?head {path} {node}",
    )


def _conditions(graph: SparqlGraph, tables: PathTables, end: Conditions, node: str) -> list[str]:
    """Binds the node's score: for its types, its triples of each kind, and all its triples together."""
    s, p, o, way, kind, n, w = (node + name for name in ("S", "P", "O", "Way", "Kind", "N", "W"))
    columns, type_term = _weight_columns(tables, w), graph.term(sparql.RDF_TYPE)

    def numbers(weights: Weights) -> list[str]:
        return [
            sparql.number(weight)
            for weight in [*weights, *[0.0] * len(tables.grades)][: 1 + len(tables.grades)]
        ]

    def counted(choice: list[str], group: str) -> list[str]:
        ends = [*choice, f"BIND(IF({way} = {_FORWARDS}, {s}, {o}) AS {node})"]
        return select(f"{group} (COUNT(*) AS {n})", select(f"DISTINCT {node} {s} {p} {o} {way}", ends), group)

    branches = []
    if end.steps:
        rows = {
            (graph.term(r), _BACKWARDS if back else _FORWARDS): row for (r, back), row in end.steps.items()
        }
        counts = counted([*values(f"{p} {way}", rows), *graph.links(s, p, o)], f"{node} {p} {way}")
        branches.append(
            [*counts, *values(f"{p} {way} {columns}", ([*key, *numbers(row)] for key, row in rows.items()))]
        )
    if end.edges:
        ignored = ", ".join([type_term, *map(graph.term, graph.excluded)])
        every = [
            *graph.links(s, p, o),
            f"FILTER({p} NOT IN ({ignored}))",
            f"VALUES {way} {{ {_FORWARDS} {_BACKWARDS} }}",
        ]
        branches.append([*counted(every, node), *values(columns, [numbers(end.edges)])])
    if end.types:
        typed = select(f"DISTINCT {node} {kind}", graph.stated(f"{node} {type_term} {kind}"))
        branches.append(
            [
                *typed,
                *values(
                    f"{kind} {n} {columns}", ([graph.term(t), 1, *numbers([x])] for t, x in end.types.items())
                ),
            ]
        )
    return select(f"{node} (SUM({_graded(tables, w, n)}) AS {node}Score)", union(branches), node)
