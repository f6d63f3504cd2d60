"""SPARQL engines behind one interface, and models and graphs with IRIs for names."""

import json
import re
from dataclasses import replace

import pyoxigraph as ox
import rdflib
import requests
from support.strategies import changed
from support.values import literal

from kg_lnn import Model
from kg_lnn._export.sparql.text import RDF_TYPE, STAND_IN_BASE
from kg_lnn._graph.origin import Origin
from kg_lnn._graph.values import ValueName
from kg_lnn._rules.tree import Atom, Compare, Is
from kg_lnn.connectors._streams import opened

EX = "http://example.org/"


def nquads(facts, types=(), graph=None) -> str:
    where = f" <{EX}{graph}>" if graph else ""
    lines = [f"<{EX}{h}> <{EX}{r}> <{EX}{t}>" for h, r, t in facts]
    lines += [f"<{EX}{node}> <{RDF_TYPE}> <{EX}{kind}>" for node, kind in sorted(types)]
    return "".join(f"{line}{where} .\n" for line in lines)


def literals(rows, graph=None) -> str:
    where = f" <{EX}{graph}>" if graph else ""
    return "".join(
        f"<{EX}{node}> <{EX}{name}> {literal(thing, i)}{where} .\n"
        for i, (node, name, thing) in enumerate(rows)
    )


def turtle_as_nquads(path) -> str:
    with opened(path) as file:
        quads = ox.parse(file, ox.RdfFormat.TURTLE, base_iri=STAND_IN_BASE)
        return ox.serialize(quads, format=ox.RdfFormat.N_QUADS).decode()


def with_iris(model: Model, **origin) -> Model:
    def renamed(part):
        if isinstance(part, Atom):
            return replace(part, predicate=EX + part.predicate) if part.predicate != "helper" else part
        if isinstance(part, Compare):
            return replace(part, properties=tuple(EX + name for name in part.properties))
        if isinstance(part, Is):
            return part if isinstance(part.node, ValueName) else replace(part, node=EX + part.node)
        return None

    relations = {EX + name: changed(rules, renamed) for name, rules in model._learned.relations.items()}
    return Model(replace(model._learned, relations=relations, origin=Origin(kind="rdf", **origin)))


def _values(results: dict) -> list[dict[str, str]]:
    return [{name: term["value"] for name, term in row.items()} for row in results["results"]["bindings"]]


def _triples(ntriples: bytes) -> set[tuple[str, ...]]:
    return {tuple(term.value for term in quad.triple) for quad in ox.parse(ntriples, ox.RdfFormat.N_TRIPLES)}


class Endpoint:
    _auth = None

    def __init__(self, url: str) -> None:
        self.url = url

    def emptied(self) -> "Endpoint":
        self.update("DROP ALL")
        return self

    def add(self, text: str) -> None:
        self._post(text.encode(), {"Content-Type": "application/n-quads"})

    def update(self, text: str) -> None:
        self._post(text.encode(), {"Content-Type": "application/sparql-update"})

    def select(self, query: str) -> list[dict[str, str]]:
        return _values(self._post({"query": query}, {"Accept": "application/sparql-results+json"}).json())

    def construct(self, query: str) -> set[tuple[str, ...]]:
        return _triples(self._post({"query": query}, {"Accept": "application/n-triples"}).content)

    def contents(self) -> list[str]:
        answer = requests.get(self.url, headers={"Accept": "application/n-quads"}, timeout=60)
        answer.raise_for_status()
        return sorted(answer.text.splitlines())

    def _post(self, body, headers) -> requests.Response:
        answer = requests.post(self.url, body, headers=headers, auth=self._auth, timeout=600)
        assert answer.ok, answer.text
        return answer


class Oxigraph:
    def __init__(self, *, union: bool = False) -> None:
        self._union = union

    def emptied(self) -> "Oxigraph":
        self._store = ox.Store()
        return self

    def add(self, text: str) -> None:
        self._store.load(text, ox.RdfFormat.N_QUADS)

    def update(self, text: str) -> None:
        self._store.update(text)

    def select(self, query: str) -> list[dict[str, str]]:
        return _values(json.loads(self._query(query).serialize(format=ox.QueryResultsFormat.JSON)))

    def construct(self, query: str) -> set[tuple[str, ...]]:
        return _triples(self._query(query).serialize(format=ox.RdfFormat.N_TRIPLES))

    def _query(self, query: str):
        return self._store.query(query, use_default_graph_as_union=self._union)


class LikeQlever(Oxigraph):
    """Imitates three of QLever's ways, as its source has them.

    The default graph is the union of all, there is no sameTerm, and each EXISTS is a query of its own that is joined
    on the variables which it binds.
    """

    def __init__(self) -> None:
        super().__init__(union=True)

    def _query(self, query: str):
        assert "sameTerm" not in query
        closings = []

        def apart(token: re.Match) -> str:
            if token[0] == "}":
                return closings.pop()
            if token[0] in ("{", "EXISTS {"):
                closings.append("}" if token[0] == "{" else "} }")
            return "EXISTS { SELECT * {" if token[0] == "EXISTS {" else token[0]

        return super()._query(re.sub(r'"(?:\\.|[^"\\])*"|<\S*>|#.*|EXISTS \{|[{}]', apart, query))

    def results(self, query: str) -> bytes:
        return self._query(query).serialize(format=ox.QueryResultsFormat.JSON)


class Rdflib:
    def emptied(self) -> "Rdflib":
        self._dataset = rdflib.Dataset()
        return self

    def add(self, text: str) -> None:
        self._dataset.parse(data=text, format="nquads")

    def update(self, text: str) -> None:
        self._dataset.update(text)

    def select(self, query: str) -> list[dict[str, str]]:
        return _values(json.loads(self._dataset.query(query).serialize(format="json")))

    def construct(self, query: str) -> set[tuple[str, ...]]:
        return {tuple(map(str, triple)) for triple in self._dataset.query(query)}
