"""Limits of time and memory, when they are reached."""

import threading
from unittest import mock

import pytest

import kg_lnn
from kg_lnn._learning import pool
from kg_lnn._learning.memory import gigabytes_to_learn
from kg_lnn._rules.model import Settings

TARGETS = ["aunt", "uncle"]


def test_when_time_is_up_every_target_has_quick_rules_and_resuming_finishes_them(family_graph, family_model):
    learn, finished = pool.learn_target, pool.as_completed

    def endless_unless_quick(context, name):
        while context.job.settings.effort != "quick":
            context.check_stop()
            threading.Event().wait(0.01)
        return learn(context, name)

    # The clock runs out when the second pass begins.
    waits = iter([None, 0])
    with mock.patch.multiple(
        pool, learn_target=endless_unless_quick, as_completed=lambda work, _: finished(work, next(waits))
    ):
        model = kg_lnn.learn(family_graph, targets=TARGETS, time_limit=600)
    assert list(model._learned.pending) == TARGETS
    assert model.rules() == kg_lnn.learn(family_graph, targets=TARGETS, effort="quick").rules() != []
    assert kg_lnn.learn(family_graph, targets=TARGETS, resume=model).rules("uncle") == family_model.rules(
        "uncle"
    )


def test_a_time_limit_in_which_nothing_is_finished_says_so(family_graph):
    with pytest.raises(kg_lnn.KgLnnError, match="no relation was finished within the time limit"):
        kg_lnn.learn(family_graph, time_limit=1e-6)


def test_a_memory_limit_takes_fewer_threads_or_is_refused(family_graph):
    for_one = gigabytes_to_learn(family_graph._indexed, Settings(6, 0, (), "quick"), 1)
    with mock.patch.object(pool, "ThreadPoolExecutor", wraps=pool.ThreadPoolExecutor) as executor:
        kg_lnn.learn(family_graph, targets=TARGETS, effort="quick", threads=4, memory_limit=for_one + 0.01)
    executor.assert_called_once_with(1)
    with pytest.raises(kg_lnn.KgLnnError, match="past the memory limit"):
        kg_lnn.learn(family_graph, effort="quick", memory_limit=for_one - 0.01)
