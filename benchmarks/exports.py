"""Times the exported query of each graph's default model, beside the plainest query for the same clauses.

python benchmarks/exports.py

The plain query is what one would type: patterns, one UNION, and a test that the fact is new. It has no weights, lets a
path visit a node twice, and reads what kg-lnn wrote too. It has no tests on values, so none are read.
Each time is the median of five, after two to warm up.
"""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measuring import data_folder, print_table

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/servers")]

import neo4j_graphs
from fuseki_server import FusekiServer
from neo4j_server import Neo4jServer
from sparql_tools import Endpoint, Oxigraph, turtle_as_nquads

import kg_lnn
from kg_lnn._rules.clauses import atoms_of, constants_of, head_constants, match_of, named_apart
from kg_lnn._rules.tree import Clause, Not
from kg_lnn.connectors import read

LEAST_CONFIDENCE = 0.3


def plain_cypher(relation: str, literals: tuple, keys: dict[str, str]) -> str:
    lines = []
    for literal in named_apart(literals):
        match = match_of(literal)
        named = {
            v: f"({v}:{c.node[0]} {{{keys[c.node[0]]}: {json.dumps(c.node[1])}}})"
            for v, c in constants_of(match).items()
        }
        patterns = [
            f"-[:{atom.predicate}]->".join(named.get(v, f"({v})") for v in atom.variables)
            if atom.variables[1:]
            else f"({atom.variables[0]}:{atom.predicate})"
            for atom in atoms_of(match)
        ]
        text = f"MATCH {', '.join(patterns or named.values())}"
        lines.append(f"WITH * WHERE NOT EXISTS {{ {text} }}" if isinstance(literal, Not) else text)
        if match.least > 1:
            lines.append(f"WITH X, Y, count(*) AS n WHERE n >= {match.least}")
    return " ".join(
        [*lines, f"WITH * WHERE X <> Y AND NOT (X)-[:{relation}]->(Y) RETURN X, '{relation}' AS r, Y"]
    )


def plain_sparql(relation: str, literals: tuple, _: object) -> str:
    fixed, lines = head_constants(literals), []
    for literal in named_apart(literals):
        match = match_of(literal)
        named = {v: f"<{one.node}>" for v, one in (constants_of(match) | fixed).items()}
        text = " ".join(
            f" <{atom.predicate}> ".join(named.get(v, f"?{v}") for v in atom.variables) + " ."
            if atom.variables[1:]
            else f"?{atom.variables[0]} a <{atom.predicate}> ."
            for atom in atoms_of(match)
        )
        if match.least > 1:
            ends = " ".join(f"?{end}" for end in "XY" if end not in fixed)
            text = f"{{ SELECT {ends} {{ {text} }} GROUP BY {ends} HAVING(COUNT(*) >= {match.least}) }}"
        lines.append(f"FILTER NOT EXISTS {{ {text} }}" if isinstance(literal, Not) else text)
    lines += [f"BIND(<{one.node}> AS ?{end})" for end, one in fixed.items()]
    lines.append(f"FILTER(?X != ?Y) FILTER NOT EXISTS {{ ?X <{relation}> ?Y }} BIND(<{relation}> AS ?r)")
    return f"{{ {' '.join(lines)} }}"


def queries(graph: kg_lnn.Graph, language: str) -> tuple[str, str]:
    model, write = kg_lnn.learn(graph), plain_cypher if language == "cypher" else plain_sparql
    learned = model._learned
    plain = " UNION ".join(
        write(name, clause.literals, dict(learned.origin.keys))
        for name, rules in learned.relations.items()
        for clause in rules.weights(Clause)
    )
    plain = plain if language == "cypher" else f"SELECT DISTINCT ?X ?r ?Y {{ {plain} }}"
    return model.export(language, min_confidence=LEAST_CONFIDENCE), plain


def compared(name: str, run: Callable[[str], object], exported: str, plain: str) -> list[object]:
    def seconds(query: str) -> float:
        began = time.perf_counter()
        run(query)
        return time.perf_counter() - began

    rounds = [(seconds(exported), seconds(plain)) for _ in range(7)][2:]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    return [name, exported.count("\n"), f"{ours:.3f} s", f"{theirs:.3f} s", f"{ours / theirs:.1f}"]


def rows(folder: Path) -> Iterator[list[object]]:
    with FusekiServer(folder) as fuseki:
        for name, path in (("PhySH", "rdf/physh/physh.ttl"), ("Nobel", "rdf/nobel/nobel.ttl.gz")):
            texts = queries(read(data_folder() / path, values=False), "sparql")
            for title, engine in (("Fuseki", Endpoint(f"{fuseki.url}/ds")), ("pyoxigraph", Oxigraph())):
                engine.emptied().add(turtle_as_nquads(data_folder() / path))
                yield compared(f"{name}, {title}", engine.select, *texts)
    with Neo4jServer(folder, heap="2g") as server, server.driver() as driver:
        for name in ("movies", "air_routes"):
            neo4j_graphs.clear(driver)
            getattr(neo4j_graphs, f"load_{name}")(driver, data_folder())
            yield compared(
                name,
                lambda query: neo4j_graphs.run(driver, query),
                *queries(read(driver, values=False), "cypher"),
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        print_table(["graph", "lines", "exported", "plain", "ratio"], rows(Path(home)))
