"""The promises of `enrich` and `undo`, which hold in every kind of store."""

import json

import family
import pytest
from sparql_tools import EX
from store_tools import Neo4j, changes, copying_model, joint, pairs, review_of
from support.constraints import constrained
from support.guides import SAMPLES
from support.judges import judge
from support.theories import theory_model

from kg_lnn import KgLnnError
from kg_lnn.connectors import enrich, read, undo


def marks_in(store):
    """All of kg-lnn's but the job's record."""
    own = (line for line in store.contents() if "kg-lnn" in line or "kg_lnn" in line)
    return [line for line in own if ":decisions" not in line and "kg_lnn_guards" not in line]


def test_a_dry_run_says_what_a_write_does_and_undo_takes_it_back(store, job):
    before = store.contents()
    assert changes(job(write=False)) == (3, 0, 0)
    assert store.contents() == before
    assert changes(job()) == (3, 0, 0)
    assert store.inferred() == pairs(3, "p")
    after = store.contents()
    again = job()
    assert (changes(again), again["unchanged"], again["run"]) == ((0, 0, 0), 3, None)
    assert undo(store.address)["retracted"] == 3
    assert store.contents() == after
    assert undo(store.address, write=True)["retracted"] == 3
    assert store.contents() == before
    assert undo(store.address, write=True)["retracted"] == 0


def test_a_chain_of_inferred_facts_is_retracted_when_it_breaks_and_what_is_withheld_is_counted(store):
    model = store.model(theory_model(["p(X,Y) <- q(X,A), p(A,Y)"]))
    model = constrained(model, ["false <- p(X,Y), p(X,A)"], "" if isinstance(store, Neo4j) else EX)
    store.add([tuple(fact) for fact in ("apx", "bqa", "cqb", "bqc", "dqc", "dpy")])
    summary = enrich(store.address, model, write=True, min_confidence=0, passes="all")
    assert (store.inferred(), summary["skipped"]) == ([tuple("bpx"), tuple("cpx")], {"constraint": 1})
    assert changes(enrich(store.address, model, min_confidence=0, passes="all", constraints=False)) == (
        1,
        0,
        0,
    )
    store.delete([tuple("bqa")])
    assert changes(enrich(store.address, model, write=True, min_confidence=0, passes="all")) == (0, 0, 2)


def test_a_later_run_adds_updates_and_retracts(store, job):
    job()
    store.add([("a0", "q", "new"), ("a1", "p", "b1")])
    store.delete([("a2", "q", "b2")])
    summary = job()
    assert changes(summary) == (1, 1, 2)
    assert summary["examples"]["updated"][0]["score"] == pytest.approx(3 + 1 / 5)
    assert store.inferred() == [("a0", "p", "b0"), ("a0", "p", "new")]
    assert changes(job()) == (0, 0, 0)
    undo(store.address, write=True)
    assert len(read(store.address)) == 5


def test_reads_ignore_what_any_job_wrote(store, job):
    graph = read(store.address)
    job(owner="first")
    job(copying_model("q", "q2"), owner="second")
    assert list(read(store.address)) == list(graph)
    assert read(store.address).stats() == graph.stats()
    assert changes(job(copying_model("p", "r"), owner="third")) == (1, 0, 0)


def test_jobs_leave_each_other_alone(store, job):
    job(owner="night")
    alone = store.contents()
    assert changes(job(owner="it's {the} day/1", max_total=2)) == (2, 0, 0)
    assert {owner: sum(runs.values()) for owner, runs in undo(store.address)["runs"].items()} == {
        "night": 3,
        "it's {the} day/1": 2,
    }
    undo(store.address, owner="it's {the} day/1", write=True)
    assert store.contents() == alone


def test_one_run_can_be_undone(store, job):
    before, first = store.contents(), job()["run"]
    after_first = store.contents()
    store.add([("c", "q", "d")])
    second = job()["run"]
    assert undo(store.address)["runs"] == {"default": {first: 3, second: 1}}
    with pytest.raises(KgLnnError, match="no fact from run 'typo'"):
        undo(store.address, run="typo", write=True)
    assert undo(store.address, run=second, write=True)["retracted"] == 1
    assert store.inferred() == pairs(3, "p")
    assert set(store.contents()) > set(after_first)
    undo(store.address, run=first, write=True)
    assert not marks_in(store)
    assert set(store.contents()) > set(before)


def test_a_mass_retraction_needs_consent(store, job, caplog):
    store.add(pairs(20)[3:])
    job()
    store.delete(pairs(20)[2:])
    before = store.contents()
    assert changes(job(write=False)) == (0, 0, 18)
    assert "allow_mass_retraction=True" in caplog.text
    with pytest.raises(KgLnnError, match="retract 18 of the job's 20 facts"):
        job()
    assert store.contents() == before
    assert changes(job(allow_mass_retraction=True)) == (0, 0, 18)


def test_facts_that_the_user_has_asserted_are_no_mass_retraction(store, job):
    store.add(pairs(20)[3:])
    job()
    store.add(pairs(20, "p"))
    assert changes(job()) == (0, 0, 20)
    assert not marks_in(store)


def test_a_target_leaves_the_jobs_other_relations_alone(store, job):
    both = joint(copying_model(), copying_model("q", "r"))
    job(both)
    store.delete(pairs(1))
    assert changes(job(both, targets="r")) == (0, 0, 1)
    assert store.inferred() == sorted([*pairs(3, "p"), *pairs(3, "r")[1:]])


