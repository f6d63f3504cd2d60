from pathlib import Path

import pytest
from support.guides import SAMPLES

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn._review.decisions import read_review
from kg_lnn.connectors import read

BEST = "uncle(X,Y) <- brother(X,A), parent(A,Y)"
CLEAN = f'decision,head,relation,tail,rule\naccept,Zoë,knows,"Lee, Jo",\nreject,\'=1+1,knows,007,\noff,,,,"{BEST}"\n'


def triples(facts):
    return {(fact.head, fact.relation, fact.tail) for fact in facts}


def write_review(*rows):
    Path("review.csv").write_text(
        "\n".join("\t".join(row) for row in [("decision", "head", "relation", "tail", "rule"), *rows]),
        "utf-8",
    )
    return "review.csv"


def decisions(path):
    review = read_review(path)
    return review.accepted, review.rejected, list(review.rules_off)


EXPECTED = (("Zoë", "knows", "Lee, Jo"),), (("=1+1", "knows", "007"),), [BEST]


def test_a_review_file_of_each_released_format_is_read():
    assert decisions(SAMPLES / "review-1.csv") == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Checked in May\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
        CLEAN.replace("decision,head", " Decision , HEAD")
        .replace("accept", " Yes")
        .replace("reject", "REJECTED "),
        f"decision;head;relation;tail;rule\nTRUE;Zoë;knows;Lee, Jo;\nFALSE;=1+1;knows;007;\nOff;;;;{BEST}\n",
        f"rule\ttail\tnote\trelation\thead\tdecision\nr <- s\tLee, Jo\tsure\tknows\tZoë\ty\n"
        f"\t007\t\tknows\t=1+1\tn\n\tb\t\tknows\ta\n{BEST}\t\t\t\t\toff",
        CLEAN + CLEAN,
    ],
)
def test_a_review_as_people_save_it_gives_the_same_decisions(tmp_path, text):
    (tmp_path / "review.csv").write_bytes(text.encode())
    assert decisions(tmp_path / "review.csv") == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("accept", "maybe").encode(), r"review.csv:2: the decision must be .* not 'maybe'"),
        (
            (CLEAN + 'reject,Zoë,knows,"Lee, Jo"').encode(),
            r"review.csv:5: .* opposite decision in .*review.csv:2",
        ),
        (CLEAN.replace('"', "").encode(), "review.csv:[24]: more cells than the header"),
        (CLEAN.replace(",007", ",").encode(), "review.csv:3: 'reject' needs a head, a relation and a tail"),
        (CLEAN.replace("decision", "verdict").encode(), "needs the header"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (b"", "needs the header"),
    ],
)
def test_an_unclear_review_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "review.csv").write_bytes(content)
    with pytest.raises(KgLnnError, match=message):
        read_review(tmp_path / "review.csv")


def test_infer_leaves_out_rejected_facts_and_keeps_accepted_ones(family_files, family_model, family_graph):
    plain = triples(family_model.infer(family_graph))
    rejected, kept = sorted(plain)[:2]
    unlikely, known = (kept[2], kept[1], kept[0]), next(iter(family_graph))
    review = write_review(("reject", *rejected), *(("accept", *fact) for fact in (kept, unlikely, known)))
    found = list(family_model.infer(family_graph, review=review))
    assert unlikely not in plain
    assert triples(found) == plain - {rejected} | {unlikely}
    assert len(found) == len(plain)


def test_a_rule_that_is_off_adds_nothing_and_stays_off_after_retraining(
    family_files, family_model, family_graph, caplog
):
    review, options = (
        write_review(("off", "", "", "", BEST), ("off", "", "", "", "uncle(X,Y) <- nephew(Y,X)")),
        {"targets": "uncle"},
    )
    for fact in family_model.infer(family_graph, min_confidence=0.1, review=review, **options):
        why = family_model.explain(family_graph, fact)
        assert fact.score == pytest.approx(
            why.score - sum(one.contribution for one in why.rules if one.rule == BEST)
        )
    assert "review.csv:3: the model has no rule" in caplog.text
    assert family_model.rules("uncle")[0].text == BEST
    for template in (None, "chain:2"):
        retrained = kg_lnn.learn(family_graph, review=review, template=template, **options)
        assert BEST not in [rule.text for rule in retrained.rules()]


def test_a_branch_of_a_template_can_be_switched_off(family_files, family_graph):
    template = (
        "parent(X, Y) <- (spouse(X, A), parent(A, Y)) or (parent(X, B), brother(B, Y), not uncle(X, Y))"
    )
    first, second = kg_lnn.learn(family_graph, template=template).rules()
    model = kg_lnn.learn(
        family_graph, template=template, review=write_review(("off", "", "", "", second.text))
    )
    model.save("off.json")
    assert [rule.text for rule in kg_lnn.load("off.json").rules()] == [first.text]


@pytest.mark.parametrize("template", [None, "target(X, Y) <- ?P(X, Y)"])
def test_rejected_facts_teach_the_next_model(tmp_path, monkeypatch, template):
    monkeypatch.chdir(tmp_path)
    graph = read([(f"x{i}", name, f"y{i}") for i in range(100) for name in ["hint", *["target"] * (i < 80)]])
    review = write_review(*(("reject", f"x{i}", "target", f"y{i}") for i in range(80, 95)))
    before, after = (
        kg_lnn.learn(graph, targets="target", template=template, review=given).score(
            graph, [("x99", "target", "y99")]
        )[0]
        for given in (None, review)
    )
    assert after.confidence < before.confidence - 0.1
