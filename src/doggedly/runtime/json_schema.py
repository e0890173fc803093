"""Checking a JSON value against a JSON Schema, with findings in words."""

from collections.abc import Collection
from typing import Any

from doggedly.base.text import Json, one_line

_LISTED = 5


def mistakes(value: Any, schema: Json, *, skip: Collection[str] = ()) -> str:
    """Describe how a value breaks the schema, or return "". Mistakes under the keys in `skip` are ignored."""
    from jsonschema import Draft202012Validator, SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        Draft202012Validator.check_schema(schema)
        # The empty registry keeps a `$ref` from being fetched.
        errors = list(Draft202012Validator(_closed(schema), registry=Registry()).iter_errors(value))
    except (SchemaError, Unresolvable):
        return ""  # a tool's own schema may be faulty, and the tool still checks its arguments
    found = []
    for error in errors:
        if not error.path or error.path[0] not in skip:
            place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in error.path)
            message = one_line(error.message, 300)
            found.append(f"`{place}`: {message}." if place else f"{message}.")
    return " ".join(found[:_LISTED])


def _closed(schema: Json) -> Json:
    """Forbid keys that the schema does not name, as likely misspellings, unless it allows others itself."""

    def close(node: Json) -> Json:
        return {"additionalProperties": False} | node if node.get("properties") else node

    return close(schema) | {"$defs": {name: close(node) for name, node in schema.get("$defs", {}).items()}}
