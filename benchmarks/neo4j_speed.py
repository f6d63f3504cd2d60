"""Reads and writes a million relationships, beside the bare driver, and times exported Cypher.

    python benchmarks/neo4j_speed.py [read] [write] [export]

It starts a server of its own. `export` needs KG_LNN_DATA.
"""

import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measuring import data_folder, print_table

sys.path.append(str(Path(__file__).parent.parent / "tests" / "servers"))

import neo4j_graphs
from neo4j_server import Neo4jServer

import kg_lnn
from kg_lnn._builder import GraphBuilder
from kg_lnn._plan import Plan
from kg_lnn.connectors import read, undo
from kg_lnn.connectors._neo4j.reading import graph_query
from kg_lnn.connectors._neo4j.store import BATCH
from kg_lnn.connectors._stores import StoreOptions, open_store

NODES, RELATIONSHIPS, TYPES = 100_000, 1_000_000, 5
ROW_BY_ROW = "MATCH (h)-[r]->(t) RETURN h.name, type(r), t.name"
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


def compare(timers: dict[str, Callable[[], float]], rounds: int) -> None:
    """They take turns. The last is kg-lnn."""
    times = zip(*([timer() for timer in timers.values()] for _ in range(rounds)), strict=True)
    medians = dict(zip(timers, map(statistics.median, times), strict=True))
    ours = list(medians.values())[-1]
    rows = ([name, f"{taken:.1f} s", f"{taken / ours:.0%}"] for name, taken in medians.items())
    print_table(["", f"median of {rounds}", "kg-lnn's speed beside it"], rows)


def reading(driver) -> None:
    same_query = graph_query(read(driver)._indexed.origin)

    def fetch(query: str) -> None:
        with driver.session() as session:
            for _ in session.run(query):
                pass

    timers = {
        "driver, a row for each relationship": lambda: seconds(lambda: fetch(ROW_BY_ROW)),
        "driver, kg-lnn's own rows": lambda: seconds(lambda: fetch(same_query)),
        "`read`": lambda: seconds(lambda: read(driver)),
    }
    compare(timers, rounds=3)


def writing(driver) -> None:
    rows = [[head, tail, 0.75, 1.5, "R0(X,Y) <- R1(X,A), R2(A,Y)"] for head, tail in random_pairs(1)]
    facts = [kg_lnn.Fact(("Entity", head), "R0", ("Entity", tail), *rest) for head, tail, *rest in rows]

    def by_hand(rows: list) -> None:
        with driver.session() as session:
            for start in range(0, len(rows), BATCH):
                session.execute_write(
                    lambda tx, batch: tx.run(BY_HAND, rows=batch).consume(), rows[start : start + BATCH]
                )

    def undone(work: Callable[[], object]) -> float:
        taken = seconds(work)
        assert undo(driver, write=True)["retracted"] == RELATIONSHIPS
        return taken

    with open_store(driver, StoreOptions()) as store:
        store.read(GraphBuilder())
        by_hand(rows[: RELATIONSHIPS // 10])  # warms the server up
        undo(driver, write=True)
        timers = {
            "batched MERGE by hand": lambda: undone(lambda: by_hand(rows)),
            "`enrich`'s write": lambda: undone(lambda: store.apply(Plan(facts), "default", "run")),
        }
        compare(timers, rounds=1)


def exported(driver) -> None:
    """Each query runs once, so its time includes planning. With no threshold it has most to do."""
    neo4j_graphs.load_movies(driver, data_folder())
    model = kg_lnn.learn(read(driver))
    queries = {target: model.export("cypher", targets=target, min_confidence=0) for target in model.summary()}
    rows = (
        [name, f"{seconds(lambda q=q: neo4j_graphs.run(driver, q)):.1f} s"] for name, q in queries.items()
    )
    print_table(["target in the movies graph", "exported query"], rows)
    neo4j_graphs.clear(driver)


def main(parts: list[str]) -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        Neo4jServer(Path(home), heap="2g") as server,
        server.driver() as driver,
    ):
        if "export" in parts:
            exported(driver)
        if "read" in parts or "write" in parts:
            facts = ((head, f"R{i % TYPES}", tail) for i, (head, tail) in enumerate(random_pairs(0)))
            neo4j_graphs.load_facts(driver, facts)
        if "read" in parts:
            reading(driver)
        if "write" in parts:
            writing(driver)


if __name__ == "__main__":
    main(sys.argv[1:] or ["export", "read", "write"])
