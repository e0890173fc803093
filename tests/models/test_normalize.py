import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

import doggedly
from doggedly.models.model import Reply, Request, Tokens
from doggedly.models.normalize import normalized
from doggedly.testing import ScriptedModel
from tests.support.graphs import begin

FIELDS = {
    "id": {"type": "integer"},
    "note": {"type": "string"},
    "tags": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Tag"}}, {"type": "null"}]},
    "either": {"type": ["string", "array"]},
    "any": {},
    "tag": {"allOf": [{"$ref": "#/$defs/Tag"}]},
    "counts": {"type": "object", "additionalProperties": {"$ref": "#/properties/id"}},
    "pair": {"type": "array", "prefixItems": [{"type": "string"}, {"enum": [1, 2]}]},
}
TAG = {"type": "object", "properties": {"weight": {"type": "number"}}}
PARAMETERS = {"type": "object", "properties": FIELDS, "$defs": {"Tag": TAG}}
PARAMETERS["anyOf"] = [{"properties": {"orders": {"type": "array"}}}]
TOOL = {"type": "function", "function": {"name": "refund", "parameters": PARAMETERS}}
CALL = '{"name": "refund", "arguments": {"id": 7}}'


def read(content, **fields):
    request = Request(role="assistant", messages=[], tools=[TOOL], max_output=1)
    return normalized(
        Reply(message=AIMessage(content, **fields), finish="stop", tokens=Tokens()), request
    ).message


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>Hmm.</think>\n\nYes.", "Yes."),
        ('{"verdict": "approve"} No, wait.</think>{"verdict": "reject"}', '{"verdict": "reject"}'),
        ("A draft:\n```\nx\n```</think>Yes.", "Yes."),
        ("<think>An open ```\nfence</think>Yes.", "Yes."),
        ("Hello.\n<think>They lie.</think>\nNo refund.", "Hello.\n\nNo refund."),
        ("[THINK]Hmm.[/THINK]Yes.", "Yes."),
        ("<thought>Hmm.</thought>Yes.", "Yes."),
        ("◁think▷Hmm.◁/think▷Yes.", "Yes."),
        ("<think>It never ends", ""),
        ("Hello.\n<think>They lie, and", "Hello.\n"),
        pytest.param("</think>\n" * 5000, "", id="going in circles"),
        ('<think>Hmm.</think>{"notes": "Strip </think> too."}', '{"notes": "Strip </think> too."}'),
        ("Strip `</think>` from it.", None),
        ('Split at "</think>" first.', None),
        ("a.py\n```python\n# <think>a</think>\n```\n", None),
        ('{"notes": "Strip </think> too."}', None),
        ("It prints <think> and stops.", None),
    ],
)
def test_reasoning_is_taken_out_and_quotations_are_not(text, answer):
    assert read(text).text == (text if answer is None else answer)


def test_other_blocks_stay_where_they_were():
    thought = {"type": "thinking", "thinking": "Hm", "signature": "s"}
    message = read([thought, {"type": "text", "text": "<thinking>More.</thinking>Yes."}])
    assert message.content == [thought, {"type": "text", "text": "Yes."}]
    assert message.response_metadata["reasoning"] == "More."


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"<tool_call>{CALL}",
        f"<tool_call>{CALL}</tool_call>\n<tool_call>{CALL}</tool_call>",
        f"<think>Or <tool_call>{{}}</tool_call>?</think><tool_call>{CALL}</tool_call>",
        "<tool_call>\n<function=refund>\n<parameter=id>\n7\n</parameter>\n</function>\n</tool_call>",
        '<function=refund>{"id": 7}</function>',
        '<function_calls><invoke name="refund"><parameter name="id">7</parameter></invoke></function_calls>',
        f"[TOOL_CALLS][{CALL}]",
        '[TOOL_CALLS]refund[ARGS]{"id": 7}',
        f"```xml\n<tool_call>{CALL}</tool_call>\n```",
        f"<tools>\n{CALL}\n</tools>",
        f"<|python_tag|>{CALL}<|eom_id|>",
        f"<|tool_call|>[{CALL}]",
        f'{{"tool_calls": [{{"type": "function", "function": {CALL}}}]}}',
        '<tool_call>{"name": "refund", "args": {"id": 7}}</tool_call>',
        f"{CALL}\n{CALL}",
        CALL,
        '```json\n{"name": "refund", "parameters": "{\\"id\\": 7}"}\n```',
    ],
)
def test_a_call_written_as_text_is_a_call(text):
    message = read(text)
    assert (message.text, [(call["name"], call["args"]) for call in message.tool_calls]) == (
        "",
        [("refund", {"id": 7})],
    )


