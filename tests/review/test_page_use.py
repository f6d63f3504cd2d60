"""The review page loses no decision, and can be read at any width."""

from pathlib import Path

import pytest
from marionette_driver import Wait
from playwright.sync_api import expect
from rdflib import RDFS
from support.guides import SAMPLES
from support.pages import cells, press, saved, saved_decisions, selected, tab
from support.records import graph_of
from support.theories import theory_model

import kg_lnn
from kg_lnn._review.decisions import read_review
from kg_lnn.connectors import read

LONG = "Quantum description of light-matter interaction in Bose-Einstein condensates " + "x" * 60
BEST = "uncle(X,Y) <- brother(X,A), parent(A,Y)"


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    """A page of 150 facts."""
    monkeypatch.chdir(tmp_path)
    facts = [(f"a{i:03}", "q", LONG) for i in range(149)] + [("Zoë", "q", LONG), (LONG, "r", "b")]
    graph = read([*facts, ("x", "p", "y")])
    theory_model(["p(X,Y) <- q(X,A), r(A,Y)"]).report(graph, "page.html", min_confidence=0.3)
    return "page.html"


def test_the_selection_outlasts_other_tabs_and_sorting(open_page, path):
    page = open_page(path)
    press(page, *["ArrowDown"] * 60)
    fact = selected(page)
    tab(page, "Rules")
    press(page, "r")
    tab(page, "Inferred facts")
    expect(page.locator("tr.open")).to_be_in_viewport()
    page.get_by_role("button", name="head", exact=True).click()
    page.get_by_role("button", name="head").click()
    expect(page.locator("tr.open")).to_be_in_viewport()
    expect(page.locator("#fact-table thead")).to_be_in_viewport()
    assert saved_decisions(page) == ([], [])
    press(page, "a")
    assert saved_decisions(page) == ([fact], [])


def test_the_keys_go_past_row_100_and_never_undo(open_page, path):
    page = open_page(path)
    press(page, *["a", "ArrowDown"] * 152)
    assert len(saved_decisions(page)[0]) == 150


def test_a_click_on_any_cell_selects_its_row(open_page, path):
    page = open_page(path)
    page.locator("#fact-table tbody tr").nth(5).locator("td").nth(1).click()
    press(page, "r")
    assert saved_decisions(page) == ([], [tuple(cells(page, "fact-table")[5][:3])])


def test_a_blocked_download_is_not_a_save(open_page, path):
    page = open_page(path, accept_downloads=False)
    press(page, "a")
    page.get_by_role("button", name="Save decisions").click()
    expect(page.get_by_role("status")).to_contain_text("not saved")
    page.get_by_role("button", name="No, show it as text").click()
    Path("typed.csv").write_text(page.get_by_label("The review file").input_value(), "utf-8")
    assert read_review("typed.csv").accepted == (selected(page),)
    page.get_by_role("button", name="I have the file").click()
    expect(page.get_by_role("status")).not_to_contain_text("not saved")


def test_decisions_outlast_a_reload_and_load_from_a_file(open_page, path):
    page = open_page(path)
    first = selected(page)
    press(page, "a")
    saved(page)
    page.get_by_role("button", name="I have the file").click()
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("1 accepted")
    page = open_page(path)
    expect(page.get_by_role("status")).to_contain_text("0 accepted")
    press(page, "ArrowDown", "r")
    page.locator("#file").set_input_files("review.csv")
    expect(page.get_by_role("status")).to_contain_text("1 accepted, 1 rejected")
    assert saved_decisions(page) == ([first], [selected(page)])


def test_firefox_keeps_loads_and_saves_decisions(firefox, path):
    given, downloaded = Path("given.csv").resolve(), Path("review.csv")
    given.write_text("decision,head,relation,tail\nreject,a001,p,b\n")
    firefox.navigate(Path(path).resolve().as_uri())
    head = firefox.find_element("css selector", "tr.open td:not(.figure)").text
    firefox.find_element("css selector", "tr.open .accept").click()
    firefox.refresh()
    firefox.find_element("id", "file").send_keys(str(given))
    waiting = Wait(firefox, timeout=60)
    waiting.until(lambda _: "1 accepted, 1 rejected" in firefox.find_element("id", "tally").text)
    firefox.find_element("id", "save").click()
    waiting.until(lambda _: downloaded.exists() and downloaded.stat().st_size)
    review = read_review(downloaded)
    assert (review.accepted, review.rejected) == (((head, "p", "b"),), (("a001", "p", "b"),))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "May\r\n\r\nHead;Relation;Tail;Decision\r\nZoë;p;b;Yes\r\n;;;".encode("utf-8-sig"),
            "Loaded 1 decision",
        ),
        (b"decision,head,relation,tail\naccept,a001,p,b\nmaybe,a002,p,b", 'not "maybe"'),
        ("decision,head,relation,tail\naccept,Zoë,p,b".encode("cp1252"), "not UTF-8"),
        (b"a,b,c", "needs the header"),
        ("decision,head,relation,tail\naccept,Zoe\u0308,p,b".encode(), "Loaded 1 decision"),
        (b'decision,head,relation,tail,note\naccept,a001,p,b,"\naccept,a002,p,b,"', "stray quote"),
    ],
)
def test_a_file_is_loaded_whole_or_not_at_all(open_page, path, content, message):
    Path("given.csv").write_bytes(content)
    page = open_page(path)
    page.locator("#file").set_input_files("given.csv")
    expect(page.get_by_role("alert")).to_contain_text(message)
    assert saved_decisions(page)[0] == [("Zoë", "p", "b")] * message.startswith("Loaded")


