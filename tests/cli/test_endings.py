"""Whole processes that meet bad input or a bad destination, under a cap on memory and time."""

import gzip
import resource
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

KG_LNN = Path(sys.executable).with_name("kg-lnn")


def run(command, file_size=resource.RLIM_INFINITY):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))

    script = f"set -o pipefail; OPENBLAS_NUM_THREADS=1 {KG_LNN} {command}"
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, timeout=300, preexec_fn=cap)


def assert_one_line(done, message):
    assert done.returncode == 1
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cut.tsv.gz", lambda: gzip.compress(b"a\tb\tc\n" * 1000)[:-20], "damaged or cut short"),
        ("binary.tsv", lambda: bytes(range(256)) * 100, "not UTF-8 text"),
        ("binary.parquet", lambda: bytes(range(256)), "not Parquet"),
        ("line.tsv.gz", lambda: gzip.compress(b"x" * 10**7) * 400, "longer than 1,000,000"),
        ("name.tsv", lambda: b"a\tb\t" + b"c" * 10_001, "name.tsv:1: a name is longer than 10,000"),
        ("wide.tsv", lambda: b"".join(b"a\tr%d\tb\n" % i for i in range(70_000)), "limit of 65,536"),
    ],
)
def test_bad_input_ends_in_one_line(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content())
    assert_one_line(run(f"learn {tmp_path / name} -o {tmp_path / 'model.json'}"), message)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_an_endless_file_is_no_model():
    assert_one_line(run("rules /dev/zero"), "not a kg-lnn model")


def test_a_full_disk_ends_in_one_line_and_keeps_the_earlier_file(family_files):
    assert_one_line(run("infer rules.json family.tsv > /dev/full"), "No space left")
    assert_one_line(run("rules rules.json > /dev/full"), "No space left")
    Path("new.tsv").write_text("earlier")
    before = sorted(Path().iterdir())
    assert_one_line(run("infer rules.json family.tsv -o new.tsv", file_size=1000), "cannot write new.tsv")
    assert (sorted(Path().iterdir()), Path("new.tsv").read_text()) == (before, "earlier")


def test_a_closed_pipe_ends_quietly(family_files):
    done = run("infer rules.json family.tsv --min-confidence 0 | head -n 1")
    assert (done.stdout.split()[:3], done.stderr) == (["head", "relation", "tail"], "")


def test_redirected_output_is_utf_8_whatever_the_locale(tmp_path, monkeypatch):
    (tmp_path / "g.tsv").write_text("a\t東京\tb\n", "utf-8")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "東京" in run(f"stats {tmp_path / 'g.tsv'}").stdout