@pytest.mark.parametrize(
    "markup",
    [
        '<｜DSML｜tool_calls><｜DSML｜invoke name="refund"></｜DSML｜invoke></｜DSML｜tool_calls>',
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>refund<｜tool▁sep｜>{}<｜tool▁call▁end｜>",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.refund:0",
    ],
)
def test_a_call_in_a_form_that_is_not_read_is_invalid_and_no_answer(markup):
    message = read(f"One moment.{markup}")
    assert (message.text, message.tool_calls, len(message.invalid_tool_calls)) == ("One moment.", [], 1)


@pytest.mark.parametrize("note", ["Strip <think>this</think> too", "Split at </think> first"])
def test_tags_inside_a_written_call_are_its_content(note):
    call = json.dumps({"name": "refund", "arguments": {"note": note}})
    message = read(f"<think>Hmm.</think><tool_call>{call}</tool_call>")
    assert [call["args"] for call in message.tool_calls] == [{"note": note}]


def test_null_is_no_arguments():
    message = read("", invalid_tool_calls=[{"name": "refund", "args": "null", "id": "a"}])
    assert [call["args"] for call in message.tool_calls] == [{}]


@pytest.mark.parametrize(
    "text",
    [
        f"Like this:\n```\n<tool_call>{CALL}</tool_call>\n```",
        '{"name": "Ann", "arguments": {}}',
        f"Send {CALL}.",
    ],
)
def test_a_call_that_is_only_shown_is_not_run(text):
    message = read(text)
    assert (message.text, message.tool_calls, message.invalid_tool_calls) == (text, [], [])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"tags": '[{"weight": "2"}]', "id": "7"}, {"tags": [{"weight": 2}], "id": 7}),
        ({"tags": "null"}, {"tags": None}),
        ({"tag": '{"weight": "2"}', "orders": "[1]"}, {"tag": {"weight": 2}, "orders": [1]}),
        ({"counts": {"a": "1"}, "pair": ["1", "1"]}, {"counts": {"a": 1}, "pair": ["1", 1]}),
        ({"note": "[1]", "either": "[1]", "any": "[1]", "unknown": "[1]", "id": "true", "tags": "[1"}, None),
    ],
)
def test_arguments_are_decoded_by_their_schema(given, expected):
    message = read("", tool_calls=[{"name": "refund", "args": given, "id": "a"}])
    assert message.tool_calls[0]["args"] == (expected or given)


@pytest.mark.parametrize(("ids", "orders", "kept"), [("aa", (1, 1), 1), ("aa", (1, 2), 2), ("ab", (1, 1), 2)])
def test_a_repeated_call_is_one_call(ids, orders, kept):
    calls = [
        {"name": "refund", "args": {"id": order}, "id": id_} for id_, order in zip(ids, orders, strict=True)
    ]
    assert len({call["id"] for call in read("", tool_calls=calls).tool_calls}) == kept


PIECES = [
    "<think>",
    "</think>",
    "<tool_call>",
    "</tool_call>",
    "<function=",
    "[TOOL_CALLS]",
    CALL,
    "```",
    "\n",
    '"',
    "a",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_gives_a_storable_reply_with_distinct_ids(text):
    message = read(text)
    ids = [call["id"] for call in (*message.tool_calls, *message.invalid_tool_calls)]
    assert all(ids) and len(set(ids)) == len(ids) and len(message.text) <= len(text)
    json.dumps(message.model_dump())


def refund(id: int) -> str:
    """Refund an order."""
    return f"Refunded {id}."


@pytest.mark.parametrize("tools", [True, False])
async def test_no_markup_reaches_the_person(tools):
    script = ["<tool_call>refund it</tool_call>", f"<tool_call>{CALL}</tool_call>", "<think>Ha.</think>Done."]
    model = ScriptedModel(script, tools=tools)
    async with doggedly.Client(model=model) as client:
        run = await begin(client, "ask", {"question": "Go.", "tools": ["tests.models.test_normalize:refund"]})
    assert run.output["answer"] == "Done."
    assert "Refunded 7." in model.requests[-1].messages[-1].text