def test_undecided_facts_can_be_listed_alone(open_page, path):
    page = open_page(path)
    first = selected(page)
    press(page, "a")
    page.get_by_label("Undecided only").check()
    assert first not in [tuple(row[:3]) for row in cells(page, "fact-table")]
    press(page, "r")
    assert saved_decisions(page) == ([first], [selected(page)])


def test_typing_in_the_relation_chooser_decides_nothing(family_files, family_model, family_graph, open_page):
    family_model.report(family_graph, "page.html")
    page = open_page("page.html")
    page.get_by_label("Relation").focus()
    page.get_by_label("Relation").select_option(label="uncle")
    press(page, *"uncle")
    assert saved_decisions(page) == ([], [])
    page.get_by_label("Relation").focus()
    press(page, "ArrowDown", "a")
    assert saved_decisions(page) == ([tuple(cells(page, "fact-table")[0][:3])], [])
    assert selected(page)[1] == "uncle"


def test_search_ignores_accents_and_waits_for_the_last_key(open_page, path):
    page = open_page(path)
    page.clock.install()
    page.clock.pause_at(2**32)
    press(page, "/", *"zoe")
    assert len(cells(page, "fact-table")) == 100
    page.clock.run_for(1000)
    assert [row[0] for row in cells(page, "fact-table")] == ["Zoë"]


def test_a_rule_is_accepted_on_the_page_and_a_loaded_file_keeps_that(open_page, path):
    page, rule = open_page(path), "p(X,Y) <- q(X,A), r(A,Y)"
    tab(page, "Rules")
    page.get_by_label(f"Use {rule}").uncheck()
    page.get_by_label(f"Approve {rule}").check()
    expect(page.get_by_label(f"Use {rule}")).to_be_checked()
    page.locator("input[type=file]").set_input_files(SAMPLES / "review-4.csv")
    expect(page.locator("#notice")).to_contain_text("Loaded 2 decisions")
    review, loaded = read_review(saved(page)), read_review(SAMPLES / "review-4.csv")
    assert (review.rules_accepted, list(review.rules_off)) == (
        (rule, *loaded.rules_accepted),
        list(loaded.rules_off),
    )


def test_search_finds_examples_and_no_hidden_iri(open_page):
    lines = "".join(f":a{i} :p :b{i} ; :q :b{i} .\n" for i in range(12))
    labels = "".join(f':{name} <{RDFS.label}> "{name}" .\n' for name in ("new", "b1"))
    Path("g.ttl").write_text(f"@prefix : <http://hidden.example/> .\n{lines}{labels}:new :q :b1 .")
    graph = read("g.ttl")
    model = kg_lnn.learn(graph, targets="p")
    model.report(graph, "page.html", min_confidence=0.6)
    page = open_page("page.html")
    expect(page.locator("#fact-table tbody tr")).to_have_count(1)
    page.get_by_label("Search").fill("hidden")
    expect(page.locator("#fact-table tbody tr")).to_have_count(0)
    tab(page, "Rules")
    expect(page.get_by_label("Search")).to_have_value("")
    page.get_by_label("Search").fill(model.rules(graph=graph)[0].examples[0][0])
    expect(page.locator("#count")).to_have_text("1 match")
    expect(page.locator("#rule-table tbody tr")).to_have_count(1)


@pytest.mark.parametrize("template", [None, "uncle(X, Y) <- ?P(X, A), parent(A, Y)"])
def test_a_rule_that_is_off_is_still_seen_after_relearning(family_files, family_graph, open_page, template):
    Path("off.csv").write_text(f'decision,rule\noff,"{BEST}"')
    model = kg_lnn.learn(family_graph, targets="uncle", template=template, review="off.csv")
    assert not template or not any("brother(X,A)" in rule.text for rule in model.rules())
    model.report(family_graph, "page.html", review="off.csv")
    page = open_page("page.html")
    tab(page, "Rules")
    expect(page.get_by_label(f"Use {BEST}", exact=True)).not_to_be_checked()
    assert list(read_review(saved(page)).rules_off) == [BEST]


