"""However learning ends, the finished relations are kept, and only the same job may finish them."""

import signal
import subprocess
import sys

import pytest

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn._learning import pool
from kg_lnn.connectors import read

# The third relation tells that it has begun, and then never leaves its kernel.
STUCK_IN_A_KERNEL = """
import itertools, numba
from kg_lnn._learning import pool
from kg_lnn.cli._main import main

learn, calls = pool.learn_target, itertools.count()

@numba.njit("i8(i8)", nogil=True)
def spin(n):
    while n != 0:
        n = (n * 3) | 1
    return n

def stuck(context, name):
    if next(calls) < 2:
        return learn(context, name)
    print("stuck", flush=True)
    spin(1)

pool.learn_target = stuck
main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_signal_inside_a_kernel_keeps_the_finished_relations(family_files, number):
    command = [
        sys.executable,
        "-c",
        STUCK_IN_A_KERNEL,
        "learn",
        "family.tsv",
        "-o",
        "m.json",
        "--threads",
        "1",
    ]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            assert process.stdout.readline() == "stuck\n"
            process.send_signal(number)
            errors = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert (process.returncode, errors.count("\n")) == (128 + number, 1)
    assert len(kg_lnn.load("m.json").summary()) in (1, 2)


@pytest.fixture
def uncle_fails(monkeypatch):
    def failing(context, name):
        if name == "uncle":
            raise MemoryError
        return learn(context, name)

    learn = pool.learn_target
    monkeypatch.setattr(pool, "learn_target", failing)
    return lambda: monkeypatch.setattr(pool, "learn_target", learn)


def test_an_error_in_one_relation_keeps_the_others_for_the_same_graph(cli, family_files, uncle_fails):
    call = ["learn", "family.tsv", "--target", "brother", "--target", "uncle", "--threads", 1, "-o"]
    assert "out of memory" in cli(*call, "m.json", status=1).output
    assert list(kg_lnn.load("m.json").summary()) == ["brother"]
    uncle_fails()
    (family_files / "more.tsv").write_text("Ada Costa\tparent\tNobody\n")
    assert "another graph" in cli(*call, "m.json", "more.tsv", "--resume", status=1).output
    cli(*call, "m.json", "--resume")
    cli(*call, "whole.json")
    assert (family_files / "m.json").read_bytes() == (family_files / "whole.json").read_bytes()


def test_another_template_cannot_finish_a_model(family_graph, uncle_fails):
    template = "brother(X, Y) <- ?P(Y, X)\nuncle(X, Y) <- ?Q(X, A), parent(A, Y)"
    with pytest.raises(MemoryError) as failure:
        kg_lnn.learn(family_graph, template=template, threads=1)
    uncle_fails()
    with pytest.raises(KgLnnError, match="another template"):
        kg_lnn.learn(family_graph, template=template.replace("Y, X", "X, Y"), resume=failure.value.model)
    assert len(kg_lnn.learn(family_graph, template=template, resume=failure.value.model).summary()) == 2


def test_options_that_cannot_apply_are_named(family_graph, caplog):
    kg_lnn.learn(family_graph, template="uncle(X, Y) <- ?Q(X, A), parent(A, Y)", effort="quick", max_rules=2)
    assert "no effect: effort=, max_rules=" in caplog.text
    kg_lnn.learn(read([("a", f"r{i}", f"b{i}") for i in range(800)]), targets="r0", max_length=6)
    assert "at most 5 steps and not 6" in caplog.text


def test_only_a_mistyped_rule_that_is_off_gets_a_warning(family_graph, tmp_path, caplog):
    rules = ["uncle(X,Y) <- brother(X,A), parent(A,Y)", "false <- spouse(X,X)", "uncle(X,Y) <- borther(X,Y)"]
    (tmp_path / "off.tsv").write_text("decision\trule\n" + "".join(f"off\t{rule}\n" for rule in rules))
    kg_lnn.learn(family_graph, targets="uncle", review=tmp_path / "off.tsv")
    (warning,) = caplog.messages
    assert "off.tsv:4" in warning
    assert "nearest: 'brother'" in warning
