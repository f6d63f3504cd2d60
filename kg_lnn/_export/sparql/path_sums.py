"""Path rules in SPARQL. Walks are added up after each hop, for all paths of one length at once.

Each hop has variables of its own, since rdflib lets outer bindings leak into a subquery.
"""

from collections.abc import Iterable

from kg_lnn._export.layout import block
from kg_lnn._export.path_tables import Conditions, GradeWeights, PathTables
from kg_lnn._rules.tree import HEAD, TAIL, Step
from . import text as sparql
from .graph import SparqlGraph, deferred, distinct, select, union, values

Path = tuple[Step, ...]


def score_paths(graph: SparqlGraph, tables: PathTables) -> list[str]:
    """Binds ?head, ?tail and ?score."""
    numbers = {prefix.steps: i for i, prefix in enumerate(tables.prefixes)}
    by_length: dict[int, list[Path]] = {}
    weights = []
    for i, prefix in enumerate(tables.prefixes):
        if prefix.weights:
            by_length.setdefault(len(prefix.steps), []).append(prefix.steps)
            weights.append([i, int(prefix.supports), *map(sparql.number, prefix.weights)])
    lengths = (_whole_paths(graph, paths, numbers) for _, paths in sorted(by_length.items()))
    lines = select(
        f"?head ?tail (SUM({_graded(tables, '?w', '?n')}) AS ?fromPaths) (MAX(?supports) AS ?supported)",
        [
            "# What each numbered path adds with ?n walks, and whether the pairs that it joins are candidates.",
            *values(f"?path ?supports {_weight_columns(tables, '?w')}", weights),
            *select("?head ?path ?tail ?n", union(lengths)),
            *["FILTER(?head != ?tail)"] * (not tables.self_loops),
        ],
        "?head ?tail",
    )
    parts = [sparql.number(tables.intercept), "?fromPaths"]
    for end, node in ((HEAD, "?head"), (TAIL, "?tail")):
        if tables.conditions[end] != Conditions():
            lines += block("OPTIONAL {", deferred(_conditions(graph, tables, tables.conditions[end], node)))
            parts.append(f"COALESCE({node}Score, 0e0)")
    return [*lines, "FILTER(?supported = 1)", f"BIND({' + '.join(parts)} AS ?score)"]


def _weight_columns(tables: PathTables, stem: str) -> str:
    return " ".join(f"{stem}{i}" for i in range(1 + len(tables.grades)))


def _graded(tables: PathTables, stem: str, n: str) -> str:
    grades = (f"{stem}{i} * (({n} - 1e0) / ({n} + {g}e0))" for i, g in enumerate(tables.grades, 1))
    return " + ".join([f"{stem}0", *grades])


def _numbered(steps: Iterable[Step]) -> dict[Step, int]:
    return {step: i for i, step in enumerate(sorted(set(steps)))}


def _whole_paths(graph: SparqlGraph, paths: list[Path], numbers: dict[Path, int]) -> list[str]:
    if not paths[0]:
        return select(
            "?head (?head AS ?tail) (0 AS ?path) (1 AS ?n)", [*graph.heads(), *graph.nodes("?head")]
        )
    return [f"# The paths of length {len(paths[0])}.", *_walks(graph, paths, numbers, "?path", "?tail", "?n")]


def _walks(
    graph: SparqlGraph, paths: list[Path], numbers: dict[Path, int], path: str, node: str, walks: str
) -> list[str]:
    """For each ?head, each of these equally long paths and each node, the number of walks."""
    hop = len(paths[0])
    if hop == 1:
        first = graph.edges("?head", path, node, {steps[0]: numbers[steps] for steps in paths})
        return select(f"?head {path} {node} (1 AS {walks})", [*graph.heads(), *first])
    last_path, last_node, last_walks = (f"?{name}{hop - 1}" for name in ("path", "node", "walks"))
    step, steps = f"?step{hop}", _numbered(whole[-1] for whole in paths)
    shorter = list(dict.fromkeys(whole[:-1] for whole in paths))
    moves = ((numbers[whole[:-1]], steps[whole[-1]], numbers[whole]) for whole in paths)
    continued = [
        *values(f"{last_path} {step} {path}", moves),
        *_walks(graph, shorter, numbers, last_path, last_node, last_walks),
    ]
    return select(
        f"?head {path} {node} (SUM({last_walks}) AS {walks})",
        [
            *graph.edges(last_node, step, node, steps),
            *deferred(select(f"?head {last_node} {last_walks} {step} {path}", continued)),
        ],
        f"?head {path} {node}",
    )


def _conditions(graph: SparqlGraph, tables: PathTables, end: Conditions, node: str) -> list[str]:
    """Binds the node's score: for its triples of each kind, all its triples together, and its types."""
    step, other, predicate, way, kind, n, w = (
        node + name for name in ("Step", "Other", "Predicate", "Way", "Kind", "N", "W")
    )
    columns, type_term = _weight_columns(tables, w), graph.term(sparql.RDF_TYPE)

    def row(weights: GradeWeights) -> list[str]:
        padded = [*weights, *[0.0] * (1 + len(tables.grades) - len(weights))]
        return list(map(sparql.number, padded))

    branches = []
    if end.steps:
        steps = _numbered(end.steps)
        counts = select(
            f"{node} {step} (COUNT(*) AS {n})", graph.edges(node, step, other, steps), f"{node} {step}"
        )
        branches.append(
            [*values(f"{step} {columns}", ([i, *row(end.steps[s])] for s, i in steps.items())), *counts]
        )
    if end.edges:
        ignored = ", ".join([type_term, *map(graph.term, graph.excluded)])
        both_ways = union(
            [*links, f"BIND({number} AS {way})"]
            for number, (subject, value) in enumerate([(node, other), (other, node)])
            for links in (
                graph.links(subject, predicate, value),
                *graph.turned_links(subject, predicate, value),
            )
        )
        every = distinct(
            f"{node} {predicate} {other} {way}", [*both_ways, f"FILTER({predicate} NOT IN ({ignored}))"]
        )
        branches.append(
            [*values(columns, [row(end.edges)]), *select(f"{node} (COUNT(*) AS {n})", every, node)]
        )
    if end.types:
        rows = ([graph.term(name), 1, *row([weight])] for name, weight in end.types.items())
        typed = distinct(f"{node} {kind}", graph.stated(f"{node} {type_term} {kind}"))
        branches.append([*values(f"{kind} {n} {columns}", rows), *typed])
    return select(f"{node} (SUM({_graded(tables, w, n)}) AS {node}Score)", union(branches), node)
