"""The review page's tab for the findings of `check`."""

import pytest
from playwright.sync_api import expect
from support.pages import cells, saved, tab
from support.ports import ERRORS, graph_with, with_all_errors


@pytest.mark.parametrize("width", [1280, 375])
def test_findings_are_explained_and_decided_on(ports_model, open_page, tmp_path, monkeypatch, width):
    monkeypatch.chdir(tmp_path)
    twin = [":twin a :Port", ':twin :name "Old Harbour"', ':p50 :name "old harbour"']
    remove, add = with_all_errors()
    ports_model.report(graph := graph_with(remove, [*add, *twin]), "page.html")
    findings, page = ports_model.check(graph), open_page("page.html", width)
    tab(page, f"Check ({len(findings)})")
    text = "\n".join(row[0] for row in cells(page, "finding-table"))
    wanted = (
        "For a Port, depth lies between",
        "Learned; it held in 120 of 120",
        "Nothing in the graph tells",
        "(p50)",
    )
    assert all(
        one in text for one in (*wanted, "expected, and absent", "doubt this most", "Suspected duplicate")
    )
    assert "http" not in text
    assert len(findings) >= len(ERRORS)
    assert page.locator("#check").evaluate("one => one.scrollWidth <= one.clientWidth")
    page.get_by_role("button", name="Dismiss").nth(0).click()
    page.get_by_role("button", name="Confirm").nth(1).click()
    page.get_by_label("Undecided only").check()
    expect(page.locator("#finding-table tbody tr")).to_have_count(len(findings) - 2)
    left = ports_model.check(graph, review=saved(page))
    assert {one.id: one.decision for one in left} == {
        one.id: "confirm" * (one is findings[1]) for one in findings[1:]
    }
    ports_model.report(graph, "again.html", review="review.csv")
    tab(page := open_page("again.html"), f"Check ({len(findings) - 2})")
    page.locator(".dismiss[aria-pressed=true]").click()
    assert len(ports_model.check(graph, review=saved(page))) == len(findings)
