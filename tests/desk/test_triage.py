import pytest

import doggedly
from doggedly.testing import ScriptedModel
from tests.support.graphs import begin

call = ScriptedModel.call


async def test_a_refund_is_looked_up_approved_paid_and_followed_up(shop, refunds):
    work = [
        call("find_order", order_id=1001),
        call("issue_refund", order_id=1001, amount=249),
        "Refunded.",
        "Friday.",
    ]
    model = ScriptedModel({"router": [{"route": "Refund."}], "assistant": work})
    async with doggedly.Client(model=model) as client:
        run = await begin(client, "triage", {"ticket": "Order 1001 is broken.", "desk": shop}, id="ticket-1")
        assert (run.status, refunds()) == ("waiting", [])
        await client.answer(
            run.id, run.approvals[0].id, approve=True, value={"order_id": 1001, "amount": 100}
        )
        run = await client.work(run.id)
        assert (run.output["route"], run.output["reply"], refunds()) == ("refund", "Refunded.", [(1001, 100)])
        run = await client.work((await client.reply("ticket-1", "When?")).id)
    assert (run.output["route"], run.output["reply"]) == ("refund", "Friday.")
    last = model.requests[-1]
    assert [tool["function"]["name"] for tool in last.tools] == [
        "find_order",
        "issue_refund",
        "hand_over",
        "reroute",
    ]
    assert "Look the order up before" in last.messages[0].text
    assert "stand mixer" in last.messages[3].text
    assert last.messages[-1].text == "When?"


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("said", "route"),
    [
        ({"route": " DELIVERY "}, "delivery"),
        ("Refund.", "refund"),
        ({"route": "billing"}, "person"),
        ({"route": "refund or delivery"}, "person"),
        ({"route": None}, "person"),
        (ScriptedModel.cut("refund"), "person"),
    ],
)
async def test_labels_are_normalised_and_the_unknown_goes_to_a_person(shop, tmp_path, said, route):
    given = {"ticket": "Hello", "desk": shop, "route_only": True, "out": tmp_path / "out"}
    async with doggedly.Client(model=ScriptedModel([said])) as client:
        run = await begin(client, "triage", given)
    assert (run.status, run.output["route"], (tmp_path / "out").read_text()) == (
        "succeeded",
        route,
        route + "\n",
    )


async def test_a_person_gets_a_summary_and_a_reply_is_routed_with_what_came_before(shop):
    routes = [{"route": "person"}, {"route": "delivery"}]
    model = ScriptedModel({"router": routes, "summarizer": ["Unclear."], "assistant": ["Friday."]})
    async with doggedly.Client(model=model) as client:
        run = await begin(client, "triage", {"ticket": "About 1002.", "desk": shop})
        assert (run.output["route"], run.output["summary"]) == ("person", "Unclear.")
        run = await client.work((await client.reply(run.id, "Where is it?")).id)
    assert (run.output["route"], run.output["summary"]) == ("delivery", "")
    assert model.requests[-1].messages[-1].text == "About 1002.\n\nWhere is it?"


async def test_a_route_that_gets_nowhere_hands_over(shop):
    work = [*[call("find_order", order_id=9)] * 4, "No such order."]
    async with doggedly.Client(model=ScriptedModel({"router": ["delivery"], "assistant": work})) as client:
        run = await begin(client, "triage", {"ticket": "Where is 9?", "desk": shop})
    assert run.output["route"] == "person"
    assert "No such order." in run.output["summary"]
    assert "No such order." not in run.output["reply"]


