"""Opens a session, and turns the driver's errors into one line each."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from urllib.parse import unquote

from neo4j import (
    READ_ACCESS,
    WRITE_ACCESS,
    Driver,
    GraphDatabase,
    ManagedTransaction,
    NotificationMinimumSeverity,
    Session,
)
from neo4j.exceptions import AuthError, DriverError, Neo4jError

from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.marks import OWN_PROPERTIES
from kg_lnn.connectors._stores import public_address

_SECONDS_TO_CONNECT = 15
_SECONDS_TO_RETRY = 60  # a cluster takes over 20 to notice that its leader is dead
_OLDEST_SERVER = (5, 23)  # the first with CALL (variables) { }


class Connection:
    """Reads need no leader, and all work is tried again while a cluster elects one. `name` is free of credentials."""

    def __init__(self, driver: Driver, database: str | None, name: str) -> None:
        self.name, self._driver, self._database = name, driver, database
        self._bookmarks = GraphDatabase.bookmark_manager()

    def session(self, access: str = READ_ACCESS) -> Session:
        return self._driver.session(
            database=self._database,
            default_access_mode=access,
            bookmark_manager=self._bookmarks,
            notifications_min_severity=NotificationMinimumSeverity.OFF,
        )

    def rows(self, query: str, **parameters: Any) -> list[list[Any]]:
        with self.session() as session:
            return session.execute_read(lambda transaction: transaction.run(query, parameters).values())

    def column(self, query: str) -> list[Any]:
        return [value for (value,) in self.rows(query)]

    def write(
        self,
        queries: Sequence[str],
        parameters: dict[str, Any],
        finish: Callable[[ManagedTransaction], None] = lambda _: None,
    ) -> Any:
        """Runs them in one transaction, which an error of `finish` rolls back. Returns the last one's only value."""

        def work(transaction: ManagedTransaction) -> Any:
            results = [transaction.run(query, parameters).value() for query in queries]
            finish(transaction)
            return results[-1][0]

        with self.session(WRITE_ACCESS) as session:
            return session.execute_write(work)

    def rehearse(self, query: str) -> None:
        """Runs a write and rolls it back."""

        def work(transaction: ManagedTransaction) -> None:
            transaction.run(query).consume()
            raise _RehearsedError

        with self.session(WRITE_ACCESS) as session, suppress(_RehearsedError):
            session.execute_write(work)

    def refusal(self, error: Neo4jError) -> KgLnnError:
        cause = " ".join(str(error.message).split())
        return KgLnnError(f"{self.name} would refuse the write, so nothing was learned or changed: {cause}")


class _RehearsedError(Exception):
    """Rolls a transaction back."""


def locking(variable: str) -> str:
    """Clauses that wait for a node's or relationship's lock, and change nothing.

    Only what a later query of the same transaction reads is sure to stay so. This one may have read before the wait.
    """
    return f"SET {variable}.{OWN_PROPERTIES}lock = true REMOVE {variable}.{OWN_PROPERTIES}lock"


def is_forbidden(error: Neo4jError) -> bool:
    """Whether the user lacks a privilege, or the database is read-only."""
    return not error.is_retryable() and any(word in (error.code or "") for word in ("Forbidden", "ReadOnly"))


@contextmanager
def connected(source: object, database: str | None) -> Iterator[Connection]:
    """A caller's own driver stays open."""
    name = public_address(source) if isinstance(source, str) else "Neo4j"
    database = database or os.environ.get("NEO4J_DATABASE") or None
    reached = False
    try:
        with ExitStack() as stack:
            driver = stack.enter_context(_driver(source, name)) if isinstance(source, str) else source
            if not isinstance(driver, Driver):
                raise KgLnnError(f"expected a synchronous neo4j Driver, not {type(source).__name__}")
            connection = Connection(driver, database, name)
            with connection.session() as session:
                _check_server(session, name)
            reached = True
            yield connection
    except AuthError as error:
        raise KgLnnError(
            f"{name} refused the user name or password; check NEO4J_USERNAME and NEO4J_PASSWORD"
        ) from error
    except Neo4jError as error:
        if (error.code or "").endswith("DatabaseNotFound"):
            raise KgLnnError(f"{name} has no database named {database!r}") from error
        raise KgLnnError(f"{name}: {_first_line(error.message or error)} ({error.code})") from error
    except DriverError as error:
        if reached:
            raise KgLnnError(f"lost the connection to {name}; it is safe to run the command again") from error
        raise KgLnnError(f"cannot reach {name}: {_first_line(error)}") from error


def _driver(uri: str, name: str) -> Driver:
    credentials, _, address = uri.partition("://")[2].rpartition("@")
    user, _, password = map(unquote, credentials.partition(":"))
    user = user or os.environ.get("NEO4J_USERNAME") or "neo4j"
    password = password or os.environ.get("NEO4J_PASSWORD", "")
    try:
        return GraphDatabase.driver(
            f"{uri.partition('://')[0]}://{address}",
            auth=(user, password) if password else None,
            connection_timeout=_SECONDS_TO_CONNECT,
            connection_acquisition_timeout=2 * _SECONDS_TO_CONNECT,
            max_transaction_retry_time=_SECONDS_TO_RETRY,
            telemetry_disabled=True,
        )
    except ValueError as error:
        raise KgLnnError(f"{name} is not a valid address") from error


def _check_server(session: Session, name: str) -> None:
    """Outside a managed transaction, which would retry an absent server for a minute."""
    try:
        release = session.run("CALL dbms.components() YIELD versions RETURN versions[0]").value()[0]
    except ValueError as error:  # Drivers before 6.0 say so of a host name that does not resolve.
        raise KgLnnError(f"cannot reach {name}: {_first_line(error)}") from error
    numbers = tuple(int(part) for part in release.partition("-")[0].split(".")[:2] if part.isdigit())
    if numbers < _OLDEST_SERVER:
        raise KgLnnError(f"{name} runs Neo4j {release}, and kg-lnn needs 5.23 or later")


def _first_line(message: object) -> str:
    return str(message).strip().partition("\n")[0].rstrip(":")
