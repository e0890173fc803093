"""Chromium, and one server for a module's tests. An error in the console fails the test."""

import os
import sqlite3
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from doggedly.testing import ScriptedModel
from tests.server.serving import TOKEN, serving
from tests.support.needs import need
from tests.support.sandbox import sandbox_name

MARKUP = '<img src="x" onerror="document.title = 1"><b id="planted">bold</b>'
PHONE = {"width": 360, "height": 740}
DESK = Path(__file__).parents[2] / "examples/shop/desk.toml"
MOST_CALLS = 20


def pay(order_id: int, amount: float, memo: str = "") -> str:
    return f"Paid {amount} for {order_id}."


class Stage:
    """The shared server. Each test gives it a model of its own."""

    def __init__(self, folder, stack):
        self.folder, self._stack, self.model, self.api = folder, stack, None, None

    def play(self, model, **options):
        self.model = model if isinstance(model, ScriptedModel) else ScriptedModel(model, **options)
        if self.api is None:  # only now is the environment that of a test
            allowed = {"repositories": [self.folder], "folders": [self.folder], "desk": DESK}
            allowed |= {"tools": [f"{__name__}:pay"], "approve": ["pay"]}
            settings = {"sandbox": sandbox_name(), "max_calls": MOST_CALLS}
            self.home = os.environ["DOGGEDLY_HOME"]
            relay = ScriptedModel(lambda request: self.model.send(request))
            self.api = self._stack.enter_context(serving(model=relay, settings=settings, **allowed))
        return self.api


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with ExitStack() as stack:
        yield Stage(tmp_path_factory.mktemp("served"), stack)


@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium")
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context() as context:
        context.set_default_timeout(90_000)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda said: errors.append(said.text) if said.type == "error" else None)
        yield page
        assert page.locator("#planted, main img").count() == 0
    assert [error for error in errors if not error.startswith("Failed to load resource")] == []


@pytest.fixture
def refunds(tmp_path, monkeypatch):
    """Gives the shop a database of its own, and reads what it has paid."""
    monkeypatch.setenv("SHOP_DB", str(tmp_path / "shop.db"))
    monkeypatch.setattr(sys, "path", [*sys.path])

    def read():
        with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
            return db.execute("SELECT * FROM refunds").fetchall()

    return read


def visit(page, api, place="#/"):
    page.goto(f"{api.url}/#token={TOKEN}")
    expect(page.locator("h1")).to_be_visible()
    page.goto(f"{api.url}/{place}")


def open_run(page, api, *started, **more):
    run_id = api.start(*started, **more)
    api.reaches(run_id)
    visit(page, api, f"#/runs/{run_id}")
    return run_id


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def badges(page):
    return page.locator(".named .badge")


def fits(page):
    page.set_viewport_size(PHONE)
    return page.locator("html").evaluate("html => html.scrollWidth <= html.clientWidth")
