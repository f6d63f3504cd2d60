"""Each kind of store behind one interface, and a small job whose facts are easy to foresee."""

from dataclasses import replace
from functools import partial

import neo4j_graphs
from neo4j_graphs import run
from sparql_tools import EX, nquads, with_iris
from support.strategies import model_of

import kg_lnn
from kg_lnn._rules.tree import Edges, Grade, chain_of
from kg_lnn.connectors import enrich

# A hand-made rule explains none of a store's facts, so its own facts are improbable.
enrich_confident = partial(enrich, min_confidence=0.6)


def copying_model(source="q", target="p", weight=3.0):
    """Infers target(X,Y) from source(X,Y), a little more confidently the more edges X has."""
    signed = {Grade(chain_of([(source, False)]), None): weight, Grade(Edges("X"), 3): 1.0}
    return model_of(signed, relation=target, intercept=0.0)


def pairs(count, relation="q"):
    return [(f"a{i}", relation, f"b{i}") for i in range(count)]


def joint(*models):
    relations = {name: rules for model in models for name, rules in model._learned.relations.items()}
    return kg_lnn.Model(replace(models[0]._learned, relations=relations))


def changes(summary):
    return summary["added"], summary["updated"], summary["retracted"]


def review_of(folder, *rows):
    (folder / "review.csv").write_text("\n".join(["decision,head,relation,tail,rule", *rows]))
    return folder / "review.csv"


class Neo4j:
    def __init__(self, driver, uri):
        self.driver, self.address = driver, uri
        run(driver, "CREATE CONSTRAINT IF NOT EXISTS FOR (n:Entity) REQUIRE n.name IS UNIQUE")

    def model(self, model):
        return model

    def add(self, facts):
        query = """UNWIND $rows AS row MERGE (h:Entity {name: row[0]}) MERGE (t:Entity {name: row[2]})
            CREATE (h)-[:$(row[1]) {note: 'mine'}]->(t)"""
        run(self.driver, query, rows=[list(fact) for fact in facts])

    def delete(self, facts):
        query = """UNWIND $rows AS row MATCH (:Entity {name: row[0]})-[r {note: 'mine'}]->(:Entity {name: row[2]})
            WHERE type(r) = row[1] DELETE r"""
        run(self.driver, query, rows=[list(fact) for fact in facts])

    def inferred(self, owner="default"):
        query = "MATCH (h)-[r {kg_lnn_owner: $owner}]->(t) RETURN h.name, substring(type(r), 9), t.name"
        return sorted(map(tuple, run(self.driver, query, owner=owner)))

    def contents(self):
        return neo4j_graphs.contents(self.driver)


class Sparql:
    def __init__(self, endpoint, graph=None):
        self.endpoint, self.address, self._graph = endpoint, endpoint.url, graph

    def model(self, model):
        return with_iris(model)

    def add(self, facts):
        self.endpoint.add(nquads(facts, graph=self._graph))

    def delete(self, facts):
        place = f"GRAPH <{EX}{self._graph}> {{ {nquads(facts)} }}" if self._graph else nquads(facts)
        self.endpoint.update(f"DELETE DATA {{ {place} }}")

    def inferred(self, owner="default"):
        rows = self.endpoint.select(f"SELECT * {{ GRAPH <urn:kg-lnn:job:{owner}:facts> {{ ?s ?p ?o }} }}")
        return sorted(tuple(row[part].removeprefix(EX) for part in "spo") for row in rows)

    def contents(self):
        return self.endpoint.contents()
