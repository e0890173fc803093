"""The draft, its checks, its one rewriting, and follow-ups."""

import pytest

import doggedly
from tests.support.research import (
    BRIDGE,
    VOSS,
    findings,
    judging,
    plan,
    prompts,
    research,
    said,
    scripted,
    statuses,
    step,
)
from tests.support.sites import Page

SEARCH = plan(step("s1", "Arden Bridge"))


def in_turn(*replies):
    left = list(replies)
    return lambda _: left.pop(0)


def report(answer, *sentences, **section):
    return {"answer": answer, "sections": [{"heading": "More", "sentences": list(sentences), **section}]}


async def follow_up(model, run, text):
    async with doggedly.Client(model=model) as client:
        await client.reply(run.id, text)
        return await client.work(run.id)


async def test_a_failed_sentence_goes_back_once_with_its_reason(docs):
    famous, good = said("Voss was famous in Lisbon.", 2), said("Voss came from Lisbon.", 2)
    writer = in_turn(report(said("In 1875", 2), famous, good), report(said("In 1890", 2), famous, good))
    model = scripted(SEARCH, writer=writer, critic=judging("famous"))
    output = (await research(model, docs=docs)).output
    assert all(
        why in prompts(model, "writer")[1] for why in ("1875: not in its quotes", "Not in the quotes.")
    )
    assert (output["answer"], output["body"][1]["sentences"]) == ("In 1890", [good | {"unverified": False}])
    assert output["removed"] == [{"text": famous["text"], "reason": "Not in the quotes."}]
    assert ["famous" in prompt for prompt in prompts(model, "critic")] == [True, False]


async def test_a_quote_that_was_cut_from_its_sentence_is_judged_with_the_rest(tmp_path):
    (tmp_path / "a.md").write_text("Nobody at the Arden Bridge is liable for delays.")
    cut = "the Arden Bridge is liable for delays."
    model = scripted(
        SEARCH, researcher=findings(cut), writer={"answer": said(cut, 1)}, critic=judging("liable")
    )
    assert (await research(model, docs=[str(tmp_path)])).output["answer"] == ""
    assert "Nobody at [Q1]" in prompts(model, "critic")[0]


async def test_arithmetic_is_kept_and_shown(docs):
    model = scripted(SEARCH, writer={"answer": said("Voss was 42 when it opened.", 1, 2)}, critic=judging())
    output = (await research(model, docs=docs)).output
    assert (output["answer"], output["calculations"]) == ("Voss was 42 when it opened.", ["1932 - 1890 = 42"])
    assert "1932 - 1890 = 42" in prompts(model, "critic")[0]


async def test_quoted_words_may_come_from_anywhere_in_a_cited_source(docs, tmp_path):
    (tmp_path / "voss.md").write_text(f"{VOSS} She called it her iron poem.")
    writer = report(said("Voss named it her “iron poem”.", 1), said("Voss named it her “steel hymn”.", 1))
    model = scripted(SEARCH, researcher=findings(VOSS), writer=writer, critic=judging())
    output = (await research(model, docs=docs)).output
    assert ("iron poem" in output["answer"], len(output["removed"])) == (True, 1)


async def test_words_that_share_nothing_with_their_quote_never_pass_unmarked(docs):
    reader = {"findings": [{"claim": "Penguins fly south.", "quote": VOSS}]}
    model = scripted(SEARCH, researcher=reader, writer={"answer": said("Penguins fly.", 1)}, critic=judging())
    output = (await research(model, "Do penguins fly?", docs=docs)).output
    assert (output["claims"][0]["text"], output["body"][0]["sentences"][0]["unverified"]) == (VOSS, True)


async def test_a_report_has_a_title_tables_and_lists_in_the_language_asked_for(docs):
    rows = [["Brücke", said("1932", 1)], ["Voss", said("1899", 2)]]
    writer = report(
        said("1890", 2),
        bullets=[said("Geboren in Lissabon.", 2)],
        table={"columns": ["Was", "Jahr"], "rows": rows},
    )
    writer |= {"title": "Die Brücke", "language": "de", "labels": {"answer": "Antwort", "sources": "Quellen"}}
    output = (await research(scripted(SEARCH, writer=writer, critic=judging()), docs=docs)).output
    expected = [
        "# Die Brücke",
        "## Antwort",
        "- Geboren in Lissabon. [2]",
        "| Brücke | 1932 [1] |",
        "| Voss | — |",
    ]
    assert [line for line in output["report"].splitlines() if line in expected] == expected
    assert output["removed"][0]["text"] == "Voss, Jahr: 1899"


