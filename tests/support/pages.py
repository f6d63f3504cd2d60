"""What a reviewer does on the review page."""

from kg_lnn._review.decisions import read_review


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def tab(page, name):
    page.locator("nav").get_by_role("button", name=name).click()


def saved(page, act=None):
    with page.expect_download() as download:
        (act or page.get_by_role("button", name="Save decisions").click)()
    download.value.save_as("review.csv")
    return "review.csv"


def saved_decisions(page):
    review = read_review(saved(page))
    return list(review.accepted), list(review.rejected)


def cells(page, table):
    return page.locator(f"#{table} tbody tr").evaluate_all(
        "rows => rows.map((row) => [...row.cells].map((cell) => cell.innerText))"
    )


def selected(page):
    return tuple(page.locator("tr.open td:not(.figure)").all_inner_texts())
