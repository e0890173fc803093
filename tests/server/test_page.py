"""Builds, reports and steering, in Chromium."""

import re
import shlex
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from doggedly.base.errors import ProviderError
from doggedly.testing import ScriptedModel
from tests.server.browsing import MARKUP, badges, button, fits, open_run, visit
from tests.server.serving import TOKEN, serving
from tests.support import research
from tests.support.graphs import agent, confirm, speak
from tests.support.repos import write_files
from tests.support.sandbox import sandbox_name
from tests.support.squad import calc_repo, code, honest, task, writes


@pytest.mark.slow
def test_a_build_from_the_form_to_its_diff(page, stage):
    repo = calc_repo(stage.folder / "whole")
    script = honest(task("one"), task("spare"))
    script["coder:one"] = [writes({"one.py": f"def one(x):\n    return x * 3  # {MARKUP}\n"})]
    api = stage.play(script)
    visit(page, api)
    page.get_by_role("link", name="New run").click()
    page.get_by_role("radio", name="build").check()
    assert TOKEN not in page.url
    page.get_by_role("textbox", name="Goal").fill(f"Add one. {MARKUP}")
    page.get_by_role("textbox", name="Repo").fill(str(repo))
    button(page, "Start").click()

    page.get_by_text("Edit before approving").click()
    expect(page.locator(".node[aria-current] text")).to_have_text("approve")
    button(page, "Remove this task").last.click()
    page.get_by_label("Description").fill("Add one(x), which triples x.")
    page.get_by_label("Depends on").fill("spare")
    page.get_by_label("Note").fill("Keep it short.")
    button(page, "Approve with my changes").click()
    expect(page.locator(".problem:not(:empty)")).to_contain_text("depends on `spare`")
    assert fits(page)
    page.get_by_label("Depends on").fill("")
    button(page, "Approve with my changes").click()

    expect(badges(page)).to_have_text(["succeeded", "proven"])
    expect(page.locator(".receipt")).to_contain_text("Add one(x), which triples x.")
    assert "Keep it short." in str(stage.model.requests[-1].messages)
    expect(page.locator(".diff .added", has_text=MARKUP).locator(".keyword")).to_have_text("return")
    with page.expect_download() as download:
        button(page, "Download the patch").click()
    assert "+def one(x):\n" in download.value.path().read_text()
    assert fits(page)

    page.get_by_role("tab", name="Timeline").click()
    for row, shown in [
        (page.locator("[data-kind=call]", has_text="coder:"), ["which triples x.", MARKUP]),
        (page.locator("[data-kind=tests]").first, ["1 passed"]),
    ]:
        row.locator("summary").first.click()
        for text in shown:
            expect(row).to_contain_text(text)
    assert fits(page)
    page.get_by_role("tab", name="Timeline").press("ArrowRight")
    expect(page.get_by_role("cell", name="reviewer")).to_be_visible()
    assert fits(page)


def test_verify_marks_its_evidence_on_the_changed_lines(page, stage):
    repo = calc_repo(stage.folder / "judged")
    halve = "def halve(x):\n    if x < 0:\n        return 0\n    return x / 2\n"
    test = "from halves import halve\n\n\ndef test_halve():\n    assert halve(4) is not None\n"
    write_files(repo, {"halves.py": halve, "tests/test_halves.py": test})
    visit(page, stage.play([]), "#/new?agent=verify")
    page.get_by_role("textbox", name="Repo").fill(str(repo))
    page.get_by_text("More options").click()
    page.get_by_label("uncommitted work").check()
    button(page, "Start").click()
    expect(badges(page)).to_have_text(["succeeded", "checked"])
    expect(page.locator(".diff .untested")).to_have_text([re.compile("not run +return 0")])
    expect(page.locator("tr:has-text('x / 2') + .remark").first).to_contain_text("No test catches")
    assert fits(page)


