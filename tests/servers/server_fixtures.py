import java
import neo4j_graphs
import pytest
from fuseki_server import FusekiServer
from neo4j_server import Neo4jServer
from rdf4j_server import Rdf4jEndpoint, Rdf4jServer
from sparql_tools import Endpoint
from store_tools import Neo4j, Sparql, copying_model, pairs
from virtuoso_server import PROGRAM, VirtuosoEndpoint, VirtuosoServer

from kg_lnn.connectors import enrich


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


@pytest.fixture(scope="session")
def rdf4j_server(tmp_path_factory):
    _require_java()
    with Rdf4jServer(tmp_path_factory.mktemp("rdf4j")) as server:
        yield server


@pytest.fixture
def rdf4j(rdf4j_server):
    """An empty store, whose default graph is the union of all."""
    return Rdf4jEndpoint(f"{rdf4j_server.url}/plain").emptied()


@pytest.fixture
def reasoner(rdf4j_server):
    """An empty store that reasons by RDFS, and whose default graph is the union of all."""
    return Rdf4jEndpoint(f"{rdf4j_server.url}/reasoning").emptied()


@pytest.fixture(params=["neo4j", "sparql", "sparql with a union", "virtuoso", "rdf4j", "reasoner"])
def store(request):
    fixture = request.getfixturevalue
    if request.param == "neo4j":
        return Neo4j(fixture("driver"), fixture("neo4j_server").uri)
    if request.param == "sparql":
        return Sparql(fixture("endpoint"))
    return Sparql(fixture("union_endpoint" if "union" in request.param else request.param), "data")


@pytest.fixture
def job(store):
    """Runs `enrich` on a store in which three facts follow."""
    store.add([*pairs(3), ("x", "p", "y")])

    def run(model=None, write=True, **options):
        options.setdefault("min_confidence", 0.5)
        return enrich(store.address, store.model(model or copying_model()), write=write, **options)

    return run
