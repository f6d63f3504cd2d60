import os
from pathlib import Path

import family
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from support import ports
from support.effort import examples

import kg_lnn
from kg_lnn.cli._main import commands
from kg_lnn.connectors import read

pytest_plugins = ["server_fixtures", "browser_fixtures"]
# The tests of one server run in one process, so that it is started once.
SERVERS = {
    "neo4j_server": "neo4j",
    "fuseki": "fuseki",
    "engine": "fuseki",
    "virtuoso_server": "virtuoso",
    "rdf4j_server": "rdf4j",
    "address": "ray",
    "playwright": "browsers",
    "firefox": "browsers",
}

# The server behind each value of the parameters `store` and `server`.
ENDPOINTS = {
    "neo4j": "neo4j_server",
    "sparql": "fuseki",
    "sparql with a union": "fuseki",
    "endpoint": "fuseki",
    "union_endpoint": "fuseki",
    "virtuoso": "virtuoso_server",
    "rdf4j": "rdf4j_server",
    "reasoner": "rdf4j_server",
}

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=examples(60),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "data" in item.fixturenames and not hasattr(item.function, "hypothesis"):
            item.add_marker(pytest.mark.slow)
        given = item.callspec.params if hasattr(item, "callspec") else {}
        chosen = given.get("store") or given.get("server")
        needs = [*item.fixturenames, ENDPOINTS.get(chosen)]
        if server := next((SERVERS[name] for name in SERVERS if name in needs), None):
            item.add_marker(pytest.mark.server)
            item.add_marker(pytest.mark.xdist_group(server))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("KG_LNN_FORBID_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def data():
    if "KG_LNN_DATA" not in os.environ:
        pytest.skip("needs the public graphs: set KG_LNN_DATA to their folder")
    return Path(os.environ["KG_LNN_DATA"]).resolve()


@pytest.fixture(scope="session")
def family_graph():
    return read(family.known_and_missing()[0])


@pytest.fixture(scope="session")
def family_model(family_graph):
    return kg_lnn.learn(family_graph, device="cpu")


@pytest.fixture(scope="session")
def wide_model(family_graph):
    return kg_lnn.learn(family_graph, rule_set="wide", device="cpu")


@pytest.fixture
def family_files(tmp_path, monkeypatch, family_model):
    """The working folder holds family.tsv, missing.tsv and rules.json."""
    family.write_files(tmp_path)
    family_model.save(tmp_path / "rules.json")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli():
    """Runs a command and checks its exit status. A traceback fails the test."""

    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(commands, [str(a) for a in arguments], catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def ports_model():
    return kg_lnn.learn(ports.graph_with())
