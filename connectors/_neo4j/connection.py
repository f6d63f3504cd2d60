"""Opens a session, and turns the driver's errors into one line each."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import unquote

from neo4j import Driver, GraphDatabase, NotificationMinimumSeverity, Session
from neo4j.exceptions import AuthError, DriverError, Neo4jError

from ..._errors import KgLnnError
from .._stores import public_address

_SECONDS_TO_CONNECT = 15
_SECONDS_TO_RETRY = 10  # a deadlock or a change of leader passes sooner
_OLDEST_SERVER = (5, 23)  # the first with CALL (variables) { }


@contextmanager
def connected(source: object, database: str | None) -> Iterator[tuple[Session, str]]:
    """Yields a session and the server's name. A caller's own driver stays open."""
    name = public_address(source) if isinstance(source, str) else "Neo4j"
    database = database or os.environ.get("NEO4J_DATABASE") or None
    reached = False
    try:
        with ExitStack() as stack:
            driver = stack.enter_context(_driver(source, name)) if isinstance(source, str) else source
            if not isinstance(driver, Driver):
                raise KgLnnError(f"expected a synchronous neo4j Driver, not {type(source).__name__}")
            session = stack.enter_context(
                driver.session(database=database, notifications_min_severity=NotificationMinimumSeverity.OFF)
            )
            _check_server(session, name)
            reached = True
            yield session, name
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
    """Outside a managed transaction, which would retry an absent server for half a minute."""
    try:
        release = session.run("CALL dbms.components() YIELD versions RETURN versions[0]").value()[0]
    except ValueError as error:  # Drivers before 6.0 say so of a host name that does not resolve.
        raise KgLnnError(f"cannot reach {name}: {_first_line(error)}") from error
    numbers = tuple(int(part) for part in release.partition("-")[0].split(".")[:2] if part.isdigit())
    if numbers < _OLDEST_SERVER:
        raise KgLnnError(f"{name} runs Neo4j {release}, and kg-lnn needs 5.23 or later")


def _first_line(message: object) -> str:
    return str(message).strip().partition("\n")[0].rstrip(":")
