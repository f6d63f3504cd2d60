"""Writes an index. DuckDB numbers the names and sorts the links on disk, so memory does not grow with the links."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from kg_lnn._api.graph import Graph
from kg_lnn._base.arrays import first_of_runs
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike
from kg_lnn._base.progress import track
from kg_lnn._base.threads import thread_count
from kg_lnn._graph.adjacency import Run, build_adjacency
from kg_lnn._graph.indexed import LEAST_TRUTH, IndexedGraph, check_size
from kg_lnn._graph.steps import relation_of, step_of
from kg_lnn._graph.stored_names import encoded
from kg_lnn.connectors._stores import StoreOptions
from .contents import node_arrays, open_index
from .folder import Draft, Options, Source, drafting
from .spilling import AFTER_TEXT, ROWS_AT_ONCE, SpillingBuilder

_MEMORY_GB, _MOST_THREADS = 2, 8
_NO_ROWS = np.zeros((0, 3), np.int32)
_ENCODING = """
CREATE TABLE names AS SELECT name, (row_number() OVER (ORDER BY name) - 1)::INTEGER AS id
FROM (SELECT head AS name FROM links UNION SELECT tail FROM links UNION SELECT name FROM held)
WHERE name < '\\xFF'::BLOB;
CREATE TABLE held_ids AS SELECT place, alias, name, id FROM held JOIN names USING (name);
CREATE VIEW ids AS FROM names UNION ALL SELECT alias, id FROM held_ids WHERE alias <> name;
CREATE TABLE coded AS SELECT place AS relation, h.id AS head, t.id AS tail, truth
FROM links JOIN relations USING (relation) JOIN ids h ON head = h.name JOIN ids t ON tail = t.name;
DROP TABLE links;
"""
_BOTH_WAYS = """
SELECT 2 * relation AS step, head::BIGINT << 32 | tail AS pair, truth FROM coded
UNION ALL SELECT 2 * relation + 1, tail::BIGINT << 32 | head, truth FROM coded
ORDER BY step, pair, truth DESC
"""


def write_index(
    path: PathLike,
    options: StoreOptions,
    given: Options,
    read: Callable[[SpillingBuilder], Graph],
    store: str | None,
) -> Graph:
    """`read` fills a builder, and returns the graph of what that kept in memory. `store` names a database."""
    began = time.time_ns()
    with drafting(path) as draft:
        (scratch := draft.folder / "scratch").mkdir()
        settings: dict[str, Any] = {
            "temp_directory": str(scratch),
            "memory_limit": f"{_MEMORY_GB}GB",
            "threads": min(_MOST_THREADS, thread_count(None)),
            "preserve_insertion_order": True,  # Without it, even a sorted result's batches may be out of order.
            "autoinstall_known_extensions": False,
        }
        try:
            with closing(duckdb.connect(config=settings)) as database:
                database.execute("SET enable_progress_bar = false")
                builder = SpillingBuilder(database, **options.for_builder)
                held = read(builder)
                with track("Indexing", None):
                    builder.spill_rest(held._indexed)
                    _write_arrays(draft, database, held)
        except (duckdb.IOException, duckdb.OutOfMemoryException, duckdb.FatalException) as error:
            raise KgLnnError(f"cannot write {path}: {str(error).splitlines()[0]}") from error
        shutil.rmtree(scratch)
        names = [store] if store else [one["name"] for one in held.files()]
        sources = [
            Source(str(file.resolve()), file.stat().st_size)
            if (file := Path(name)).is_file()
            else Source(name)
            for name in names
        ]
        draft.publish(sources, began, given)
    return open_index(path)


def _write_arrays(draft: Draft, database: Any, held: Graph) -> None:
    graph = held._indexed
    database.execute(_ENCODING)
    ((nodes, rows),) = database.execute("SELECT (SELECT count(*) FROM names), count(*) FROM coded").fetchall()
    check_size(rows, nodes, len(graph.relations))
    _write_names(draft, database, graph)
    left_out = Counter(graph.left_out)
    runs = _runs(draft, _batches(database, _BOTH_WAYS), left_out)
    for name, array in (
        build_adjacency(runs, rows, nodes, len(graph.relations), draft.zeros)._asdict().items()
    ):
        draft.keep(name, array)
    new_id = database.execute("SELECT id FROM held_ids ORDER BY place").fetchnumpy()["id"]
    graph = replace(graph, left_out=dict(sorted((+left_out).items())))
    for name, array in node_arrays(graph, held.files(), new_id).items():
        draft.append(name, array)


def _write_names(draft: Draft, database: Any, graph: IndexedGraph) -> None:
    plain = _batches(database, "SELECT name FROM names WHERE name < ? ORDER BY id", AFTER_TEXT)
    keyed, size = [encoded(node) for node in graph.entities if not isinstance(node, str)], 0
    draft.append("name_start", np.zeros(1, np.int64))
    for names in chain((batch["name"].to_pylist() for batch in plain), [keyed]):
        draft.append("name_start", size + np.fromiter(map(len, names), np.int64).cumsum())
        draft.append("names", text := np.frombuffer(b"".join(names), np.uint8))
        size += len(text)


def _runs(draft: Draft, batches: Iterator[Any], left_out: Counter[str]) -> Iterator[Run]:
    """Drops repeats, of which the truest comes first, and writes the facts as they pass."""
    last = -1, -1
    for name, nothing in (("edges", _NO_ROWS), ("uncertain", _NO_ROWS), ("truths", np.zeros(0))):
        draft.append(name, nothing)
    for batch in batches:
        steps, pairs, truths = (column.to_numpy() for column in batch.columns)
        assert (steps[0], pairs[0]) >= last, "DuckDB's batches are out of order"
        is_first = first_of_runs(steps, pairs)
        is_first[0], last = (steps[0], pairs[0]) != last, (steps[-1], pairs[-1])
        rows = np.column_stack([relation_of(steps), pairs >> 32, pairs & 0xFFFFFFFF]).astype(np.int32)
        is_fact, is_walked = steps == step_of(rows[:, 0]), is_first & (truths >= LEAST_TRUTH)
        left_out["duplicates"] += int(np.sum(is_fact & ~is_first))
        draft.append("edges", rows[is_fact & is_walked])
        draft.append("uncertain", rows[is_uncertain := is_fact & is_first & (truths < 1)])
        draft.append("truths", truths[is_uncertain])
        steps, rows = steps[is_walked], rows[is_walked]
        for low, high in pairwise([*np.flatnonzero(first_of_runs(steps)).tolist(), len(steps)]):
            yield int(steps[low]), rows[low:high, 1], rows[low:high, 2]


def _batches(database: Any, query: str, *parameters: object) -> Iterator[Any]:
    return filter(len, database.sql(query, params=parameters).to_arrow_reader(ROWS_AT_ONCE))
