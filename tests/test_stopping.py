"""Limits, Ctrl-C and resuming. The stop is triggered by progress, never by the clock."""

import os
import signal
import time
from pathlib import Path

import pytest

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn._learning import learner
from kg_lnn._memory import gigabytes_to_learn, threads_within


def before_target(monkeypatch, number, act):
    """Calls `act` as the numbered target begins."""
    begun, learn_target = [], learner.learn_target

    def counting(context, name):
        begun.append(name)
        if len(begun) == number:
            act(context)
        return learn_target(context, name)

    monkeypatch.setattr(learner, "learn_target", counting)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_leaves_a_usable_model_that_resumes_to_the_same_bytes(family_files, cli, monkeypatch, threads):
    finished = Path("rules.json").read_bytes()
    # A shell starts a background job with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    before_target(monkeypatch, 5, lambda context: (time.sleep(0.05), os.kill(os.getpid(), signal.SIGINT)))
    stopped = cli("learn", "family.tsv", "-o", "rules.json", "--threads", threads, status=130)
    assert "-o rules.partial.json --resume" in stopped.stderr
    assert Path("rules.json").read_bytes() == finished
    assert 0 < len(kg_lnn.load("rules.partial.json").summary()) < 8
    assert len(cli("infer", "rules.partial.json", "family.tsv").stdout.splitlines()) > 5
    assert (
        "begun with seed 0, not 1"
        in cli("learn", "family.tsv", "-o", "rules.partial.json", "--resume", "--seed", 1, status=1).stderr
    )
    cli("learn", "family.tsv", "-o", "rules.partial.json", "--resume")
    assert Path("rules.partial.json").read_bytes() == finished


def test_at_the_time_limit_every_relation_has_at_least_quick_rules(
    family_graph, family_model, monkeypatch, caplog
):
    as_completed, stages = learner.as_completed, []

    def running_out(futures, timeout):
        stages.append(timeout)
        for count, future in enumerate(as_completed(futures)):
            if len(stages) == 2 and count == 3:
                raise TimeoutError
            yield future

    monkeypatch.setattr(learner, "as_completed", running_out)
    model = kg_lnn.learn(family_graph, time_limit=3600)
    assert 0 < stages[1] < stages[0] <= 3600
    assert "5 relations are not finished" in caplog.text
    assert all(model.rules(name) for name in family_graph.relations)
    assert kg_lnn.learn(family_graph, resume=model)._learned == family_model._learned


def test_a_time_limit_that_allows_nothing_keeps_the_earlier_model(family_files, cli):
    finished = Path("rules.json").read_bytes()
    assert (
        "no relation was finished"
        in cli("learn", "family.tsv", "-o", "rules.json", "--time-limit", "0.000001s", status=1).stderr
    )
    assert Path("rules.json").read_bytes() == finished


def test_a_changed_graph_is_not_resumed(family_graph, family_model):
    from kg_lnn.connectors import read

    with pytest.raises(KgLnnError, match="have changed"):
        kg_lnn.learn(read(list(family_graph)[1:]), resume=family_model)


def test_a_memory_limit_lowers_the_relations_at_once_or_refuses(
    family_files, family_graph, family_model, cli
):
    asked = family_graph._indexed, family_model._learned.settings
    assert threads_within(gigabytes_to_learn(*asked, 2), *asked, 8) == 2
    assert (
        "past the memory limit of 0.1 GB"
        in cli("learn", "family.tsv", "-o", "new.json", "--memory-limit", "100MB", status=1).stderr
    )
    assert (
        "such as 4GB"
        in cli("learn", "family.tsv", "-o", "new.json", "--memory-limit", "lots", status=2).stderr
    )
