"""A wide sum in SQL. Walks are added up after each hop, for all paths of one length at once."""

from collections.abc import Iterator

from kg_lnn._export.layout import double
from kg_lnn._export.path_tables import Conditions, PathTables
from kg_lnn._rules.tree import Step
from .graph import SqlGraph
from .text import constants, join, nested, select, string, union_all, with_tables

_STEP = ("relation", "backwards")


def path_scores(graph: SqlGraph, tables: PathTables) -> str:
    """X, Y and `score` for the pairs that a supporting path joins."""
    walks = {f"walks{hop}": _walks(graph, tables, hop) for hop in range(1, tables.depth + 1)}
    every = [select("X, path, here AS Y, n", name) for name in walks]
    if tables.prefixes[0].weights:
        every.append(select("X, 0 AS path, X AS Y, 1e0 AS n", nested(graph.nodes("X"))))
    weights = (
        [i, one.supports, *map(double, one.weights)] for i, one in enumerate(tables.prefixes) if one.weights
    )
    sums = select(
        f"X, Y, sum({_graded(tables)}) AS from_paths",
        nested(union_all(every)),
        join("INNER", constants(f"path, supports, {_weight_columns(tables)}", weights), ["path"]),
        where=["X <> Y"] * (not tables.self_loops),
        group_by="X, Y HAVING bool_or(supports)",
    )
    parts, joins = [double(tables.intercept), "from_paths"], []
    for end, conditions in tables.conditions.items():
        if added := union_all(_conditions(graph, tables, conditions)):
            total = select(f"here AS {end}, sum(added) AS from_{end}", nested(added), group_by="here")
            parts.append(f"coalesce(from_{end}, 0e0)")
            joins.append(join("LEFT", total, [end]))
    return with_tables(walks, select(f"X, Y, {' + '.join(parts)} AS score", nested(sums), *joins))


def _walks(graph: SqlGraph, tables: PathTables, hop: int) -> str:
    """For each numbered `path` of `hop` steps, the number `n` of walks from X to `here`."""
    moves = list(tables.hop(hop))
    listed = constants("path, relation, backwards, longer", ([i, *_cells(step), j] for i, step, j in moves))
    steps = graph.steps([step.relation for _, step, _ in moves])
    if hop == 1:
        return select(
            "here AS X, longer AS path, there AS here, 1e0 AS n", nested(steps), join("INNER", listed, _STEP)
        )
    joins = join("INNER", listed, ["path"]), join("INNER", steps, ["here", *_STEP])
    columns = "X, longer AS path, there AS here, sum(n) AS n"
    return select(columns, f"walks{hop - 1}", *joins, group_by="X, longer, there")


def _conditions(graph: SqlGraph, tables: PathTables, end: Conditions) -> Iterator[str]:
    """What is `added` for the node `here`: for its edges of each kind, all its edges together, and its classes."""
    columns, added = _weight_columns(tables), f"here, {_graded(tables)} AS added"
    if end.steps:
        keys, steps = "here, relation, backwards", graph.steps([step.relation for step in end.steps])
        rows = ([*_cells(step), *map(double, weights)] for step, weights in end.steps.items())
        counts = select(f"{keys}, count(*) AS n", nested(steps), group_by=keys)
        yield select(
            added, nested(counts), join("INNER", constants(f"relation, backwards, {columns}", rows), _STEP)
        )
    if end.edges:
        counts = select("here, count(*) AS n", nested(graph.steps(None)), group_by="here")
        yield select(added, nested(counts), join("CROSS", constants(columns, [map(double, end.edges)]), ()))
    if end.types:
        listed = constants(
            "tail, added", ([string(name), double(weight)] for name, weight in end.types.items())
        )
        yield select("head AS here, added", graph.classes(), join("INNER", listed, ["tail"]))


def _cells(step: Step) -> tuple[str, bool]:
    return string(step.relation), step.backwards


def _weight_columns(tables: PathTables) -> str:
    return ", ".join(f"w{i}" for i in range(1 + len(tables.grades)))


def _graded(tables: PathTables) -> str:
    return " + ".join(["w0", *(f"w{i} * ((n - 1e0) / (n + {g}e0))" for i, g in enumerate(tables.grades, 1))])
