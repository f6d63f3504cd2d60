"""Adds the credits that Neo4j's movies graph seems to lack, shows them, and takes them out again.

    python examples/neo4j_movies.py

Load the movies graph first (docs/neo4j.md), and set NEO4J_URI, NEO4J_USERNAME and NEO4J_PASSWORD.
"""

import os

from neo4j import GraphDatabase

import kg_lnn
from kg_lnn.connectors import enrich, read, undo

OWNER = "movies example"
BEST = """MATCH (person)-[r {kg_lnn_owner: $owner}]->(movie:Movie)
    RETURN person.name, type(r), movie.title, r.confidence, r.rule ORDER BY r.confidence DESC LIMIT 5"""


def main() -> None:
    auth = os.environ["NEO4J_USERNAME"], os.environ["NEO4J_PASSWORD"]
    with GraphDatabase.driver(os.environ["NEO4J_URI"], auth=auth) as driver:
        model = kg_lnn.learn(read(driver), targets=["DIRECTED", "PRODUCED", "WROTE"])
        for night in (1, 2):
            summary = enrich(driver, model, owner=OWNER, min_confidence=0.3, write=True)
            print(f"Night {night}: {summary['added']} added, {summary['unchanged']} unchanged")
        for name, credit, title, confidence, rule in driver.execute_query(BEST, owner=OWNER).records:
            print(f"{confidence:.2f}  {name} {credit} {title}\n      because {rule}")
        print(f"Removed {undo(driver, owner=OWNER, write=True)['retracted']} relationships")


if __name__ == "__main__":
    main()
