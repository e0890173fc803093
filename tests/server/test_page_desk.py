"""Questions, conversations and the desk's queue, in Chromium."""

import pytest
from playwright.sync_api import expect

import doggedly
from doggedly.testing import ScriptedModel
from tests.server.browsing import DESK, MARKUP, MOST_CALLS, badges, button, fits, open_run, visit
from tests.server.serving import TOKEN, serve_command, serving
from tests.support.graphs import agent
from tests.support.servers import ModelServer

call = ScriptedModel.call
LONG_ID = 1234567890123456789
REFUND = [call("find_order", order_id=1001), call("issue_refund", order_id=1001, amount=249)]


@pytest.mark.slow
def test_a_double_click_answers_one_question(page):
    async def first(context):
        return (await context.ask("This?")).approved

    async def second(context):
        return (await context.ask("That?")).approved

    with serving(agent(first, second, parallel=True)) as api:
        run_id = open_run(page, api)
        expect(button(page, "Reject")).to_have_count(2)
        button(page, "Reject").first.click()
        expect(button(page, "Reject")).to_have_count(1)  # the other is now under the pointer
        page.mouse.down()
        page.mouse.up()
        button(page, "Reject").click(trial=True)  # waits until it can be clicked
        assert len(api.reaches(run_id)["approvals"]) == 1


@pytest.mark.slow
def test_an_edit_is_checked_kept_and_recorded_and_touches_nothing_else(page, stage):
    api = stage.play([call("pay", order_id=LONG_ID, amount=249, memo="a\r\nb"), "Paid."])
    run_id = open_run(page, api, "ask", {"question": "Pay."})
    for value in (None, {"order_id": 1, "amonut": 4}, {"order_id": 1, "amount": "12,50"}):
        assert api.act(run_id, "answer", approve=True, value=value).status_code == 422
    page.get_by_label("Note").fill("Only the lid.")
    for typed in ("null", "12,50"):
        page.get_by_label("Amount").fill(typed)
        button(page, "Approve with my changes").click()
        expect(page.locator(".problem:not(:empty)")).to_contain_text("Amount must be a number")
    page.reload()
    expect(page.get_by_label("Amount")).to_have_value("12,50")
    expect(page.get_by_label("Note")).to_have_value("Only the lid.")
    page.get_by_label("Amount").fill("40")
    page.keyboard.press("Enter")  # must not approve
    button(page, "Approve with my changes").click()

    expect(badges(page)).to_have_text(["succeeded"])
    page.get_by_role("tab", name="Timeline").click()
    approved = page.locator("[data-kind=answer] .said")
    expect(approved).to_contain_text(
        f'{{"order_id": {LONG_ID}, "amount": 40, "memo": "a\\r\\nb"}} Only the lid.'
    )
    expect(approved).not_to_contain_text("249")
    assert f"Paid 40.0 for {LONG_ID}." in stage.model.requests[-1].messages[-1].text


@pytest.mark.slow
def test_a_refund_is_shown_with_its_ticket_and_outlasts_a_cancellation(page, stage, refunds):
    api = stage.play({"router": ["refund"], "assistant": [*REFUND, "It is refunded.", REFUND[1]]})
    ticket = {"ticket": f"Hello,\nmy mixer is broken. {MARKUP[:44]}", "fields": {"sender": "bo@example.com"}}
    open_run(page, api, "triage", ticket)
    for text in ("my mixer is broken", "Sender: bo@example.com"):
        expect(page.locator(".message.person")).to_contain_text(text)
    expect(page.locator(".tool pre")).to_contain_text("signed for at the door")
    assert fits(page)
    button(page, "Approve").click()

    page.get_by_text("Add the customer's next message").click()
    page.get_by_label("The customer's next message").fill("Again!")
    button(page, "Send").click()
    expect(button(page, "Reject")).to_be_visible()
    button(page, "Cancel").click()
    button(page, "Cancel the run").click()
    expect(badges(page)).to_have_text(["cancelled"])
    expect(page.locator(".message.agent")).to_contain_text("It is refunded.")
    expect(page.get_by_role("tabpanel")).to_contain_text("Refunded 249.00 euros")
    assert refunds() == [(1001, 249)]


