import pytest
from langchain_core.messages import AIMessage

import doggedly
from doggedly.agents.refine import graph
from doggedly.models.model import Reply, Tokens
from doggedly.testing import ScriptedModel
from tests.support.graphs import begin
from tests.support.sandbox import sandbox_name


def verdict(word, score, notes="Fine."):
    return {"notes": notes, "score": score, "verdict": word}


async def refine(drafts, verdicts, **given):
    model = ScriptedModel({"writer": drafts, "critic": verdicts})
    async with doggedly.Client(model=model, sandbox=sandbox_name()) as client:
        run = await begin(client, "refine", {"brief": "A slogan.", "criteria": "Short."} | given)
    assert model.unused == []
    return run, [request.messages[-1].text for request in model.requests if request.role == "writer"]


async def test_each_revision_knows_the_lessons_so_far():
    verdicts = [
        verdict("reject", 3, "Too long."),
        verdict("reject", 5, "Too dull."),
        {"verdict": "Approve.", "notes": ""},
    ]
    run, prompts = await refine(["one", "two", "three"], verdicts)
    assert (run.status, run.output["text"], run.output["accepted"]) == ("succeeded", "three", True)
    assert all(part in prompts[2] for part in ("Short.", "two", "Too long.", "Too dull."))


async def test_out_of_rounds_fails_with_the_best_draft():
    run, _ = await refine(["one", "two", "three"], [verdict("reject", score) for score in (4, 7, 2)])
    assert (run.status, run.output["text"], run.output["accepted"]) == ("failed", "two", False)
    assert "Not accepted in 3 rounds" in run.reason


async def test_a_cut_draft_or_a_missing_verdict_is_never_accepted():
    run, _ = await refine(["whole", ScriptedModel.cut("ha")], ["Looks good!"] * 3, rounds=2)
    assert (run.output["text"], run.output["accepted"]) == ("whole", False)


async def test_a_refused_revision_is_named_and_the_earlier_draft_stands():
    refused = Reply(message=AIMessage("I will not."), finish="refusal", tokens=Tokens())
    run, _ = await refine(["whole", refused], [verdict("reject", 4)], rounds=2)
    assert (run.output["text"], run.output["rounds"][1]["notes"]) == ("whole", "The model refused.")


async def test_the_check_is_a_hard_gate_that_sees_the_users_folder(tmp_path):
    (tmp_path / "check.py").write_text("import sys; sys.exit(0 if 'pan' in sys.stdin.read() else 'No pan.')")
    check = 'python check.py && grep -q pan "$DRAFT"'
    run, prompts = await refine(
        ["a pot", "a pan; $(exit 1)"], [verdict("approve", 9)], check=check, folder=tmp_path
    )
    assert [each["verdict"] for each in run.output["rounds"]] == ["failed_check", "approve"]
    assert run.output["rounds"][1] == {"verdict": "approve", "score": 9, "notes": "Fine."}
    assert "No pan." in prompts[1]


async def test_a_check_that_cannot_run_costs_no_more_rounds(tmp_path):
    run, _ = await refine(["one"], [], check="no-such-program", folder=tmp_path)
    assert run.status == "interrupted"
    assert "no-such-program" in run.reason


async def test_a_check_needs_its_folder(tmp_path):
    with pytest.raises(doggedly.DoggedlyError, match="no folder"):
        await refine([], [], check="true", folder=tmp_path / "gone")


async def test_each_reply_revises_the_result_and_stays_a_criterion():
    model = ScriptedModel({"writer": ["one", "two", "three"], "critic": [verdict("approve", 9)] * 3})
    async with doggedly.Client(model=model) as client:
        run = await begin(client, "refine", {"brief": "A slogan."})
        for text in ("In French.", "Louder."):
            run = await client.work((await client.reply(run.id, text)).id)
    assert run.output["text"] == "three"
    assert [model.requests[4].messages[-1].text.count(part) for part in ("In French.\nLouder.", "two")] == [
        1,
        1,
    ]


async def test_a_reply_revises_the_accepted_text_and_not_a_rejected_one():
    verdicts = [verdict("approve", 9), verdict("reject", 2), verdict("approve", 9)]
    model = ScriptedModel({"writer": ["sound", "botched", "better"], "critic": verdicts})
    async with doggedly.Client(model=model) as client:
        run = await begin(client, "refine", {"brief": "A slogan.", "rounds": 1})
        run = await client.work((await client.reply(run.id, "In French.")).id)
        assert (run.status, run.accepted["text"]) == ("failed", "sound")
        await client.work((await client.reply(run.id, "Louder.")).id)
    assert [word in model.requests[4].messages[-1].text for word in ("sound", "botched")] == [True, False]


@pytest.mark.parametrize(
    ("rounds", "expected"),
    [
        ([("reject", 9), ("approve", 6)], 1),
        ([("reject", 0), ("failed_check", 0), ("unusable", 0)], 0),
        ([("reject", 5), ("reject", 5)], 1),
    ],
)
def test_best(rounds, expected):
    assert graph.best_round([{"verdict": word, "score": score} for word, score in rounds]) == expected
