import java
import neo4j_graphs
import pytest
from fuseki_server import FusekiServer
from neo4j_server import Neo4jServer
from sparql_tools import Endpoint
from virtuoso_server import PROGRAM, VirtuosoEndpoint, VirtuosoServer


def _require_java():
    if missing := java.missing_tools():
        pytest.skip(f"the test servers need {' and '.join(missing)}")


@pytest.fixture(autouse=True)
def _without_the_users_own_servers(monkeypatch):
    for name in ("URI", "USERNAME", "PASSWORD", "DATABASE"):
        monkeypatch.delenv(f"NEO4J_{name}", raising=False)
    for name in ("USERNAME", "PASSWORD", "TOKEN"):
        monkeypatch.delenv(f"SPARQL_{name}", raising=False)


@pytest.fixture(scope="session")
def neo4j_server(tmp_path_factory):
    _require_java()
    with Neo4jServer(tmp_path_factory.mktemp("neo4j")) as server:
        yield server


@pytest.fixture
def driver(neo4j_server, monkeypatch):
    """Of an empty database, which the NEO4J_* variables name too."""
    for name, value in neo4j_server.environment.items():
        monkeypatch.setenv(name, value)
    with neo4j_server.driver() as driver:
        neo4j_graphs.clear(driver)
        yield driver


@pytest.fixture(scope="session")
def fuseki(tmp_path_factory):
    _require_java()
    with FusekiServer(tmp_path_factory.mktemp("fuseki")) as server:
        yield server


@pytest.fixture
def endpoint(fuseki):
    """An empty store, whose default graph is apart from the named ones."""
    return Endpoint(f"{fuseki.url}/ds").emptied()


@pytest.fixture
def union_endpoint(fuseki):
    """An empty store, whose default graph is the union of the named ones."""
    return Endpoint(f"{fuseki.url}/union").emptied()


@pytest.fixture(scope="session")
def virtuoso_server(tmp_path_factory):
    if not PROGRAM:
        pytest.skip("needs virtuoso-t on PATH")
    with VirtuosoServer(tmp_path_factory.mktemp("virtuoso")) as server:
        yield server


@pytest.fixture
def virtuoso(virtuoso_server, monkeypatch):
    """A store that holds only the server's own graphs. The SPARQL_* variables have its login."""
    monkeypatch.setenv("SPARQL_USERNAME", virtuoso_server.user)
    monkeypatch.setenv("SPARQL_PASSWORD", virtuoso_server.password)
    return VirtuosoEndpoint(virtuoso_server).emptied()