FRUIT = "apple banana cherry damson fig grape kiwi lemon mango nectarine orange peach quince raisin"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ticket", "setting", "script", "route"),
    [
        ("my banana is mouldy", "", [], "banana"),
        ("my banana is mouldy", 'ask_router = "always"', ["banana"], "banana"),
        ("banana mango", 'ask_router = "always"', ["kiwi", "kiwi"], "kiwi"),
        ("banana banana mango", 'ask_router = "always"', ["mango", "person"], "banana"),
        ("水", "", ["fig", "fig"], "fig"),
        ("水", "", ["fig", "apple"], "person"),
        ("水", "min_similarity = 0.1", [], "person"),
    ],
)
async def test_on_a_large_desk_the_router_overrules_by_answering_twice(
    tmp_path, ticket, setting, script, route
):
    tables = [
        f'[routes.{name}]\ndescription = "About {name}"\nexamples = ["my {name} is bad"]'
        for name in FRUIT.split()
    ]
    (tmp_path / "desk.toml").write_text("\n".join([setting, *tables]))
    model = ScriptedModel(script)
    async with doggedly.Client(model=model) as client:
        run = await begin(
            client, "triage", {"ticket": ticket, "desk": tmp_path / "desk.toml", "route_only": True}
        )
    assert (run.output["route"], model.unused) == (route, [])
    assert all(request.messages[-1].text.count(": About ") == 5 for request in model.requests)


@pytest.mark.parametrize(
    ("setting", "script", "route"), [("", [], "person"), ('ask_router = "unsure"', ["fig", "fig"], "fig")]
)
async def test_on_a_large_desk_a_small_model_is_asked_only_on_request(tmp_path, setting, script, route):
    tables = [f'[routes.{name}]\ndescription = "About {name}"' for name in FRUIT.split()]
    (tmp_path / "desk.toml").write_text("\n".join([setting, *tables]))
    async with doggedly.Client(model=ScriptedModel(script, tools=False, window=8192)) as client:
        run = await begin(
            client, "triage", {"ticket": "水", "desk": tmp_path / "desk.toml", "route_only": True}
        )
    assert (run.output["route"], run.usage.calls) == (route, len(script))


ROUTE = '[routes.refund]\ndescription = "Money back"\n'


@pytest.mark.parametrize(
    ("desk", "message"),
    [
        (ROUTE + "aprove = []", "`routes.refund.aprove`.*Did you mean `approve`"),
        (ROUTE + 'examples = "one"', "`routes.refund.examples`: must be a list"),
        (ROUTE + 'tools = ["json:nothing"]', "`routes.refund`.*has no `nothing`"),
        (ROUTE + 'tools = ["shlex:quote"]\napprove = ["qoute"]', "`routes.refund`.*`approve`.*mean `quote`"),
        (ROUTE + ROUTE.replace("refund", "Refund"), "read the same"),
        (ROUTE.replace("routes", "route"), "Did you mean `routes`"),
        ('trusted = ["z"]\n' + ROUTE + 'tools = ["shlex:quote"]', "`trusted`: There is no argument `z`"),
        (ROUTE + 'docs = ["nowhere"]', "`routes.refund`: `docs`: there is no file or folder"),
        (ROUTE + 'hand_over = true\ntools = ["a:b"]', "no use for `tools`"),
        ("[routes.refund]", "no `description`"),
        ('[routes.person]\ntools = ["a:b"]', "built in"),
        ("[routes.refund", "not valid TOML"),
        ("", "a table for each route"),
    ],
)
async def test_a_mistake_in_the_desk_names_the_key_and_the_fix(tmp_path, desk, message):
    (tmp_path / "desk.toml").write_text(desk)
    async with doggedly.Client(model=ScriptedModel([])) as client:
        with pytest.raises(doggedly.DoggedlyError, match=message):
            await client.submit("triage", {"ticket": "Hello", "desk": tmp_path / "desk.toml"})


@pytest.mark.parametrize(("key", "message"), [("desk", "no desk file"), ("out", "Cannot write")])
async def test_a_path_that_cannot_exist_is_refused(shop, tmp_path, key, message):
    given = {"ticket": "Hello", "desk": shop, key: tmp_path / ("x" * 300) / "file"}
    async with doggedly.Client(model=ScriptedModel([])) as client:
        with pytest.raises(doggedly.DoggedlyError, match=message):
            await client.submit("triage", given)
