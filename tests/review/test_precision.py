"""Random samples, and the precision that a judged one supports."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
from support.guides import SAMPLES
from support.judges import judge, knowing, simulated_reviews, triple
from support.theories import theory_model

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn._review.binomial import lowest_cutoff
from kg_lnn.connectors import read

WEAK, STRONG = "p(X,Y) <- r(X,Y)", "p(X,Y) <- q(X,Y)"
MODEL = theory_model([WEAK, STRONG])
GOOD, BAD = ({(f"{name}{i}", "p", f"to {name}{i}") for i in range(300)} for name in "qr")
GRAPH = read([*((h, h[0], t) for h, _, t in GOOD | BAD), ("x", "p", "y")])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def drawn(path="sample.csv", model=MODEL, **options):
    return list(map(triple, model.sample(GRAPH, path, min_confidence=0.3, **options)))


def precise(precision=0.9, model=MODEL, review="sample.csv"):
    return model.infer(GRAPH, review=review, precision=precision)


@pytest.mark.parametrize(("size", "cutoff"), [(28, None), (29, 0.7)])
def test_29_right_facts_are_the_fewest_that_show_nine_in_ten(size, cutoff):
    assert lowest_cutoff(np.array([0.7]), np.full(size, 0.7), np.ones(size, bool), 0.9) == cutoff


@pytest.mark.parametrize(
    "share_true",
    [
        lambda c: 0.89 + 0 * c,
        lambda c: 0.7 + 0.3 * c,
        lambda c: 1 - 0.3 * c,
        lambda c: 0.89 + 0.1 * np.sin(20 * c),
    ],
    ids=["just short", "rising", "falling", "wavy"],
)
def test_the_promise_holds_whatever_the_confidences_are_worth(share_true):
    confidences = np.repeat(np.linspace(0, 1, 50), 100)
    is_true = np.tile(np.arange(100), 50) < np.floor(100 * share_true(confidences))
    written, right = simulated_reviews(confidences, is_true, 200, 0.9, samples=1000).T
    assert np.mean(right < 0.9 * written) <= 0.05


def test_a_sample_is_even_repeatable_and_begins_a_larger_one():
    samples = [drawn(size=100, seed=seed) for seed in range(10)]
    assert drawn(size=150)[:100] == samples[0] != samples[1]
    assert 440 < sum(fact in GOOD for sample in samples for fact in sample) < 560
    assert set(drawn(size=1000)) == GOOD | BAD
    rows = list(csv.DictReader(Path("sample.csv").read_text("utf-8-sig").splitlines()))
    assert all(row["rule"] in (WEAK, STRONG) and row["path"] and not row["decision"] for row in rows)


def test_the_cutoff_is_the_lowest_that_the_sample_supports():
    sample = set(drawn())
    judge("sample.csv", knowing(GOOD))
    stream = precise()
    assert set(map(triple, stream)) == GOOD
    assert (stream.support.drawn, stream.support.right) == (len(sample & GOOD),) * 2
    assert set(map(triple, precise(0.3))) == GOOD | BAD - sample


def test_a_small_sample_says_how_many_more_judgements_might_do(cli):
    MODEL.save("m.json")
    Path("g.tsv").write_text("".join("\t".join(fact) + "\n" for fact in GRAPH))
    sample = ["sample", "m.json", "g.tsv", "--min-confidence", 0.4, "--size"]
    infer = ["infer", "m.json", "g.tsv", "--precision", 0.9, "-o", "new.tsv", "--review"]
    cli(*sample, 10, "-o", "first.csv")
    assert "none of the 10 drawn facts has a decision" in cli(*infer, "first.csv", status=1).output
    message = cli(*infer, judge("first.csv", knowing(GOOD)), status=1).output
    assert "10 of its 10 facts are right, which supports 0.74" in message
    assert not Path("new.tsv").exists()
    assert "holds decisions" in cli(*sample, 50, "-o", "first.csv", status=1).output
    cli(*sample, re.search(r"--size (\d+)", message)[1], "--review", "first.csv", "-o", "more.csv")
    assert Path("more.csv").read_text("utf-8").count("accept") == 10
    cli(*infer, judge("more.csv", knowing(GOOD)))
    assert set(read("new.tsv")) == GOOD


def test_facts_that_the_reviewer_chose_do_not_count():
    sample = drawn(size=10)
    chosen = "".join(f"accept,{h},{r},{t},,,,,\n" for h, r, t in GOOD - set(sample))
    Path("chosen.csv").write_text(f"decision,head,relation,tail,a,b,c,d,e\n{chosen}")
    with pytest.raises(KgLnnError, match="facts that a reviewer chose are no sample"):
        precise(review="chosen.csv")
    text = Path(judge("sample.csv", knowing(GOOD | BAD))).read_text()
    Path("sample.csv").write_text(text + chosen.replace("\n", text.split(",")[-1]))
    with pytest.raises(KgLnnError, match="10 of its 10 facts"):
        precise()


def test_a_review_may_stop_early_but_not_pass_over_facts(caplog):
    drawn()
    judge("sample.csv", lambda i, _: "accept" * (i < 80))
    assert precise().support.drawn == 80
    judge("sample.csv", lambda i, _: "accept" * (i % 3 > 0))
    with pytest.raises(KgLnnError, match="132 of its 198 facts are right"):
        precise()
    assert "count as wrong" in caplog.text
    judge("sample.csv", lambda i, _: "accept" * (i == 150))
    with pytest.raises(KgLnnError, match="the first drawn fact has no decision"):
        precise()


def test_a_decision_on_a_fact_that_is_drawn_much_later_spoils_nothing(caplog):
    drawn()
    judge("sample.csv", lambda i, _: "accept" * (i < 40 or i in (42, 170)))
    assert precise().support.drawn == 40
    assert not caplog.text


def test_a_refusal_is_consistent_and_its_advice_works():
    def judged(count, path="sample.csv"):
        return judge(path, lambda i, _: ("reject" if i == 4 else "accept") * (i < count))

    drawn(size=60, seed=7)
    with pytest.raises(KgLnnError) as refusal:
        precise(0.85, review=judged(25))
    supported, more = re.search(r"supports (\S+) .* (\d+) more .* has 35 left", str(refusal.value)).groups()
    assert float(supported) < 0.85
    assert precise(float(supported)).support
    with pytest.raises(KgLnnError):
        precise(0.85, review=judged(24 + int(more)))
    assert precise(0.85, review=judged(25 + int(more))).support
    larger = list(map(triple, MODEL.sample(GRAPH, "more.csv", size=90, review="sample.csv")))
    assert larger == drawn("again.csv", size=90, seed=7)


def test_deleting_the_rejected_rows_does_not_raise_the_precision():
    drawn()
    rows = Path(judge("sample.csv", lambda i, _: "accept" if i % 3 else "reject")).read_text().splitlines()
    Path("sample.csv").write_text("\n".join(row for row in rows if not row.startswith("reject")))
    with pytest.raises(KgLnnError, match="does not support"):
        precise()


def test_a_sample_of_another_model_is_refused():
    drawn()
    judge("sample.csv", knowing(GOOD))
    with pytest.raises(KgLnnError, match="another model"):
        precise(model=theory_model([STRONG, WEAK]))
    with Path("sample.csv").open("a") as file:
        file.write(f'off,,,,,,"{WEAK}",,\n')
    with pytest.raises(KgLnnError, match="other rules or constraints switched off"):
        precise()


@pytest.mark.parametrize(("name", "review"), [("2-theories", "review-2.csv"), ("3-limits", "review-3.csv")])
def test_a_stored_sample_still_belongs_to_its_model(name, review):
    model, graph = kg_lnn.load(SAMPLES / f"model-{name}.json"), read(SAMPLES / "graph.tsv")
    support = model.infer(graph, review=SAMPLES / review, precision=0.5).support
    assert (support.drawn, support.right) == (8, 8)
