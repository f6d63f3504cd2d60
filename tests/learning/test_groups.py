"""Relations that learn in lockstep on a device."""

import threading
import time
from concurrent.futures import CancelledError
from functools import partial
from unittest import mock

import numpy as np
import pytest
from support import theories
from support.fake_gpu import GPU, fake_gpu, running

import kg_lnn
from kg_lnn._base.lockstep import Rank, together
from kg_lnn._grounding.clauses import Matcher
from kg_lnn._grounding.queries import hiding, pairs_in_view
from kg_lnn._grounding.tensor.edges import Edges
from kg_lnn._grounding.tensor.pooling import Pool, PooledMatcher
from kg_lnn._learning import learner
from kg_lnn._learning.context import Context
from kg_lnn.connectors import read

PATIENCE = 30
QUICK = {"effort": "quick", "max_length": 2, "device": "cuda"}


def ask(service, asked):
    return together(service, asked, Rank.WALKS)


def doubled(asked):
    return [2 * one for one in asked]


@pytest.mark.parametrize("threads", [1, 2, 6])
def test_batches_are_in_member_order_with_lower_ranks_first(threads):
    batches, working, most = [], set(), []

    def cheap(asked):
        batches.append(("cheap", asked))
        return doubled(asked)

    def costly(asked):
        batches.append(("costly", asked))
        return doubled(asked)

    def task(member):
        for _ in range(member % 3):
            working.add(member)
            time.sleep(0.002 * (6 - member))
            most.append(len(working))
            working.remove(member)
            assert ask(cheap, member) == 2 * member
        return together(costly, member, Rank.FITS) if member else 0

    with running([partial(task, i) for i in range(6)], threads) as (_, futures):
        assert [one.result(PATIENCE) for one in futures] == doubled(range(6))
    assert batches == [("cheap", [1, 2, 4, 5]), ("cheap", [2, 5]), ("costly", [1, 2, 3, 4, 5])]
    assert max(most) <= threads


def test_outside_a_group_a_request_is_a_batch_of_one():
    assert ask(doubled, 4) == 8


def test_a_member_that_fails_holds_up_no_other():
    def failing():
        raise ValueError(ask(doubled, 1))

    with running([failing, lambda: ask(doubled, ask(doubled, 2))], 1) as (_, (failed, other)):
        assert other.result(PATIENCE) == 8
        assert failed.exception(PATIENCE).args == (2,)


def test_a_service_that_fails_fails_its_batch_alone():
    failing = partial(ask, mock.Mock(side_effect=ValueError), 1)
    with running([failing, failing, partial(ask, doubled, 2)], 2) as (_, (*failed, other)):
        assert [type(one.exception(PATIENCE)) for one in failed] == [ValueError] * 2
        assert other.result(PATIENCE) == 4


def test_closing_frees_those_who_wait_for_a_busy_member():
    may_go, service = threading.Event(), mock.Mock()
    asking = partial(ask, service, 1)
    with running([asking, asking, lambda: may_go.wait(PATIENCE) and asking()], 3) as (group, futures):
        time.sleep(0.05)
        group.close()
        assert [type(one.exception(PATIENCE)) for one in futures[:2]] == [CancelledError] * 2
        may_go.set()
        assert type(futures[2].exception(PATIENCE)) is CancelledError
    service.assert_not_called()


def test_a_group_shares_its_work_and_gives_the_same_model_at_any_thread_count(family_graph, tmp_path):
    def learned(**options):
        with fake_gpu() as gpu:
            kg_lnn.learn(family_graph, **QUICK, **options).save(tmp_path / "model.json")
        return (tmp_path / "model.json").read_bytes(), gpu.operations, gpu.waits

    _, operations, waits = learned(targets="uncle")
    one, three = learned(threads=1), learned(threads=3)
    assert one == three
    assert len(family_graph.relations) > 4 and one[1] < 2 * operations and one[2] < 2 * waits


