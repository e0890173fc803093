import jsonschema

from doggedly.tools import dialects

FUNCTION = {
    "name": "book",
    "description": "Book a table.",
    "parameters": {
        "properties": {
            "size": {"type": "integer", "minimum": 1},
            "when": {"anyOf": [{"type": "string", "enum": ["noon", "night"]}, {"type": "null"}]},
            "extras": {"type": "object", "additionalProperties": {"type": "integer"}},
        },
        "required": ["size"],
    },
}


def test_optional_and_rich_arguments_pass_through_the_portable_subset():
    arguments = {"size": 2, "when": None, "extras": '{"chairs": 1}'}
    jsonschema.validate({"call": {"tool": "book", "arguments": arguments}}, dialects.step_schema([FUNCTION]))
    assert dialects.decode_arguments(FUNCTION, arguments) == {"size": 2, "extras": {"chairs": 1}}
    assert 'size: integer, when: "noon" | "night" or null' in dialects.signature(FUNCTION)


def test_without_functions_only_an_answer_fits():
    fits = jsonschema.Draft202012Validator(dialects.step_schema([])).is_valid
    assert fits({"call": {"tool": "final_answer", "arguments": {"answer": "Hello."}}})
    assert not fits({"call": {"tool": "book", "arguments": {"size": 2}}})
