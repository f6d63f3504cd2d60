"""Stores that a person also works in: they state values, and edit what a job wrote."""

from neo4j_graphs import run
from sparql_tools import EX, literals
from store_tools import Neo4j, Sparql, joint
from support.theories import theory_model

BY_Q, BY_R, BY_VALUE = "p(X,Y) <- q(X,Y)", "p(X,Y) <- r(X,Y)", "u(X) = Y <- q(X,A), v(A) = Y"
MODEL = joint(theory_model([BY_Q, BY_R]), theory_model([BY_VALUE]))
BY_HAND = "by hand"
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"


class LivedInNeo4j(Neo4j):
    def state(self, node, name, value):
        run(
            self.driver,
            "MERGE (n:Entity {name: $node}) SET n[$name] = $value",
            node=node,
            name=name,
            value=value,
        )

    def facts(self, owner="default"):
        """Links and values."""
        query = "MATCH (n {kg_lnn_owner_inferred_u: $owner}) RETURN n.name, 'u', n.inferred_u"
        return sorted([*self.inferred(owner), *map(tuple, run(self.driver, query, owner=owner))])

    def edit(self, fact, owner="default"):
        """Corrects a value, or adds a note to a link."""
        if fact[1] == "u":
            return self.state(fact[0], "inferred_u", BY_HAND)
        query = "MATCH ({name: $fact[0]})-[r {kg_lnn_owner: $owner}]->({name: $fact[2]}) SET r.note = $note"
        return run(self.driver, query, fact=list(fact), owner=owner, note=BY_HAND)

    def parts(self):
        """What the person made, and all else."""
        own, others = set(), set()
        for labels, node in run(self.driver, "MATCH (n) RETURN labels(n), properties(n)"):
            for key, value in node.items():
                is_own = value == BY_HAND or not key.startswith(("kg_lnn_", "inferred_"))
                (own if is_own else others).add((*labels, node.get("name"), key, str(value)))
        for *link, edge in run(
            self.driver, "MATCH (h)-[r]->(t) RETURN h.name, type(r), t.name, properties(r)"
        ):
            for key, value in (edge or {"": ""}).items():
                (own if key == "note" else others).add((*link, key, value))
        return own, others


class LivedInSparql(Sparql):
    def __init__(self, endpoint, graph=None):
        super().__init__(endpoint, graph)
        self._noted = set()

    def state(self, node, name, value):
        old = f"<{EX}{node}> <{EX}{name}> ?old"
        self.endpoint.update(
            f"DELETE WHERE {{ {f'GRAPH <{EX}{self._graph}> {{ {old} }}' if self._graph else old} }}"
        )
        self.endpoint.add(literals([(node, name, value)], self._graph))

    def facts(self, owner="default"):
        return self.inferred(owner)

    def edit(self, fact, owner="default"):
        head, name, tail = (f"<{EX}{part}>" for part in fact)
        facts, marks = (f"GRAPH <urn:kg-lnn:job:{owner}:{part}>" for part in ("facts", "marks"))
        if fact[1] == "u":
            old = f"{facts} {{ {head} {name} ?old }}"
            self.endpoint.update(
                f'DELETE WHERE {{ {old} }} ; INSERT DATA {{ {facts} {{ {head} {name} "{BY_HAND}" }} }}'
            )
            return
        about = f"{marks} {{ ?it <{_RDF}subject> {head} ; <{_RDF}predicate> {name} ; <{_RDF}object> {tail} }}"
        self.endpoint.update(f'INSERT {{ {marks} {{ ?it <{EX}note> "{BY_HAND}" }} }} WHERE {{ {about} }}')
        (statement,) = self.endpoint.select(f"SELECT DISTINCT ?it {{ {about} }}")
        self._noted |= {
            f"{statement['it']} {_RDF}",
            f"{EX}{fact[0]} {EX}p {EX}{fact[2]} urn:kg-lnn:job:{owner}:",
        }

    def parts(self):
        """A noted fact is the person's, and so is the statement that tells what the note is about."""
        lines = {line.replace("<", "").replace(">", "") for line in self.contents()}
        own = {
            one
            for one in lines
            if BY_HAND in one
            or "urn:kg-lnn:" not in one
            or (one.startswith(tuple(self._noted)) and ":draft:" not in one)
        }
        return own, lines - own


def lived_in(store):
    if isinstance(store, Sparql):
        return LivedInSparql(store.endpoint, store._graph)
    return LivedInNeo4j(store.driver, store.address)
