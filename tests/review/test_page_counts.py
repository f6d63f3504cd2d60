"""The review page's figures equal those of `infer`."""

from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.pages import cells, tab

from kg_lnn.connectors import read

BEST = "uncle(X,Y) <- brother(X,A), parent(A,Y)"


@pytest.mark.parametrize("targets", [None, ["aunt", "uncle"]])
@pytest.mark.parametrize("review", [None, "off.csv"])
@pytest.mark.parametrize("tested", [[], ["aunt"]])
def test_every_count_is_that_of_infer(
    family_files, family_model, family_graph, open_page, targets, review, tested
):
    first = next(iter(family_model.infer(family_graph, targets="aunt")))
    Path("off.csv").write_text(
        f'decision,head,relation,tail,rule\noff,,,,"{BEST}"\nreject,{first.head},aunt,{first.tail},'
    )
    test = [fact for fact in read("missing.tsv") if fact[1] in tested]
    family_model.report(family_graph, "page.html", targets=targets, review=review, test=test)
    page = open_page("page.html")
    for label, chosen in (("All", targets), ("uncle", "uncle")):

        def count(least, chosen=chosen):
            return len(
                list(family_model.infer(family_graph, targets=chosen, review=review, min_confidence=least))
            )

        page.get_by_label("Relation").select_option(label=label)
        tab(page, "Inferred facts")
        expect(page.locator("#facts-note")).to_contain_text(f"{count(0.6)} new fact")
        tab(page, "Quality")
        points = cells(page, "curve-table")[::2]
        assert [int(row[1].replace(",", "")) for row in points] == [count(float(row[0])) for row in points]
        assert sum(int(row[-1]) for row in cells(page, "relation-table")) == count(0.6)


def test_warnings_about_the_test_facts_are_on_the_page(family_files, family_model, family_graph, open_page):
    test = [next(iter(read("missing.tsv"))), ("Ada Cost", "aunt", "Dev Costa")]
    family_model.report(family_graph, "page.html", test=test)
    page = open_page("page.html")
    tab(page, "Quality")
    for text in ("Ada Cost", "have no test fact"):
        expect(page.locator(".warning", has_text=text)).to_be_visible()
    expect(page.locator(".stale")).to_be_hidden()
    tab(page, "Rules")
    page.get_by_label(f"Use {BEST}", exact=True).click()
    tab(page, "Quality")
    expect(page.locator(".stale")).to_be_visible()


def test_a_test_fact_that_the_graph_holds_is_no_miss(family_files, family_model, family_graph, open_page):
    test, tables = list(read("missing.tsv")), []
    for stored in ([], list(family_graph)[:50]):
        family_model.report(family_graph, "page.html", test=[*test, *stored])
        tab(page := open_page("page.html"), "Quality")
        tables.append(cells(page, "curve-table"))
    assert tables[0] == tables[1]
    expect(page.locator(".warning", has_text="leave out the test facts")).to_be_visible()
