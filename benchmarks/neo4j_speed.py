"""Reads and writes a million relationships, beside the bare driver.

    python benchmarks/neo4j_speed.py [read] [write]

It starts a server of its own.
"""

import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measuring import print_table

sys.path.append(str(Path(__file__).parent.parent / "tests" / "servers"))

import neo4j_graphs
from neo4j_server import Neo4jServer

import kg_lnn
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn.connectors import read, undo
from kg_lnn.connectors._changes import Plan
from kg_lnn.connectors._enrich.turns import turn
from kg_lnn.connectors._neo4j.reading import graph_query
from kg_lnn.connectors._neo4j.store import BATCH
from kg_lnn.connectors._stores import StoreOptions

NODES, RELATIONSHIPS, TYPES, SLICES = 100_000, 1_000_000, 5, 20
PROPERTIES = """MATCH (n:Entity) WITH n, toInteger(substring(n.name, 1)) AS i
    SET n.city = 'city ' + i % 500, n.age = i % 90, n.rating = i / 7.0, n.active = i % 2 = 0,
      n.joined = date('2000-01-01') + duration({days: i % 9000})"""
ROW_BY_ROW = ("MATCH (h)-[r]->(t) RETURN h.name, type(r), t.name", "MATCH (n) RETURN properties(n)")
BY_HAND = """UNWIND $rows AS row
    MATCH (h:Entity {name: row[0]}) MATCH (t:Entity {name: row[1]})
    MERGE (h)-[r:INFERRED_R0 {kg_lnn_owner: 'default'}]->(t)
    ON CREATE SET r.kg_lnn_run = 'run', r.kg_lnn_format = 1
    SET r.confidence = row[2], r.score = row[3], r.rule = row[4]"""


def random_pairs(seed: int) -> list[tuple[str, str]]:
    """Sorted by head, as inferred facts are."""
    numbers = sorted(random.Random(seed).sample(range(NODES**2), RELATIONSHIPS))
    return [(f"n{number // NODES}", f"n{number % NODES}") for number in numbers]


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def compare(workers: dict[str, Callable[[int], object]], rounds: int, overall: Callable, title: str) -> None:
    """They take turns, so that a busy machine or a growing database slows them alike. The last is kg-lnn."""
    times = ([seconds(partial(work, number)) for work in workers.values()] for number in range(rounds))
    results = dict(zip(workers, map(overall, zip(*times, strict=True)), strict=True))
    ours = list(results.values())[-1]
    rows = ([name, f"{taken:.1f} s", f"{taken / ours:.0%}"] for name, taken in results.items())
    print_table(["", title, "kg-lnn's speed beside it"], rows)


def reading(driver) -> None:
    neo4j_graphs.run(driver, PROPERTIES)
    same_query = graph_query(read(driver)._indexed.origin)

    def fetch(*queries: str) -> None:
        with driver.session() as session:
            for query in queries:
                for _ in session.run(query):
                    pass

    workers = {
        "driver, a row for each relationship and node": lambda _: fetch(*ROW_BY_ROW),
        "driver, kg-lnn's own rows": lambda _: fetch(same_query),
        "`read`": lambda _: read(driver),
    }
    compare(workers, 3, statistics.median, "median of 3")


def writing(driver) -> None:
    """Each writes a million relationships of its own, a slice at a time."""
    marks, size = (0.75, 1.5, "R0(X,Y) <- R1(X,A), R2(A,Y)"), RELATIONSHIPS // SLICES
    rows = [(head, tail, *marks) for head, tail in random_pairs(1)]
    facts = [kg_lnn.Fact(("Entity", head), "R1", ("Entity", tail), *marks) for head, tail in random_pairs(2)]

    def merge(transaction, batch: list) -> None:
        transaction.run(BY_HAND, rows=batch).consume()

    with driver.session() as session:
        session.execute_write(merge, rows[:BATCH])  # so that the first to write does not pay for the warm-up
    undo(driver, write=True)
    with turn(driver, StoreOptions(), "default", True, 0) as (store, run), driver.session() as session:
        store.read(GraphBuilder(), StoreOptions())

        def by_hand(number: int) -> None:
            for start in range(number * size, (number + 1) * size, BATCH):
                session.execute_write(merge, rows[start : start + BATCH])

        def by_plan(number: int) -> None:
            store.apply(Plan(facts[number * size : (number + 1) * size]), "default", run)

        compare({"batched MERGE by hand": by_hand, "`enrich`'s write": by_plan}, SLICES, sum, "in all")
    began = time.perf_counter()
    assert undo(driver, write=True)["retracted"] == 2 * RELATIONSHIPS
    print(f"`undo` removed both millions in {time.perf_counter() - began:.0f} s.")


def main(parts: list[str]) -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        Neo4jServer(Path(home), heap="2g") as server,
        server.driver() as driver,
    ):
        if "read" in parts or "write" in parts:
            facts = ((head, f"R{i % TYPES}", tail) for i, (head, tail) in enumerate(random_pairs(0)))
            neo4j_graphs.load_facts(driver, facts)
        if "read" in parts:
            reading(driver)
        if "write" in parts:
            writing(driver)


if __name__ == "__main__":
    main(sys.argv[1:] or ["read", "write"])
