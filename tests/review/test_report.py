"""The review page, in real Chromium."""

import csv
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.pages import press, saved

import kg_lnn
from kg_lnn.connectors import read, write


def test_a_fact_rejected_on_the_page_is_left_out_by_infer(family_files, cli, open_page):
    before = cli("infer", "rules.json", "family.tsv").stdout.splitlines()
    head, relation, tail, *_ = next(line for line in before if "\tuncle\t" in line).split("\t")
    cli("report", "rules.json", "family.tsv", "-o", "review.html")
    page = open_page("review.html")
    page.get_by_label("Relation").select_option(label="uncle")
    page.get_by_label("Search").fill(f"{head} {tail}".lower())
    row = (
        page.locator("#fact-table tbody tr")
        .filter(has=page.get_by_role("button", name=head))
        .filter(has_text=tail)
    )
    row.get_by_role("button", name=head).click()
    expect(page.locator("#why h2")).to_have_text(f"uncle({head}, {tail})")
    expect(page.locator("#why .walk").first).to_contain_text(tail)
    row.get_by_role("button", name="Reject").click()
    review = saved(page)
    after = cli("infer", "rules.json", "family.tsv", "--review", review).stdout.splitlines()
    assert after == [line for line in before if not line.startswith(f"{head}\t{relation}\t{tail}\t")]

    cli("report", "rules.json", "family.tsv", "-o", "again.html", "--review", review)
    expect(open_page("again.html").get_by_role("status")).to_contain_text("1 rejected")


def test_the_page_works_by_keyboard(family_files, family_model, family_graph, open_page):
    family_model.report(family_graph, "review.html", targets="uncle", test=read("missing.tsv"))
    page = open_page("review.html")

    def tab_to(name):
        for _ in range(400):
            press(page, "Tab")
            if (
                page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent")
                == name
            ):
                return
        pytest.fail(f"Tab never reaches {name}")

    press(page, "/", "ArrowDown", "a", "ArrowDown", "r")
    tab_to("Rules")
    press(page, "Enter")
    tab_to("support")
    press(page, "Enter")
    supports = [int(text) for text in page.locator("#rule-table tbody td:nth-child(5)").all_inner_texts()]
    assert supports == sorted(supports, reverse=True)
    best = family_model.rules("uncle")[0].text
    tab_to(f"Use {best}")
    press(page, "Space")
    tab_to("Quality")
    press(page, "Enter")
    expect(page.locator("#curve-table")).to_contain_text("precision")
    tab_to("Save decisions")
    rows = list(
        csv.DictReader(Path(saved(page, lambda: press(page, "Enter"))).read_text("utf-8-sig").splitlines())
    )
    assert [row["decision"] for row in rows] == ["accept", "reject", "off"]
    assert rows[2]["rule"] == best


def test_names_stay_text_in_the_page_and_in_files_for_spreadsheets(tmp_path, monkeypatch, open_page):
    monkeypatch.chdir(tmp_path)
    head, relation, tail = "=1+1", "</script><script>alert(1)</script>", '<img src=x onerror=alert(1)>,"'
    graph = read(
        [(f"x{i}", name, f"y{i}") for i in range(12) for name in (relation, "{{ 1 }}")]
        + [(head, "{{ 1 }}", tail)]
    )
    model = kg_lnn.learn(graph)
    model.report(graph, "review.html")
    page = open_page("review.html")
    expect(page.locator("#why h2")).to_have_text(f"{relation}({head}, {tail})")
    assert page.locator("img").count() == 0
    page.get_by_role("button", name="Reject").click()
    review = saved(page)
    write(model.infer(graph), "new.csv")
    for name in (review, "new.csv"):
        assert next(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))["head"] == "'=1+1"
    assert list(read("new.csv")) == [(head, relation, tail)]
    assert not list(model.infer(graph, review=review))
