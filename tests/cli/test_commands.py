import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from kg_lnn.cli._main import commands

KG_LNN = Path(sys.executable).with_name("kg-lnn")


@pytest.mark.parametrize("name", commands.commands)
def test_each_commands_help_has_an_example_that_runs(cli, family_files, name):
    lines = [line.strip() for line in cli(name, "--help").stdout.partition("Example")[2].splitlines()]
    examples = [line for line in lines if line.startswith("kg-lnn ")]
    assert examples
    for example in examples:
        if "://" not in example:
            assert cli(*shlex.split(example)[1:]).output


def test_stats_counts_what_was_read(cli):
    result = cli("stats", "-", "--json", input="a,r,b\na,r,b\nb,s,a\nb,rdf:type,T\n")
    counts = json.loads(result.stdout)
    assert (counts["entities"], counts["relations"], counts["facts"]) == (2, 2, 2)
    assert (counts["by_relation"], counts["by_type"]) == ({"r": 1, "s": 1}, {"T": 1})
    assert counts["left_out"] == {"duplicates": 1}


def test_infer_prints_only_facts_on_standard_output(cli, family_files, family_model, family_graph):
    header, *rows = cli("infer", "rules.json", "family.tsv", "--target", "aunt").stdout.splitlines()
    assert header == "head\trelation\ttail\tconfidence\tscore\tprobability"
    expected = [[f.head, f.relation, f.tail] for f in family_model.infer(family_graph, targets="aunt")]
    assert [row.split("\t")[:3] for row in rows] == expected != []


def test_rules_and_evaluate_as_json(cli, family_files):
    (rule,) = json.loads(cli("rules", "rules.json", "--target", "uncle", "--top", "1", "--json").stdout)
    assert rule["text"] == "uncle(X,Y) <- brother(X,A), parent(A,Y)"
    assert {"weight", "support", "confidence", "pca_confidence", "head_coverage", "estimated"} <= rule.keys()
    result = json.loads(cli("evaluate", "rules.json", "family.tsv", "--test", "missing.tsv", "--json").stdout)
    assert result["queries"] == 2 * len(Path("missing.tsv").read_text("utf-8").splitlines())
    assert result["mrr"] > 0.85


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("predict rules.json family.tsv --relation unkle --head x", 1, "nearest: 'uncle'"),
        ("predict rules.json family.tsv --relation uncle --head 'Zoe Abara'", 1, "nearest: 'Zoë Abara'"),
        ("predict rules.json family.tsv --relation uncle --head x --tail y", 2, "either --head or --tail"),
        ("rules family.tsv", 1, "not a kg-lnn model"),
        ("stats nothing.tsv", 1, "cannot read nothing.tsv"),
        ("learn family.tsv -o no/folder.json", 1, "does not exist"),
        ("learn family.tsv -o family.tsv", 2, "would be overwritten"),
        ("learn family.tsv -o rules.json --target unkle", 1, "nearest"),
        ("infer rules.json family.tsv -o new.ttl", 1, "not an IRI"),
    ],
)
def test_a_failure_names_its_cause_and_changes_no_file(cli, family_files, line, status, message):
    before = {path: path.read_bytes() for path in family_files.iterdir()}
    result = cli(*shlex.split(line), status=status)
    assert message in result.stderr.splitlines()[-1]
    assert status == 2 or len(result.stderr.splitlines()) == 1
    assert {path: path.read_bytes() for path in family_files.iterdir()} == before


@pytest.mark.parametrize("arguments", [["--help"], ["rules", "rules.json"]])
def test_light_commands_import_nothing_heavy(family_files, arguments):
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", KG_LNN, *arguments], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in imports.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "numpy", "numba"}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    "line", ["infer rules.json family.tsv > /dev/full", "infer rules.json family.tsv -o /dev/full"]
)
def test_a_full_disk_ends_in_one_line(family_files, line):
    result = subprocess.run(
        f"{shlex.quote(str(KG_LNN))} {line}", shell=True, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert "No space left" in result.stderr


def test_training_a_template_ends_quietly(family_files):
    line = "learn family.tsv --target aunt --template chain:2 -o template.json"
    result = subprocess.run([KG_LNN, *line.split()], capture_output=True, text=True, timeout=300, check=True)
    assert "leaked" not in result.stderr


def test_a_closed_pipe_ends_quietly(family_files):
    command = [KG_LNN, "infer", "rules.json", "family.tsv", "--min-confidence", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