@pytest.mark.parametrize("width", [1280, 1000, 910, 800, 375])
def test_nothing_is_cut_covered_or_shrunk(open_page, path, width):
    page = open_page(path, width=width)
    press(page, *["ArrowDown"] * 30)
    row, panel = (page.locator(part).bounding_box() for part in ("tr.open", "#why"))
    expect(page.locator("tr.open")).to_be_in_viewport(ratio=0.95)
    assert row["x"] + row["width"] <= panel["x"] or row["y"] + row["height"] <= panel["y"]
    expect(page.locator("#why .node").nth(1)).to_have_text(LONG)
    parts = page.locator("html, #why, #why .node, #why .step, #fact-table")
    assert parts.evaluate_all("all => all.every((one) => one.scrollWidth <= one.clientWidth)")
    assert parts.evaluate_all("all => all.every((one) => parseFloat(getComputedStyle(one).fontSize) > 12)")
    tab(page, "Rules")
    assert page.locator("#rule-table tbody td").nth(1).bounding_box()["width"] > min(300, 0.4 * width)
    for word in ("Support", "Confidence", "examples"):
        expect(page.locator("#rules > .note")).to_contain_text(word)


@pytest.mark.parametrize("width", [1280, 375])
def test_duplicates_stand_side_by_side_with_what_differs(open_page, width):
    graph = graph_of(
        ":ID,name,town\nn1,Acme,<b>Ely\nn2,Acme Inc.,<b>Ely\nn3,Zeta,York", [("n1", "owns", "n3")]
    )
    kg_lnn.resolve(graph).model.report(graph, "same.html")
    page = open_page("same.html", width)
    rows = page.locator(".records tr").evaluate_all(
        "rows => rows.map((row) => [...row.cells].map((cell) => cell.innerText))"
    )
    assert rows == [
        ["", "n1", "n2"],
        ["name", "Acme", "Acme Inc."],
        ["town", "<b>Ely", "<b>Ely"],
        ["→ owns", "Zeta", "–"],
    ]
    assert page.locator(".records mark").all_inner_texts() == ["Inc"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    press(page, "r")
    assert not kg_lnn.resolve(graph, review=saved(page))


def test_a_loaded_file_wins_names_what_it_changed_and_can_be_taken_back(open_page, path):
    page = open_page(path)
    first = selected(page)
    press(page, "a")
    Path("newer.csv").write_text(
        f"decision,head,relation,tail\nreject,{','.join(first)}\naccept,no,such,fact", "utf-8"
    )
    page.locator("#file").set_input_files("newer.csv")
    expect(page.get_by_role("alert")).to_contain_text(f"changes your decision on p({first[0]}, b)")
    expect(page.get_by_role("alert")).to_contain_text("matches 1 of them, such as no such fact")
    expect(page.locator("tr.open .reject")).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="Keep mine").click()
    assert saved_decisions(page) == ([first, ("no", "such", "fact")], [])


def test_a_rejected_fact_can_be_seen_and_taken_back(family_files, family_model, family_graph, open_page):
    fact = next(iter(family_model.infer(family_graph)))
    Path("no.csv").write_text(
        f"decision,head,relation,tail\nreject,{fact.head},{fact.relation},{fact.tail}", "utf-8"
    )
    family_model.report(family_graph, "page.html", review="no.csv")
    page = open_page("page.html")
    page.get_by_label("Search").fill(f"{fact.head} {fact.relation} {fact.tail}")
    page.locator(".reject[aria-pressed=true]").click()
    assert saved_decisions(page) == ([], [])


def test_ones_place_outlasts_a_filter_another_tab_and_a_reload(open_page, path):
    page = open_page(path)
    press(page, *["ArrowDown"] * 121)
    following = selected(page)
    press(page, "ArrowUp", "a")
    page.get_by_label("Undecided only").check()
    tab(page, "Rules")
    tab(page, "Inferred facts")
    assert selected(page) == following
    page.reload()
    assert selected(page) == following
    expect(page.locator("tr.open")).to_be_in_viewport()
    expect(page.locator("#count")).to_have_text("150 listed, 149 undecided")


def test_sorting_starts_at_the_top(open_page, path):
    page = open_page(path)
    page.locator("#fact-table").evaluate("table => (table.scrollTop = 1500)")
    page.get_by_role("button", name="head", exact=True).click()
    assert page.locator("#fact-table").evaluate("table => table.scrollTop") == 0


def test_a_double_click_is_one_decision(open_page, path):
    page = open_page(path)
    page.locator("tr.open .accept").dblclick()
    assert saved_decisions(page) == ([selected(page)], [])


def test_rules_and_their_absence_are_explained(open_page):
    shared = [(f"m{i}", "q", end) for i in range(3) for end in "ab"]
    graph = read([*shared, ("x", "p", "y")])
    theory_model(["p(X,Y) <- at least 2 (q(A,X), q(A,Y))"]).report(graph, "page.html", min_confidence=0.2)
    page = open_page("page.html")
    assert len({"m0", "m1", "m2"}.intersection(page.locator("#why .node").all_inner_texts())) == 2
    tab(page, "Rules")
    expect(page.locator("#rule-table")).to_contain_text("If in at least 2 ways")
    tab(page, "Quality")
    expect(page.locator("#relation-table")).to_contain_text("No MRR")
    kg_lnn.learn(graph, targets="p").report(graph, "none.html")
    tab(page := open_page("none.html"), "Rules")
    page.get_by_label("Relation").select_option(label="p")
    expect(page.locator("#rule-table")).to_contain_text("No rule: it has only one fact")
