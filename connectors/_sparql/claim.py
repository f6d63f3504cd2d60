"""A run's claim on a job, as a named graph of its own."""

from datetime import datetime

from kg_lnn._base.errors import KgLnnError
from kg_lnn._export.sparql import text as sparql
from kg_lnn._graph.marks import INFERRED_GRAPH, VOCABULARY, job_graph
from kg_lnn.connectors._lease import LostLeaseError
from .client import Client

_HOLDER, _RENEWED = (f"<{VOCABULARY}{name}>" for name in ("holder", "renewed"))


class SparqlClaim:
    """SPARQL has no arithmetic on times, so each renewal is a text: its number, a space, and the server's time.

    `held` is a pattern that has a solution as long as the claim stands. An update that joins it is void after that.
    """

    def __init__(self, client: Client, owner: str, run: str) -> None:
        self._client, self._start, self._renewals = client, job_graph(owner, "lease:"), 0
        self._name, self._graph = self._start + run, sparql.iri(self._start + run)
        self.held = f"GRAPH {self._graph} {{ {self._graph} {_HOLDER} ?holder }}"

    def rivals(self, seconds: float) -> list[str]:
        claims = self._rivals()
        for name, rows in claims.items():
            if all(self._age(row) > seconds for row in rows):
                graph, seen = sparql.iri(name), (sparql.string(row["renewed"]) for row in rows)
                self._client.update(
                    f"""DELETE {{ GRAPH {graph} {{ ?s ?p ?o }} }} WHERE {{ GRAPH {graph} {{ ?s ?p ?o }}
                      FILTER NOT EXISTS {{
                        GRAPH {graph} {{ {graph} {_RENEWED} ?renewed }} FILTER(STR(?renewed) NOT IN ({", ".join(seen)}))
                      }} }}"""
                )
                if name not in (claims := self._rivals()):
                    self._client.drop([name])
        return [rows[0]["holder"] for rows in claims.values()]

    def stake(self, holder: str) -> None:
        graph = self._graph
        self._client.update(
            f"""INSERT {{ GRAPH {graph} {{
              {graph} a <{INFERRED_GRAPH}> ; {_HOLDER} {sparql.string(holder)} ; {_RENEWED} ?now
            }} }} WHERE {{ BIND(CONCAT("0 ", STR(NOW())) AS ?now) }}"""
        )

    def renew(self) -> None:
        """The new time is there before the old one goes, also where an update is no transaction."""
        self._renewals += 1
        graph, number = self._graph, f'"{self._renewals} "'
        old = f"GRAPH {graph} {{ {graph} {_RENEWED} ?old }}"
        self._client.update(
            f"""INSERT {{ GRAPH {graph} {{ {graph} {_RENEWED} ?now }} }}
            WHERE {{ {self.held} BIND(CONCAT({number}, STR(NOW())) AS ?now) }} ;
            DELETE {{ {old} }} WHERE {{ {old} FILTER(!STRSTARTS(?old, {number})) }}"""
        )

    def withdraw(self) -> None:
        self._client.drop([self._name])

    def confirm(self) -> None:
        if not self._client.select(f"SELECT ?holder WHERE {{ {self.held} }}"):
            raise LostLeaseError

    def _rivals(self) -> dict[str, list[dict[str, str]]]:
        claims: dict[str, list[dict[str, str]]] = {}
        for row in self._client.select(
            f"""SELECT ?graph ?holder ?renewed (STR(NOW()) AS ?now) WHERE {{
              GRAPH ?graph {{ ?graph {_HOLDER} ?holder ; {_RENEWED} ?renewed }}
              FILTER(STRSTARTS(STR(?graph), {sparql.string(self._start)}) && ?graph != {self._graph})
            }}"""
        ):
            claims.setdefault(row["graph"]["value"], []).append({name: row[name]["value"] for name in row})
        return claims

    def _age(self, row: dict[str, str]) -> float:
        try:
            now, then = map(datetime.fromisoformat, (row["now"], row["renewed"].partition(" ")[2]))
            return (now - then).total_seconds()
        except (KeyError, TypeError, ValueError) as error:
            raise KgLnnError(
                f"{self._client.name}: cannot tell the age of <{row['graph']}>; drop that graph if its run has ended"
            ) from error