@pytest.mark.parametrize("most_messages", [None, 150])
def test_pooled_matchers_give_what_each_gives_on_the_cpu(family_graph, most_messages):
    graph = family_graph._indexed
    bodies = [
        ["brother(X,A), parent(A,Y)", "parent(Y,X)", "uncle(X,Y)"],
        [],
        ["parent(A,X), parent(A,Y)"],
        ["uncle(X,Y)"],
    ]
    matches = [[theories.clause(f"p(X,Y) <- {body}")[0] for body in own] for own in bodies]

    def results(matcher, member):
        random, uncle = np.random.default_rng(member), graph.relation_ids["uncle"]
        pairs = matcher.pairs(np.arange(30), random.choice([0.5, 1.0], len(matcher.matches)))
        keys = random.permutation([*pairs, *pairs[:9] + 1, 0])
        facts = hiding(graph.adjacency, *graph.pairs(uncle)[:9].T, [2 * uncle, 0][:member])
        asked = facts, pairs_in_view(*np.divmod(keys, len(graph.entities)))
        return pairs.tolist(), *(matcher.counts(one, 2).tolist() for one in asked)

    expected = [results(Matcher(graph, own), i) for i, own in enumerate(matches)]
    with fake_gpu():
        pool = Pool(graph, Edges(graph.adjacency, GPU, most_messages))
        tasks = [partial(results, PooledMatcher(pool, own), i) for i, own in enumerate(matches)]
        with running(tasks, 2) as (_, futures):
            assert [one.result(PATIENCE) for one in futures] == expected
    assert all(np.any(part) for part in expected[0])


def test_groups_shrink_on_large_graphs():
    job = mock.Mock()
    for gigabytes, size in ((0.01, 64), (1.1, 6), (100, 1)):
        with mock.patch.object(learner, "gigabytes_to_learn", lambda _, __, n, each=gigabytes: n * each):
            assert learner._group_size(job) == size


def all_threads_end(before):
    for thread in set(threading.enumerate()) - before:
        thread.join(PATIENCE)
        assert not thread.is_alive()


@pytest.mark.parametrize("fault", [ValueError, KeyboardInterrupt, TimeoutError])
def test_an_end_in_the_second_group_keeps_the_first_and_leaves_no_thread(family_graph, fault):
    kg_lnn.learn(family_graph, targets="uncle", effort="quick", max_length=2)
    before, started, learn_target, solve = set(threading.enumerate()), [], learner.learn_target, Context.solve
    finished, clock, is_struck = learner._finished, mock.Mock(monotonic=lambda: 0), threading.Lock()

    def noting(context, name):
        started.append(name)
        return learn_target(context, name)

    def failing(context, problem):
        if fault is not TimeoutError and len(started) > 2 and is_struck.acquire(blocking=False):
            raise fault
        return solve(context, problem)

    def timed(names, deadline):
        is_late = fault is TimeoutError and not set(names.values()) & set(started[:2]) and len(started) >= 2
        return finished(names, 0.01 if is_late else deadline)

    with (
        fake_gpu(),
        mock.patch.multiple(learner, _MOST_MEMBERS=2, learn_target=noting, _finished=timed, time=clock),
        mock.patch.object(Context, "solve", failing),
    ):
        if fault is TimeoutError:
            model = kg_lnn.learn(family_graph, threads=1, **QUICK)
        else:
            with pytest.raises(fault) as caught:
                kg_lnn.learn(family_graph, threads=1, **QUICK)
            model = caught.value.model
        all_threads_end(before)
    assert set(model._learned.relations) == set(started[:2])


def test_a_relation_outside_a_group_learns_the_same_as_a_ray_worker_must(family_graph):
    with fake_gpu():
        in_group = kg_lnn.learn(family_graph, targets="uncle", max_rules=3, **QUICK)
        with mock.patch.object(learner, "_in_groups", learner._in_threads):
            alone = kg_lnn.learn(family_graph, targets="uncle", max_rules=3, **QUICK)
    assert alone.rules() == in_group.rules() != []


def test_a_relation_that_hides_its_restatements_grounds_on_its_own_graph():
    facts = [(f"a{i}", "knows", f"b{i % 7}") for i in range(40)]
    for i, (head, _, tail) in enumerate(list(facts)):
        facts += [(head, "claims", f"statement{i}"), (f"statement{i}", "value", tail)]
    graph, hiding_facts = (
        read(facts),
        mock.patch.object(Context, "without_facts", autospec=True, side_effect=Context.without_facts),
    )
    with fake_gpu(), hiding_facts as without_facts:
        on_gpu = kg_lnn.learn(graph, **QUICK)
    assert without_facts.called
    on_cpu = kg_lnn.learn(graph, **{**QUICK, "device": "cpu"})
    assert [rule.text for rule in on_gpu.rules()] == [rule.text for rule in on_cpu.rules()] != []
