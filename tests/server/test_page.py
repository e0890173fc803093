"""The page, in Chromium. Any error in its console, such as a breach of its policy, fails the test."""

import json
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from doggedly.core.errors import ProviderError
from doggedly.testing import ScriptedModel
from tests.server.serving import TOKEN, serving
from tests.support import research
from tests.support.graphs import agent, confirm, speak
from tests.support.needs import need
from tests.support.repos import make_repo
from tests.support.sandbox import sandbox_name

MARKUP = '<img src="x" onerror="document.title = 1"><b id="planted">bold</b>'
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium")
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_page() as page:
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda said: errors.append(said.text) if said.type == "error" else None)
        yield page
        assert page.locator("#planted, main img").count() == 0
    assert [error for error in errors if not error.startswith("Failed to load resource")] == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def status(page):
    return page.locator(".named .badge").first


def fits(page):
    page.set_viewport_size(PHONE)
    return page.locator("html").evaluate("html => html.scrollWidth <= html.clientWidth")


def test_a_build_from_the_form_to_its_diff(page, tmp_path):
    old, new = "def add(a, b):\n    return a - b\n", f"def add(a, b):\n    return a + b  # {MARKUP}\n"
    test = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
    repo = make_repo(tmp_path / "repo", {"calc.py": old, "test_old.py": test.replace("3) == 5", "0) == 2")})
    task = {"id": "add", "description": MARKUP, "kind": "behaviour", "files": ["calc.py"], "depends_on": []}
    script = {
        "planner": [{"tasks": [task]}],
        "tester": [f"test_calc.py\n```\n{test}```"],
        "coder": [f"calc.py\n```\n{new}```"],
        "reviewer": [{"verdict": "approve", "notes": MARKUP}],
    }
    model = ScriptedModel(script, tools=False)
    with serving(model=model, repositories=[repo], settings={"sandbox": sandbox_name()}) as api:
        page.goto(f"{api.url}/#token={TOKEN}")
        page.get_by_role("link", name="Start the first one").click()
        assert TOKEN not in page.url
        page.get_by_role("textbox", name="Goal").fill(f"Mend add. {MARKUP}")
        button(page, "Start").click()

        page.get_by_text("Edit before approving").click()
        expect(page.locator(".node[aria-current] text")).to_have_text("approve")
        editor = page.get_by_label("Edited value")
        plan = json.loads(editor.input_value())
        editor.fill("{")
        button(page, "Approve").click()
        expect(page.get_by_text("The edit is not valid JSON")).to_be_visible()
        plan["tasks"][0]["description"] = "Make add add."
        editor.fill(json.dumps(plan))
        button(page, "Approve").click()

        expect(page.locator(".named .badge")).to_have_text(["succeeded", "proven"])
        expect(page.locator(".receipt")).to_contain_text("Make add add.")
        expect(page.locator(".diff .added").first).to_contain_text(MARKUP)
        expect(page.locator(".diff .removed .keyword")).to_have_text("return")
        with page.expect_download() as download:
            button(page, "Download the patch").click()
        assert "-    return a - b\n" in download.value.path().read_text()
        assert fits(page)

        page.get_by_role("tab", name="Timeline").click()
        for row, shown in [
            (page.locator("[data-kind=call]", has_text="coder:"), ["Make add add.", MARKUP]),
            (page.locator("[data-kind=tests]", has_text="1 failed").first, ["test_calc.py::test_add"]),
        ]:
            row.locator("summary").first.click()
            for text in shown:
                expect(row).to_contain_text(text)
        assert fits(page)
        page.get_by_role("tab", name="Timeline").press("ArrowRight")
        expect(page.get_by_role("cell", name="reviewer")).to_be_visible()
        assert fits(page)


def test_steering_by_keyboard(page):
    model = ScriptedModel([ProviderError("wait_for_quota", MARKUP), "first", "second"])
    with serving(agent(confirm, speak, confirm), model=model) as api:
        api.reaches(api.start(id="needy"))
        api.act(api.start(id="newer"), "cancel")
        page.goto(api.url)
        for token in ("wrong", TOKEN):
            expect(page.get_by_text("refused that token")).to_have_count(int(token == TOKEN))
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
        expect(page.locator(".runs strong")).to_have_text(["needy", "newer"])
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)

        page.get_by_label("Note").fill("No.")
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.locator(".reason")).to_have_text(MARKUP)
        button(page, "Resume").press("Enter")
        button(page, "Resume the run").press("Enter")
        button(page, "Approve").press("Enter")
        expect(status(page)).to_have_text("succeeded")
        assert api.run("needy")["output"] == {"said": [False, "first", True]}

        button(page, "Fork").press("Enter")
        page.get_by_label("Hint").fill("Be brief.")
        button(page, "Start the fork").press("Enter")
        expect(page).to_have_url(re.compile("/runs/mine-"))
        expect(status(page)).to_have_text("waiting")
        assert "Be brief." in str(model.requests[-1].messages)
        button(page, "Cancel").press("Enter")
        button(page, "Cancel the run").press("Enter")
        expect(status(page)).to_have_text("cancelled")
    page.get_by_role("link", name="Runs").click()
    expect(page.locator("#offline")).to_contain_text("does not answer")


def test_a_reply_and_a_long_timeline(page):
    async def chatter(context):
        for number in range(510):
            await context.emit("row", f"row {number}")

    with serving(agent(chatter), model=ScriptedModel([MARKUP, "Again."])) as api:
        long, talk = api.start(), api.start("ask", {"question": "Hello?"})
        page.goto(f"{api.url}/#token={TOKEN}")
        page.locator(".runs a", has_text=talk).click()
        expect(page.locator(".answer")).to_have_text(MARKUP)
        page.get_by_label("Reply").fill("More?")
        button(page, "Send").click()
        expect(page.locator(".answer")).to_have_text("Again.")

        api.reaches(long)
        page.goto(f"{api.url}/#/runs/{long}")
        expect(page.locator("h1")).to_have_text(long)
        page.get_by_role("tab", name="Timeline").click()
        button(page, "Show earlier (12 events)").click()
        expect(page.locator("[data-kind=row] .said")).to_have_text([f"row {n}" for n in range(510)])


def test_a_report_leads_to_its_quotes_and_marks_what_goes_beyond_them(page, tmp_path):
    research.write_docs(tmp_path)
    (tmp_path / "bridge.md").write_text(f"# Arden Bridge\n\n{research.BRIDGE} {MARKUP}\n")
    writer = {"answer": {"text": "Voss won the Nobel Prize.", "claims": [1]}}
    model = research.scripted(research.plan(research.step("bridge", "Arden Bridge")), writer=writer)
    with serving(model=model, folders=[tmp_path]) as api:
        page.goto(f"{api.url}/#token={TOKEN}")
        page.get_by_role("link", name="New run").click()
        page.get_by_role("radio", name="research").check()
        page.get_by_role("textbox", name="Question").fill(research.QUESTION)
        assert fits(page)
        button(page, "Start").click()
        button(page, "Quote 1").first.click()
        expect(page.locator(".quotes li:focus blockquote")).to_contain_text(f"{research.BRIDGE} {MARKUP}")
        expect(page.locator(".report mark")).to_contain_text("unverified")
        assert fits(page)
