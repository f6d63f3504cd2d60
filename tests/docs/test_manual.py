import dataclasses
import inspect
import re
import shlex
import sys
from pathlib import Path

import pytest
from support.guides import ROOT, follow, output_of

import kg_lnn
from kg_lnn import connectors, logic, nn, templates
from kg_lnn.cli._main import commands

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readme_runs(family_files):
    def only_sets_up(code):
        """CI runs these itself, and test_packaging.py installs."""
        return all(line.startswith(("make demo", "make test", "pip install .")) for line in code.splitlines())

    assert "brother(X,A), parent(A,Y)" in follow("../README.md", shell=only_sets_up, text=bool)


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("mining.md", "inferred_uncle(X,Y) :- brother(X,A), parent(A,Y)"),
        ("constraints.md", "false <- spouse(X,X)"),
        ("reviewing.md", "sister(Ada Costa, "),
        ("templates.md", "uncle(X,Y) <- brother(X,Z), "),
        ("auditing.md", "spouse(Ada Costa, Ada Costa)  <- doubt this most"),
        ("large.md", " 8 relations>"),
        ("pyg.md", "likes(X,Y) <- "),
    ],
)
@pytest.mark.slow
def test_a_guide_runs(family_files, page, printed):
    assert printed in follow(page)


@pytest.mark.slow
def test_the_guide_to_values_prints_the_rules_that_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output_of(sys.executable, ROOT / "examples/company.py")
    shown = []
    printed = follow("values.md", text=lambda rule: shown.append(rule) or True)
    assert [rule for rule in shown if rule in printed] == shown != []
    assert all(Path(name).stat().st_size for name in ("leads.ttl", "offices.ttl"))


@pytest.mark.slow
def test_the_guide_to_duplicates_prints_the_gains_that_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output_of(sys.executable, ROOT / "examples/messy.py", ".")
    printed = follow("duplicates.md", text=bool)
    shown = re.findall(
        r"`(works_at.*)` . (\S+) . (\S+) . (\S+) .", (ROOT / "docs/duplicates.md").read_text("utf-8")
    )
    assert len(shown) == 2
    for rule, mrr, precision, recall in shown:
        assert re.search(rf"{re.escape(rule)}.*?{mrr} .*?{precision} +{recall} +probability", printed, re.S)
    assert ["Berzifos" in Path(name).read_text("utf-8") for name in ("precise.tsv", "reviewed.tsv")] == [
        True,
        False,
    ]


@pytest.mark.slow
def test_the_template_examples_run(tmp_path):
    assert "(1,2,5)" in output_of(sys.executable, ROOT / "examples/toy_database.py")
    assert "go_north(X) <- " in output_of(
        sys.executable, ROOT / "examples/gridworld.py", tmp_path / "plot.png"
    )
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_rules_tell_true_pairs_from_random_ones_alone_and_beside_a_gnn(data):
    graph = next((data / "codex-s").glob("train.tsv*"))
    printed = output_of(sys.executable, ROOT / "examples/link_prediction.py", graph, "P106")
    figures = [float(figure) for figure in re.findall(r"rules.* AUC (\S+)", printed)]
    assert len(figures) == 3 and min(figures) > 0.85


@pytest.mark.parametrize("name", commands.commands)
def test_each_commands_help_has_examples_and_those_on_files_run(name, cli, family_files):
    examples = re.findall(rf"^ +kg-lnn ({name} .*)", cli(name, "--help").stdout, re.M)
    assert examples
    for example in examples:
        if "family.tsv" in example:
            cli(*shlex.split(example))


def test_the_docs_name_everything_that_is_public():
    text, names = "\n".join(page.read_text("utf-8") for page in PAGES), set()
    for command in commands.commands.values():
        names.update(
            option for parameter in command.params for option in parameter.opts if option.startswith("--")
        )
    for module in (kg_lnn, connectors, logic, nn, templates):
        for name in module.__all__:
            thing = getattr(module, name)
            members = (
                {key: value for key, value in vars(thing).items() if key not in ("forward", "extra_repr")}
                if inspect.isclass(thing)
                else {}
            )
            fields = (
                [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
            )
            functions = [
                value
                for key, value in {name: thing, **members}.items()
                if inspect.isfunction(value) and key[0] != "_"
            ]
            names.update(
                [name, *members, *fields], *(inspect.signature(function).parameters for function in functions)
            )
    spelled = (re.sub("[-_]", "[-_]", name.lstrip("-")) for name in names - {"self"} if name[0] != "_")
    assert not [name for name in spelled if not re.search(rf"`[^`\n]*\b{name}\b[^`\n]*`", text)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = Path(page.parent, target) if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