async def test_a_difference_that_the_report_explains_is_no_disagreement(tmp_path):
    for year, days in ((2023, 45), (2024, 30)):
        (tmp_path / f"{year}.md").write_text(f"Arden Bridge invoices are due within {days} days.")
    for cited, pairs in (([1], [[1, 2]]), ([1, 2], [])):
        model = scripted(
            SEARCH, writer={"answer": said("Invoices have a deadline.", *cited)}, critic=judging()
        )
        output = (await research(model, docs=[str(tmp_path)])).output
        assert (output["disagreements"], "2023.md and 2024.md differ" in output["report"]) == (
            pairs,
            not pairs,
        )


async def test_a_table_written_as_markdown_is_still_a_table(docs):
    writer = report(said("1890", 2), said("| What | Year |\n|---|---|\n| Bridge | 1932 |", 1))
    output = (await research(scripted(SEARCH, writer=writer, critic=judging()), docs=docs)).output
    assert "| Bridge [1] | 1932 [1] |" in output["report"].splitlines()


async def test_a_report_that_is_too_long_goes_back(docs):
    writer = in_turn(report(said(VOSS, 2), said(BRIDGE, 1)) | {"max_words": 10}, {"answer": said(VOSS, 2)})
    model = scripted(SEARCH, writer=writer)
    assert len((await research(model, docs=docs)).output["body"]) == 1
    assert "has 20 words, and 10 were asked for" in prompts(model, "writer")[1]


@pytest.mark.slow
async def test_a_follow_up_reuses_the_evidence_and_revises_the_report(docs):
    writer = in_turn({"answer": said("In 1890.", 2)}, report(said("Milk.", 3), said("In 1890.", 2)))
    model = scripted(SEARCH, plan(step("s1", "cheddar")), writer=writer, critic=judging())
    first = await research(model, docs=docs, max_steps=1)
    run = await follow_up(model, first, "And what is cheddar made from?")
    assert (run.output["answer"], statuses(run)) == ("Milk.", {"s1": "succeeded", "s2": "succeeded"})
    assert (run.output["claims"][:2], len(prompts(model, "researcher"))) == (first.output["claims"], 2)
    assert all(words in prompts(model, "writer")[1] for words in ("In 1890.", "Follow-up 1: And what"))
    assert run.output["steps"][1]["round"] > 0, "it was planned after sources were read"


async def test_a_follow_up_with_no_answer_leaves_the_earlier_report_on_offer(docs):
    drafts = {
        "Follow-up 2": {"answer": said("Born in 1890.", 2)},
        "Follow-up 1": "Not JSON.",
        "": {"answer": said("In 1890.", 2)},
    }
    model = scripted(
        SEARCH, writer=lambda asked: next(drafts[key] for key in drafts if key in asked), critic=judging()
    )
    run = await follow_up(model, await research(model, docs=docs), "Shorter.")
    assert (run.status, run.accepted["answer"]) == ("failed", "In 1890.")
    run = await follow_up(model, run, "Longer.")
    assert (run.status, run.output["answer"]) == ("succeeded", "Born in 1890.")
    assert "In 1890." in prompts(model, "writer")[-1]


@pytest.mark.slow
async def test_a_follow_up_on_a_failed_run_tries_again(site):
    site.pages["/a"] = [Page(status=404), BRIDGE]
    again = plan(step("a", f"{site.url}/a", tool="fetch_url"))
    model = scripted(again, again)
    run = await research(model, urls=[f"{site.url}/a"], allow_private=True, on_error="abort")
    assert run.status == "failed"
    run = await follow_up(model, run, "It is back now.")
    assert (run.status, run.output["claims"][0]["quote"]) == ("succeeded", BRIDGE)


async def test_a_small_model_searches_for_the_follow_up(docs):
    answers = {"researcher": in_turn({"answer": "1890"}, {"answer": "milk"})}
    model = scripted(window=8192, tools=False, **answers)
    run = await follow_up(model, await research(model, docs=docs), "What is cheddar made from?")
    assert run.output["answer"] == "milk"