@pytest.mark.slow
def test_a_failed_build_shows_no_success_and_shows_the_attempt(page, stage):
    script = honest(task("one"), task("two", "one")) | {"coder:two": [writes(code("two", 99))]}
    request = {"goal": "Both.", "repo": str(calc_repo(stage.folder / "half")), "attempts": 1}
    open_run(page, stage.play(script), "build", request, yes=True)
    expect(page.locator(".attempt")).to_contain_text("return x * 99")
    expect(badges(page)).to_have_text(["failed"])
    expect(page.get_by_role("tabpanel")).to_contain_text("--partial")

    stage.play(honest(task("two")))
    page.get_by_label("Try again with a hint").fill("Multiply by three.")
    button(page, "Send").click()
    expect(badges(page)).to_have_text(["succeeded", "proven"])
    expect(page.locator("li.words")).to_have_text(["Both. failed", "Multiply by three. succeeded"])

    stage.play(honest(task("six")) | {"coder:six": [writes(code("six", 98))]})
    page.get_by_label("Follow-up").fill("And six.")
    button(page, "Send").click()
    expect(page.locator(".attempt")).to_contain_text("return x * 98")
    expect(page.locator(".receipt")).to_contain_text(re.compile("this earlier result stands.*Proof: proven"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("presses", "status", "done", "states"),
    [
        (["Stop the run"], "failed", ["one", "two"], ["done", "done", "stopped"]),
        (["Cancel", "Cancel the run"], "cancelled", ["one"], ["done", "stopped", "not started"]),
    ],
)
def test_a_stopped_builds_work_is_shown_and_can_be_taken(page, tmp_path, presses, status, done, states):
    model = ScriptedModel(honest(task("one"), task("two", "one"), task("three", "two")))
    repo, quick = calc_repo(tmp_path), {"sandbox": sandbox_name(), "mutants": 0, "coverage": False}
    calls = 1 + 3 * len(done)  # the planner, then a tester, a coder and a reviewer for each task
    with serving(model=model, settings=quick, repositories=[repo]) as api:
        run_id = api.start("build", {"goal": "All.", "repo": str(repo)}, yes=True, budget={"calls": calls})
        visit(page, api, f"#/runs/{run_id}")
        button(page, "Stop the run").wait_for(timeout=240_000)
        for name in presses:
            button(page, name).click()
        expect(badges(page)).to_have_text([status])
        expect(page.locator(".tasks .badge")).to_have_text(states)
        expect(page.locator(".diff")).to_contain_text([f"def {name}(x)" for name in done])
        expect(page.get_by_role("tabpanel")).not_to_contain_text("no result")
        advice = page.get_by_text(re.compile("^doggedly apply .* --partial")).first.inner_text()
        button(page, "Fork").click()
        expect(page.locator("dialog option")).to_contain_text(["one: tester", "one: coder", "one: reviewer"])
        expect(page.locator("dialog option", has_text="think")).to_have_count(0)

    subprocess.run([sys.executable, "-m", *shlex.split(advice, comments=True)], check=True)
    assert {file.stem for file in repo.glob("*.py")} == {"calc", *done}


@pytest.mark.slow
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
        expect(badges(page)).to_have_text("succeeded")
        assert api.run("needy")["output"] == {"said": [False, "first", True]}

        button(page, "Fork").press("Enter")
        page.get_by_label("Hint").fill("Be brief.")
        button(page, "Start the fork").press("Enter")
        expect(page).to_have_url(re.compile("/runs/mine-"))
        expect(badges(page)).to_have_text("waiting")
        expect(page.locator(".facts", has_text="Forked from")).to_contain_text("with the hint: Be brief.")
        expect(page.get_by_role("link", name="needy")).to_be_visible()
        assert "Be brief." in str(model.requests[-1].messages)
        button(page, "Cancel").press("Enter")
        button(page, "Cancel the run").press("Enter")
        expect(badges(page)).to_have_text("cancelled")
    page.get_by_role("link", name="Runs").click()
    expect(page.locator("#offline")).to_contain_text("does not answer")


@pytest.mark.slow
def test_a_long_timeline(page):
    async def chatter(context):
        for number in range(510):
            await context.emit("row", f"row {number}")

    with serving(agent(chatter)) as api:
        open_run(page, api)
        page.get_by_role("tab", name="Timeline").click()
        button(page, "Show earlier (12 events)").click()
        expect(page.locator("[data-kind=row] .said")).to_have_text([f"row {n}" for n in range(510)])


@pytest.mark.slow
def test_research_asks_when_told_to_and_its_report_leads_to_its_quotes(page, stage):
    (docs := stage.folder / "docs").mkdir()
    research.write_docs(docs)
    (docs / "bridge.md").write_text(f"# Arden Bridge\n\n{research.BRIDGE} {MARKUP}\n")
    writer = {"answer": {"text": "Voss won the Nobel Prize.", "claims": [1]}}
    api = stage.play(research.scripted(research.plan(research.step("bridge", "Arden Bridge")), writer=writer))
    visit(page, api, "#/new")
    page.get_by_role("radio", name="research").check()
    page.get_by_role("textbox", name="Question").fill(research.QUESTION)
    page.get_by_label("Docs").fill(str(docs))
    page.get_by_text("More options").click()
    page.get_by_role("checkbox", name=re.compile("plan")).check()  # there is only one
    assert fits(page)
    button(page, "Start").click()
    page.get_by_label("Note").fill("Mind the dates.")
    button(page, "Approve").click()
    button(page, "Quote 1").first.click()
    expect(page.locator(".quotes li:focus blockquote")).to_contain_text(f"{research.BRIDGE} {MARKUP}")
    expect(page.locator(".report mark")).to_contain_text("unverified")
    assert "Mind the dates." in str(stage.model.requests[-1].messages)
    assert fits(page)