def test_caps_keep_the_best(store, job):
    store.add([("a1", "q", "c"), ("a1", "q", "d")])
    summary = job(max_per_node=2, max_total=3)
    assert store.inferred() == [("a0", "p", "b0"), ("a1", "p", "b1"), ("a1", "p", "c")]
    assert summary["skipped"] == {"over_cap": 2}


def test_a_review_retracts_and_keeps(store, job, tmp_path):
    store.add(pairs(20)[3:])
    job()
    review = tmp_path / "review.csv"
    rows = [f"{h},{r},{t},reject\n" for h, r, t in pairs(20, "p")[2:]]
    review.write_text(
        "".join(["head,relation,tail,decision\n", "a0,p,b0,accept\n", "a0,p,b1,accept\n", *rows])
    )
    assert changes(job(review=review)) == (1, 0, 18)
    assert changes(job(review=review, min_confidence=0.99, max_total=1)) == (0, 0, 1)
    assert store.inferred() == [("a0", "p", "b0"), ("a0", "p", "b1")]


def test_the_command_learns_if_it_has_no_model(store, cli):
    known, missing = (
        [tuple(n.replace(" ", "_") for n in f) for f in part] for part in family.known_and_missing()
    )
    # Some people have moved away from their families, so no rule for lives_in is perfect.
    store.add([(h, r, "Lima" if r == "lives_in" and i % 5 == 0 else t) for i, (h, r, t) in enumerate(known)])
    before, call = store.contents(), ["enrich", store.address, "--target", "uncle"]
    assert "Nothing has changed" in cli(*call).stdout
    assert "below the required 1.0" in cli(*call[:-1], "lives_in", "--min-mrr", 1, "--write", status=1).output
    assert store.contents() == before
    summary = json.loads(cli(*call, "--write", "--json").stdout)
    assert summary["added"] == len(store.inferred()) > 0
    assert len(set(store.inferred()) & set(missing)) >= 0.8 * summary["added"]
    assert "uncle(X,Y) <- " in summary["examples"]["added"][0]["rule"]
    assert "Up to date" in cli(*call, "--write").stdout
    assert "Dry run" in cli("undo", store.address).stdout
    assert f"Removed {summary['added']} facts" in cli("undo", store.address, "--write").stdout
    assert store.contents() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"owner": ""}, "owner's name"),
        ({"max_total": 0}, "at least 1"),
        ({"timeout": 0}, "time-out"),
        ({"max_total": 5.0}, "whole number"),
        ({"wait": None}, "seconds"),
        ({"forget": "cap"}, "no guard 'cap'"),
    ],
)
def test_wrong_options_are_refused_before_connecting(options, message):
    with pytest.raises(KgLnnError, match=message):
        enrich(object(), **options)


def test_decisions_stick_until_they_are_changed_forgotten_or_undone(store, job, tmp_path):
    before, graph = store.contents(), read(store.address)
    review = review_of(tmp_path, "reject,a0,p,b0", "accept,a1,p,b2")
    job(review=review, write=False)
    assert store.contents() == before
    job(review=review)
    decided = sorted([*pairs(3, "p")[1:], ("a1", "p", "b2")])
    again = job()
    assert (changes(again), again["decisions"], store.inferred()) == ((0, 0, 0), 2, decided)
    assert read(store.address).stats() == graph.stats()
    assert changes(job(owner="other", write=False)) == (3, 0, 0)
    assert changes(job(review=review_of(tmp_path, "reject,a1,p,b2"))) == (0, 0, 1)
    assert changes(job(forget_decisions=True, write=False)) == (1, 0, 0)
    assert changes(job()) == (0, 0, 0)
    assert changes(job(forget_decisions=True)) == (1, 0, 0)
    assert job()["decisions"] == 0
    job(review=review)
    assert undo(store.address, write=True)["decisions"] == 1
    assert store.contents() == before


def test_a_rule_stays_off_until_it_is_switched_on(store, job, tmp_path):
    model, rule = theory_model(["p(X,Y) <- q(X,Y)", "p(X,Y) <- q(Y,X)"]), '"p(X,Y) <- q(Y,X)"'
    job(model, min_confidence=0.25, review=review_of(tmp_path, f"off,,,,{rule}"))
    assert changes(job(model, min_confidence=0.25)) == (0, 0, 0)
    assert store.inferred() == pairs(3, "p")
    assert changes(job(model, min_confidence=0.25, review=review_of(tmp_path, f"on,,,,{rule}"))) == (3, 0, 0)


def test_nothing_is_written_at_a_precision_that_the_sample_does_not_support(store, job, tmp_path):
    store.add(pairs(60)[3:])
    before, review = store.contents(), tmp_path / "sample.csv"
    store.model(copying_model()).sample(read(store.address), review, size=30, min_confidence=0.6)
    judge(review, lambda *_: "accept")
    with pytest.raises(KgLnnError, match="does not support a precision"):
        job(review=review, precision=0.95)
    assert store.contents() == before
    summary = job(review=review, precision=0.9)
    assert (summary["added"], summary["support"]["right"]) == (60, 30)


def test_a_model_with_no_rule_fails_the_quality_gate(store, cli):
    store.add(list(read(SAMPLES / "lists.tsv")))
    assert "has no such figure" in cli("enrich", store.address, "--min-mrr", 0.7, "--write", status=1).output
