import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from support.guides import ROOT, output_of

pytestmark = pytest.mark.slow

FOLDERS = ("kg_lnn", "connectors", "cli")


@pytest.mark.parametrize(
    ("arguments", "barred"),
    [
        ("--help", "numpy"),
        ("rules rules.json", "numpy"),
        ("export rules.json --format datalog", "numpy"),
        ("infer rules.json family.tsv", "torch"),
        ("learn family.tsv -o again.json --effort quick", "torch"),
        ("learn family.tsv -o again.json --effort quick", "duckdb"),
    ],
)
def test_commands_import_only_what_they_need(family_files, arguments, barred):
    program = (
        f"import sys, kg_lnn.cli._main as m; m.commands({arguments.split()}, standalone_mode=False);"
        " print(*sys.modules)"
    )
    modules = output_of(sys.executable, "-c", program).splitlines()[-1].split()
    assert "click" in modules
    assert barred not in modules


def test_the_shell_completes_commands_and_options():
    script = (
        'eval "$(_KG_LNN_COMPLETE=bash_source kg-lnn)"; COMP_WORDS=({}); COMP_CWORD={};'
        ' _kg_lnn_completion kg-lnn; echo "${{COMPREPLY[@]}}"'
    )
    assert output_of("bash", "-c", script.format("kg-lnn inf", 1)).split() == ["infer"]
    assert output_of("bash", "-c", script.format("kg-lnn learn --eff", 2)).split() == ["--effort"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree's package."""
    copy = tmp_path_factory.mktemp("repository")
    for name in FOLDERS:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    output_of(
        "sh",
        "-c",
        "git init -q && git add . && git -c user.name=t -c user.email=t@example.org commit -qm t",
        cwd=copy,
    )
    return copy


def test_a_wheel_from_a_git_url_runs_the_main_job_from_a_folder_that_it_cannot_write(
    repository, family_files
):
    output_of(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", "dist", f"git+{repository.as_uri()}")
    (wheel,) = Path("dist").glob("*.whl")
    tops = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"kg_lnn"}

    # The dependencies are borrowed to spare a download of several gigabytes, and the extras are made unimportable.
    output_of(sys.executable, "-m", "venv", "--without-pip", "clean")
    (site,) = Path("clean").glob("lib/*/site-packages")
    output_of(sys.executable, "-m", "pip", "--python", "clean/bin/python", "install", "--no-deps", wheel)
    (site / "borrowed.pth").write_text(f"{sysconfig.get_path('purelib')}\n")
    for extra in ("cdd", "ray", "rdflib", "pandas", "matplotlib"):
        (site / f"{extra}.py").write_text(f"raise ModuleNotFoundError(name={extra!r})")
    # Permissions do not stop root, but a file in the place of each cache folder stops everyone.
    for folder in {
        path.parent for path in (site / "kg_lnn").rglob("*.py") if path.parent.name != "__pycache__"
    }:
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        (folder / "__pycache__").touch()

    def run(*arguments):
        environment = {"PATH": os.environ["PATH"], "HOME": str(family_files / "home")}
        return subprocess.run(
            ["clean/bin/kg-lnn", *arguments], capture_output=True, text=True, env=environment, check=True
        ).stdout

    run("learn", "family.tsv", "--target", "uncle", "-o", "uncle.json")
    assert "\tuncle\t" in run("infer", "uncle.json", "family.tsv")
    run("report", "uncle.json", "family.tsv", "-o", "review.html")
    assert "Save decisions" in Path("review.html").read_text("utf-8")
    assert list((family_files / "home").rglob("*.nbi"))
