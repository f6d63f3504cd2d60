"""Real browsers, which reach nothing but local files."""

import shutil
from pathlib import Path

import pytest
from java import free_port
from marionette_driver.marionette import Marionette
from playwright.sync_api import sync_playwright

_CHROMIUM_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
_FIREFOX_OFFLINE = {
    "app.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "toolkit.telemetry.enabled": False,
}


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]} on PATH")


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="module")
def chromium(playwright):
    program = _program("chromium", "chromium-browser", "google-chrome")
    return playwright.chromium.launch(executable_path=program, args=_CHROMIUM_OFFLINE)


@pytest.fixture
def firefox(tmp_path):
    """It downloads into `tmp_path`. Playwright drives only its own builds, so this is Mozilla's driver."""
    downloads = {"browser.download.dir": str(tmp_path), "browser.download.folderList": 2}
    browser = Marionette(
        bin=_program("firefox-esr", "firefox"),
        headless=True,
        port=free_port(),
        prefs=_FIREFOX_OFFLINE | downloads,
        gecko_log=str(tmp_path / "firefox.log"),
    )
    browser.start_session({"strictFileInteractability": False})
    yield browser
    browser.quit(in_app=False)
    browser.cleanup()


@pytest.fixture
def open_page(chromium):
    """Each page is a new user's. A script error, an alert or a request for anything else fails the test."""
    pages, problems = [], []

    def opened(path, width=1280, **options):
        page = chromium.new_page(viewport={"width": width, "height": 720}, **options)
        page.on("pageerror", problems.append)
        page.on("dialog", lambda one: one.accept() if one.type == "beforeunload" else problems.append(one))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on(
            "request", lambda one: one.url.startswith(("file:", "blob:", "data:")) or problems.append(one.url)
        )
        page.goto(Path(path).resolve().as_uri())
        pages.append(page)
        return page

    yield opened
    for page in pages:
        page.close()
    assert not problems
