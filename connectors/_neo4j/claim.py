"""A run's claim on a job, as a node of its own. That needs no constraint, and so no right to change the schema."""

from typing import Any

from neo4j import WRITE_ACCESS, ManagedTransaction
from neo4j.exceptions import Neo4jError

from kg_lnn._graph.marks import HOLDER, JOB_LABEL, LEASE, RENEWED, RUN
from kg_lnn.connectors._lease import LostLeaseError
from .connection import Connection, is_forbidden, locking

_OWN = f"(claim:{JOB_LABEL} {{{LEASE}: $owner, {RUN}: $run}})"
_RIVALS = f"MATCH (claim:{JOB_LABEL} {{{LEASE}: $owner}}) WHERE claim.{RUN} <> $run"
_LAPSED = f"{_RIVALS} AND claim.{RENEWED} < timestamp() - 1000 * $seconds"
_RENEW = f"MATCH {_OWN} SET claim.{RENEWED} = timestamp()"


class Neo4jClaim:
    def __init__(self, connection: Connection, owner: str, run: str) -> None:
        self._connection, self._names = connection, {"owner": owner, "run": run}

    def rivals(self, seconds: float) -> list[str]:
        """In a write transaction, since a cluster's other members may be behind its leader."""
        holders: list[str] = self._write(
            f"{_LAPSED} {locking('claim')}",
            f"{_LAPSED} DETACH DELETE claim",
            f"{_RIVALS} RETURN collect(claim.{HOLDER})",
            seconds=seconds,
        )
        return holders

    def stake(self, holder: str) -> None:
        self._write(
            f"MERGE {_OWN} SET claim.{HOLDER} = $holder, claim.{RENEWED} = timestamp() RETURN 1",
            holder=holder,
        )

    def renew(self) -> None:
        self._try_once(_RENEW)

    def withdraw(self) -> None:
        self._try_once(f"MATCH {_OWN} DETACH DELETE claim")

    def confirm(self, transaction: ManagedTransaction) -> None:
        """The last step of a write. It locks the claim, so that no rival can remove that before the commit."""
        transaction.run(_RENEW, self._names).consume()
        if not transaction.run(f"MATCH {_OWN} RETURN 1", self._names).value():
            raise LostLeaseError

    def _write(self, *queries: str, **parameters: object) -> Any:
        try:
            return self._connection.write(queries, self._names | parameters)
        except Neo4jError as error:
            if is_forbidden(error):
                raise self._connection.refusal(error) from error
            raise

    def _try_once(self, query: str) -> None:
        with self._connection.session(WRITE_ACCESS) as session:
            session.run(query, self._names).consume()
