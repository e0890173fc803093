import pytest
from hypothesis import given
from hypothesis import strategies as st

import doggedly
from doggedly.research import graph, planning
from doggedly.research.planning import Plan
from tests.support.research import BRIDGE, QUESTION, plan, prompts, research, scripted, statuses, step


def accept(*steps, done=(), room=10):
    return planning.accept_plan(Plan(steps=steps), done, room=room, round_=0)


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        ([], "no steps"),
        ([step("a", "x", "b"), step("b", "y", "a")], "cycle"),
        ([step("a", "about {a}")], "cycle"),
        ([step("a", "x", "z")], "`z`, which is not a step"),
        ([step("a", "x", tool="search_doc")], "Did you mean `search_docs`"),
        ([step("a", "x"), step("a", "y")], "id of its own"),
        ([step(str(n), "x") for n in range(11)], "room for 10"),
    ],
)
def test_unsound_plans(steps, problem):
    with pytest.raises(ValueError, match=problem):
        accept(*steps)


def test_loose_shapes_are_understood():
    _, second = accept({"id": 1, "tool": "search_docs", "input": {"query": "a", "k": 5}}, step(2, "{{1}} b"))
    assert (second["id"], second["depends_on"]) == ("2", ["1"])


def test_later_plans_repeat_nothing_and_may_reuse_ids():
    done = accept(step("s1", "old"))
    new = accept(step("s1", "new"), step("s2", "old"), step("s3", "{s1} {s2}"), done=done)
    assert [(each["id"], each["input"]) for each in new] == [("s4", "new"), ("s3", "{s4} {s1}")]
    assert new[1]["depends_on"] == ["s4", "s1"]


NAMES = st.sampled_from(["s1", "s2", "s3", "s4"])
STEPS = st.builds(
    lambda a, b, c: step(a, b, *c), NAMES, st.sampled_from(["x", "y", "{s1}"]), st.lists(NAMES, max_size=1)
)


@given(st.lists(st.lists(STEPS, max_size=3), max_size=4))
def test_whatever_is_accepted_can_all_be_run(rounds):
    state = {"plan": [], "results": []}
    for steps in rounds:
        try:
            state["plan"] += accept(*steps, done=state["plan"])
        except ValueError:
            continue
        while ready := graph.ready(state):
            state["results"] += ready
    assert len(state["results"]) == len({each["id"] for each in state["plan"]}) == len(state["plan"])


async def test_a_bad_plan_is_asked_for_again(docs):
    model = scripted("{oops", plan(step("a", "bridge", "a")), plan(step("a", "bridge")))
    run = await research(model, docs=docs)
    assert statuses(run) == {"a": "succeeded"}
    assert "cycle" in prompts(model, "planner")[2]


async def test_a_planner_that_never_makes_sense_is_given_up(docs):
    model = scripted(planner="{oops")
    run = await research(model, docs=docs, rounds=0)
    assert (len(prompts(model, "planner")), run.output["steps"][0]["input"]) == (3, QUESTION)
    assert "no usable answer in 3 tries" in run.output["report"]


async def test_a_step_uses_an_earlier_answer(docs):
    def read(prompt):
        return {"findings": [{"claim": "Mara Voss designed the Arden Bridge.", "quote": BRIDGE}]}

    model = scripted(plan(step("s1", "Arden Bridge designer"), step("s2", "{s1} born")), researcher=read)
    run = await research(model, docs=docs, passages=1)
    assert "(Mara Voss born)" in prompts(model, "researcher")[1]
    assert run.output["steps"][1]["read"] == [f"{docs[0]}/voss.md"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limits", "count"), [({}, 3), ({"rounds": 0}, 1), ({"rounds": 9, "max_steps": 4}, 4)]
)
async def test_gaps_are_planned_for_a_bounded_number_of_times(docs, limits, count):
    model = scripted(*(plan(step("s1", f"bridge {number}")) for number in range(9)))
    run = await research(model, docs=docs, **limits)
    assert list(statuses(run)) == [f"s{number + 1}" for number in range(count)]
    assert all(BRIDGE in prompt for prompt in prompts(model, "planner")[1:])


async def test_a_person_rejects_then_edits_the_plan(docs):
    model = scripted(plan(step("a", "cheese")), plan(step("b", "milk")))
    async with doggedly.Client(model=model) as client:
        run = await client.submit("research", {"question": QUESTION, "docs": docs, "approve_plan": True})

        async def answer(**reply):
            await client.answer(run.id, (await client.work(run.id)).approvals[0].id, **reply)
            return await client.work(run.id)

        waiting = await answer(approve=False, note="Not about cheese")
        assert "Not about cheese" in prompts(model, "planner")[1]
        assert ("milk" in waiting.approvals[0].detail, prompts(model, "researcher")) == (True, [])
        with pytest.raises(doggedly.DoggedlyError, match="cycle"):
            await answer(approve=True, value=plan(step("c", "bridge", "c")))
        finished = await answer(approve=True, value=plan(step("c", "bridge")), note="Give the town too")
    assert statuses(finished) == {"c": "succeeded"}
    assert all("Give the town too" in prompts(model, role)[0] for role in ("researcher", "writer"))


async def test_the_planner_knows_the_documents_and_may_read_one(docs, tmp_path):
    for year in ("2023", "2024"):
        (tmp_path / year).mkdir()
        (tmp_path / year / "policy.md").write_text("# Leave policy\n\nStaff get paid leave.")
    steps = [
        step(name, name, tool="read_document") for name in ("2023/policy.md", "2024/policy.md", "policy.md")
    ]
    model = scripted(plan(*steps))
    run = await research(model, docs=docs)
    assert "2024/policy.md: Leave policy (37 characters)" in prompts(model, "planner")[0]
    assert list(statuses(run).values()) == ["succeeded", "succeeded", "failed"]
    for text in (" ".join(prompts(model, "researcher")), prompts(model, "writer")[0], run.output["report"]):
        assert all(f"{year}/policy.md" in text for year in ("2023", "2024"))


async def test_a_rejection_without_a_note_ends_the_run(docs):
    model = scripted(plan(step("a", "bridge")))
    run = await research(model, docs=docs, approve_plan=True)
    async with doggedly.Client(model=model) as client:
        await client.answer(run.id, run.approvals[0].id, approve=False)
        run = await client.work(run.id)
    assert (run.status, run.reason, run.usage.calls) == ("failed", "The plan was rejected.", 1)
