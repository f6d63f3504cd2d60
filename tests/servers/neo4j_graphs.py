"""Puts graphs into a test server, and takes stock of what it holds."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import neo4j

_BATCH = 20_000


def run(driver: neo4j.Driver, query: str, **parameters: object) -> list[neo4j.Record]:
    with driver.session() as session:
        return list(session.run(query, parameters))


def clear(driver: neo4j.Driver) -> None:
    run(driver, "MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS OF 20000 ROWS")
    run(driver, "MATCH (n) CALL (n) { DELETE n } IN TRANSACTIONS OF 20000 ROWS")
    for (name,) in run(driver, "SHOW CONSTRAINTS YIELD name"):
        run(driver, "DROP CONSTRAINT $name", name=name)
    for (name,) in run(driver, "SHOW INDEXES YIELD name, type WHERE type <> 'LOOKUP' RETURN name"):
        run(driver, "DROP INDEX $name", name=name)


def contents(driver: neo4j.Driver) -> list[str]:
    """Every node and relationship, with its id and properties, and every index."""
    queries = (
        "MATCH (n) RETURN elementId(n), labels(n), properties(n)",
        "MATCH (h)-[r]->(t) RETURN elementId(r), elementId(h), type(r), elementId(t), properties(r)",
        "SHOW INDEXES YIELD name",
    )
    return sorted(
        repr([sorted(part.items()) if isinstance(part, dict) else part for part in row])
        for query in queries
        for row in run(driver, query)
    )


def add_nodes(driver: neo4j.Driver, nodes: Iterable[tuple[list[str], dict]]) -> list[str]:
    """Returns their element ids. Names travel as parameters, so that no escaping is shared with the product."""
    query = "UNWIND $rows AS row CREATE (n:$(row[0])) SET n = row[1] RETURN elementId(n)"
    return [element for rows in _batches(nodes) for (element,) in run(driver, query, rows=rows)]


def add_edges(driver: neo4j.Driver, edges: Iterable[tuple[str, str, str, dict]]) -> None:
    """Each is an element id, a type, an element id and properties."""
    by_type = defaultdict(list)
    for head, kind, tail, properties in edges:
        by_type[kind].append([head, tail, properties])
    query = """UNWIND $rows AS row MATCH (h) WHERE elementId(h) = row[0] MATCH (t) WHERE elementId(t) = row[1]
        CREATE (h)-[r:$($kind)]->(t) SET r = row[2]"""
    for kind, all_rows in by_type.items():
        for rows in _batches(all_rows):
            run(driver, query, rows=rows, kind=kind)


def load_facts(driver: neo4j.Driver, facts, types=(), *, label="Entity", key="name", unique=True) -> None:
    """A fact may end in its relationship's properties. `types` are (name, further label)."""
    facts, labels = list(facts), defaultdict(list)
    for name, kind in types:
        labels[name].append(kind)
    names = sorted({*labels, *(name for fact in facts for name in fact[:3:2])})
    if unique:
        run(driver, f"CREATE CONSTRAINT IF NOT EXISTS FOR (n:{label}) REQUIRE n.{key} IS UNIQUE")
    nodes = (([label] * bool(label) + labels[name], {key: name}) for name in names)
    ids = dict(zip(names, add_nodes(driver, nodes), strict=True))
    add_edges(driver, ((ids[h], kind, ids[t], dict(*rest)) for h, kind, t, *rest in facts))


def load_movies(driver: neo4j.Driver, data: Path) -> None:
    for statement in (data / "neo4j/movies/movies.cypher").read_text().split(";\n"):
        if statement.strip():
            run(driver, statement)


def air_routes(data: Path) -> tuple[dict[str, tuple[str, dict]], list[tuple[str, str, str]]]:
    """The label and the properties of each node by its id, and the relationships between ids."""
    nodes, edges = (
        csv.DictReader((data / f"neo4j/air-routes/air-routes-latest-{part}.csv").read_text().splitlines())
        for part in ("nodes", "edges")
    )
    types = {"string": str, "int": int, "double": float}

    def properties(node):
        cells = ((*column.split(":"), text) for column, text in node.items() if text and ":" in column)
        return {name: types[kind](text) for name, kind, text in cells}

    return (
        {node["~id"]: (node["~label"], properties(node)) for node in nodes},
        [(edge["~from"], edge["~label"], edge["~to"]) for edge in edges],
    )


def load_air_routes(driver: neo4j.Driver, data: Path) -> None:
    nodes, edges = air_routes(data)
    for label in sorted({label for label, _ in nodes.values()}):
        run(driver, f"CREATE CONSTRAINT FOR (n:{label}) REQUIRE n.code IS UNIQUE")
    ids = dict(zip(nodes, add_nodes(driver, (([label], own) for label, own in nodes.values())), strict=True))
    add_edges(driver, ((ids[head], kind, ids[tail], {}) for head, kind, tail in edges))


def load_umls(driver: neo4j.Driver, data: Path) -> None:
    load_facts(driver, (line.split("\t") for line in (data / "umls/train.tsv").read_text().splitlines()))


def _batches(rows: Iterable) -> Iterable[list]:
    remaining = map(list, rows)
    return iter(lambda: list(islice(remaining, _BATCH)), [])