@pytest.mark.slow
def test_staff_work_through_the_queue(page, stage, refunds):
    api = stage.play({"router": ["person", "legal"], "summarizer": ["Wants a job.", "Has a lawyer."]})
    for name in ("job", "lawyer"):
        api.reaches(api.start("triage", {"subject": name}, id=name))
    visit(page, api)
    first = page.locator(".needy a").first
    expect(first.locator(".badge")).to_have_text(["needs staff", "urgent"])
    expect(first).to_contain_text("Has a lawyer.")
    first.click()
    page.get_by_label("Your answer").fill("We will call you.")
    button(page, "Answer as staff").click()
    expect(page.locator(".message.staff")).to_contain_text("We will call you.")
    expect(page.locator(".next")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("job")
    button(page, "Close without answering").click()
    expect(page.locator(".conversation")).to_contain_text("Staff closed the ticket")
    assert api.get("/api/runs?needs_person=true").json()["runs"] == []


def test_a_batchs_rows_are_approved_and_answered_with_their_tickets_in_view(page, stage, refunds, tmp_path):
    (tmp_path / "in.csv").write_text('text\n"Hello,\nmy mixer broke"\nI am suing you\n')
    api = stage.play(
        {"router": ["refund", "legal"], "assistant": [*REFUND, "Done."], "summarizer": ["Sues."]}
    )
    request = {"batch": tmp_path / "in.csv", "desk": DESK, "jobs": 1}
    run = doggedly.run("triage", request, model=stage.model, home=stage.home)
    visit(page, api, f"#/runs/{run.id}")
    for text in ("my mixer broke", "stand mixer"):
        expect(page.get_by_label("Open question")).to_contain_text(text)
    expect(page.get_by_label("Handed over")).to_contain_text("I am suing you")
    assert fits(page)
    button(page, "Approve").click()
    expect(badges(page)).to_have_text(["needs staff", "urgent"])
    page.get_by_label("Your answer").fill("We will call.")
    button(page, "Answer as staff").click()
    expect(badges(page)).to_have_text(["succeeded"])
    assert "We will call." in (tmp_path / "in-triaged.csv").read_text()


@pytest.mark.slow
def test_a_conversation_keeps_its_turns_and_its_markdown_is_safe(page, stage):
    said = f"**Bold** [site](https://example.com) [bad](javascript:x) ![](https://example.com/a.png) {MARKUP}"
    api = stage.play([said, "- one\n- two"])
    open_run(page, api, "ask", {"question": "Hello?"})
    page.get_by_label("Reply").fill("More?")
    button(page, "Send").click()
    expect(page.locator(".message")).to_contain_text(["Hello?", MARKUP, "More?", "two"])
    expect(page.locator(".answer strong, .answer li")).to_have_text(["Bold", "one", "two"])
    links = page.locator(".answer a").evaluate_all("links => links.map(link => link.href)")
    assert links == ["https://example.com/", "https://example.com/a.png"]


@pytest.mark.slow
def test_a_budget_offers_only_what_the_server_can_give(page, stage):
    api = stage.play(lambda request: call("search", number=len(request.messages)))
    run_id = open_run(page, api, "ask", {"question": "Go on.", "max_steps": 99}, budget={"calls": 13})
    expect(page.get_by_label("New limit, in calls")).to_have_value(str(MOST_CALLS))
    button(page, "Raise the budget").click()
    expect(page.locator(".question")).to_contain_text("This server allows no more")
    expect(page.locator(".question button")).to_have_text(["Stop the run"])
    (raised,) = (event["message"] for event in api.events(run_id) if event["kind"] == "answer")
    assert (str(MOST_CALLS) in raised, "26" in raised) == (True, False)
    button(page, "Stop the run").click()
    expect(badges(page)).to_have_text(["failed"])


@pytest.mark.slow
def test_back_and_a_new_tab_lose_nothing(page, stage):
    api = stage.play(["Hello."])
    run_id = api.start("ask", {"question": "Where am I?"})
    api.reaches(run_id)
    visit(page, api)
    page.get_by_label("Status").select_option("succeeded")
    expect(page.locator(".runs .badge:not([data-tone=succeeded])")).to_have_count(0)
    link = page.locator(".runs a", has_text=run_id)
    with page.context.expect_page() as opened:
        link.click(modifiers=["ControlOrMeta"])
    expect(opened.value.locator("h1")).to_have_text("Where am I?")
    opened.value.close()

    link.click()
    page.get_by_label("Reply").fill("Half a thought")
    page.go_back()
    expect(page.get_by_label("Status")).to_have_value("succeeded")
    expect(link).to_be_focused()
    page.go_forward()
    expect(page.get_by_label("Reply")).to_have_value("Half a thought")


@pytest.mark.slow
def test_a_restart_of_the_server_loses_nothing(page):
    with ModelServer(["Hello.", "Still here."]) as models:
        options = ["--model", "ollama:any", "--base-url", models.url]
        with serve_command(*options, DOGGEDLY_TOKEN=TOKEN) as (_, api):
            open_run(page, api, "ask", {"question": "Where am I?"})
            page.get_by_label("Reply").fill("Half a thought")
        expect(page.locator("#offline")).to_contain_text("does not answer")

        with serve_command(*options, "--port", str(api.base_url.port)) as (_, api):  # it makes a new token
            expect(page.locator("h1")).to_have_text("Sign in")
            page.goto(f"{api.url}/#token={api.headers['Authorization'].split()[1]}")
            expect(page.get_by_label("Reply")).to_have_value("Half a thought")
            expect(page.locator("#offline")).to_be_empty()
            button(page, "Send").click()
            expect(page.locator(".message.agent")).to_contain_text(["Hello.", "Still here."])


@pytest.mark.slow
def test_the_start_form_shows_what_is_wrong_in_its_own_words(page, stage):
    api = stage.play({"writer": ["Blue."], "critic": [{"notes": "", "verdict": "approve"}]})
    visit(page, api, "#/new?agent=research")
    page.get_by_role("textbox", name="Question").fill("Why?")
    page.get_by_label("Docs").fill("")
    button(page, "Start").click()
    expect(page.locator(".problem:not(:empty)")).to_contain_text("“Docs”")
    expect(page.locator(".problem:not(:empty)")).not_to_contain_text("--")

    page.get_by_role("radio", name="refine").check()
    page.get_by_role("textbox", name="Brief").fill("A colour.")
    page.get_by_role("textbox", name="Criteria").fill("Short\nTrue")
    page.get_by_text("More options").click()
    page.get_by_label("Most calls").fill(str(MOST_CALLS + 1))
    page.get_by_text("More options").click()
    button(page, "Start").click()
    expect(page.get_by_label("Most calls")).to_be_focused()
    page.get_by_label("Most calls").fill("")
    button(page, "Start").click()
    expect(page.locator(".message.agent")).to_contain_text("Blue.")
    assert "Short\nTrue" in stage.model.requests[0].messages[-1].text
