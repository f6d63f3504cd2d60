"""Plants 25 errors in a public graph, learns from the damaged graph on defaults, and prints where `check` lists them.

    python benchmarks/checking.py [GRAPH...]

Each graph is damaged five times over. The times are those of the commands on the graph as published.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import pyoxigraph as ox
from measuring import data_folder, print_table, run, warm_up
from planting import KINDS, TYPE, Planter

import kg_lnn
from kg_lnn._export.sparql.text import RDF_TYPE
from kg_lnn._graph.values import ValueName
from kg_lnn.connectors import read

GRAPHS = {"air-routes": "neo4j/air-routes/*.csv", "nobel": "rdf/nobel/nobel.ttl*"}
# Lower seeds were used in development.
SEEDS, EACH, LOOKED_AT = range(100, 105), 5, 50


def files(name):
    return sorted(data_folder().glob(GRAPHS[name]), reverse=True)


def statements(name):
    graph = read(*files(name))._indexed
    types = [(graph.entities[node], TYPE, graph.types[kind]) for kind, node in graph.typed.tolist()]
    values = [
        (graph.entities[node], graph.values.properties[i], graph.node(len(graph.entities) + value))
        for i, node, value in graph.values.rows.tolist()
    ]

    def iri(name):
        return name if isinstance(name, ValueName) or ":" in name else f"http://example.org/{name}"

    return [tuple(map(iri, fact)) for fact in (*graph.triples(), *types, *values)]


def graph_of(triples, folder):
    def term(name):
        if isinstance(name, ValueName):
            return ox.Literal(name.value.datum)
        return ox.NamedNode(RDF_TYPE if name == TYPE else name)

    ox.serialize((ox.Triple(*map(term, fact)) for fact in triples), path := folder / "damaged.nt")
    return read(path)


def place_of(findings, kind, error):
    """Of the first finding that shows the wrong fact, or says that the node lacks something."""

    def shows(finding):
        if kind == "missing link":
            return finding.kind != "duplicate" and any(error in reason.nodes for reason in finding.reasons)
        if kind == "wrong class":
            return any(fact[:2] == error[:2] for fact in finding.facts)
        return error in finding.facts

    return next((i for i, finding in enumerate(findings) if shows(finding)), None)


def measure(name, folder):
    triples, by_kind, totals = statements(name), Counter(), []
    for seed in SEEDS:
        planter = Planter(triples, seed, has_single_values=name == "air-routes")
        errors = [(kind, planter.plant(kind)) for kind in KINDS for _ in range(EACH)]
        graph = graph_of(planter.triples, folder)
        first = kg_lnn.learn(graph).check(graph)[:LOOKED_AT]
        found = [kind for kind, error in errors if place_of(first, kind, error) is not None]
        by_kind.update(found)
        totals.append(len(found))
    run("learn", *files(name), "-o", model := folder / "model.json")
    seconds = [
        min(run(command, model, *files(name)).seconds for _ in range(3)) for command in ("check", "infer")
    ]
    shares = (f"{by_kind[kind]} of {EACH * len(SEEDS)}" for kind in KINDS)
    return [name, ", ".join(map(str, totals)), *shares, *(f"{one:.1f} s" for one in seconds)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        warm_up(Path(home))
        print_table(
            ["graph", f"of {EACH * len(KINDS)}, in the first {LOOKED_AT}", *KINDS, "check", "infer"],
            (measure(name, Path(home)) for name in sys.argv[1:] or GRAPHS),
        )
