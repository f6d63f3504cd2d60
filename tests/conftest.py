import os
from pathlib import Path

import family
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import kg_lnn
from kg_lnn.cli._main import commands
from kg_lnn.connectors import read

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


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
