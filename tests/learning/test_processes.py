"""The command line learns many relations in worker processes, which change no byte and never outlive it."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import kg_lnn

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

# The family has too few relations for processes. Each relation prints who learns it, and `uncle` has a mishap.
PROGRAM = """
import os, time
from kg_lnn import KgLnnError
from kg_lnn._learning import learner
from kg_lnn.cli._main import main

learner._LEAST_TARGETS_FOR_PROCESSES, learn = 2, learner._learn

def telling(context, name):
    os.write(1, f"{name} {os.getpid()}\\n".encode())
    if name == "uncle":
        MISHAP
    return learn(context, name)

learner._learn = telling
main()
"""
LEARN = ["learn", "family.tsv", "-o", "m.json", "--threads", "2"]


@contextmanager
def learning(mishap):
    """Yields the command's process, and the id of the worker that has begun on `uncle`."""
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM.replace("MISHAP", mishap), *LEARN],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            worker = next(int(line.split()[1]) for line in process.stdout if line.startswith("uncle "))
            assert worker != process.pid
            yield process, worker
        finally:
            process.kill()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_processes_give_the_bytes_of_threads(family_files, cli):
    with learning("pass") as (process, _):
        assert process.communicate(timeout=300)[1] == ""
    cli("learn", "family.tsv", "-o", "threads.json")
    assert Path("m.json").read_bytes() == Path("threads.json").read_bytes()


@pytest.mark.parametrize(
    ("mishap", "message"),
    [("os.kill(os.getpid(), 9)", "a worker process was killed"), ("raise KgLnnError('no luck')", "no luck")],
)
def test_a_failing_worker_leaves_a_model_to_resume(family_files, cli, mishap, message):
    with learning(mishap) as (process, _):
        errors = process.communicate(timeout=300)[1]
    assert (process.returncode, message in errors, "Traceback" in errors) == (1, True, False)
    assert "uncle" not in kg_lnn.load("m.json").summary()
    cli(*LEARN, "--resume")
    cli("learn", "family.tsv", "-o", "whole.json")
    assert Path("m.json").read_bytes() == Path("whole.json").read_bytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_whole_group_keeps_the_finished_relations(family_files, number):
    with learning("time.sleep(600)") as (process, worker):
        os.killpg(process.pid, number)
        errors = process.communicate(timeout=120)[1]
    assert (process.returncode, errors.count("\n"), is_running(worker)) == (128 + number, 1, False)
    assert kg_lnn.load("m.json").summary()


def test_workers_end_when_the_command_is_killed(family_files):
    with learning("time.sleep(600)") as (process, worker):
        process.kill()
        # The pipes stay open for as long as any worker lives.
        process.communicate(timeout=120)
    while is_running(worker):
        time.sleep(0.01)
    assert process.returncode == -signal.SIGKILL


def test_a_deadline_ends_busy_workers():
    program = """
import time
from kg_lnn._base.processes import in_processes

with in_processes(lambda name: time.sleep(600), "abc", 2, time.monotonic() + 0.2) as results:
    print(list(results))
"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=120) == b"[]\n"


def test_the_rehearsal_compiles_what_learning_calls(family_files):
    program = """
import kg_lnn
from kg_lnn._grounding.cpu import constants, matching
from kg_lnn._learning.rehearsal import rehearse
from kg_lnn._learning.solver.compiled import _minimise
from kg_lnn.connectors import read

kernels = _minimise, constants.count_rules, constants.match_rules, matching.count_pairs, matching.list_pairs
for work in (rehearse, lambda: kg_lnn.learn(read("family.tsv"), targets="uncle", effort="quick")):
    work()
    print(*(len(kernel.signatures) for kernel in kernels))
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b"1 1 1 1 1\n" * 2
