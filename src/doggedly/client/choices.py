"""A caller's keyword arguments, as settings that can be stored and model objects that cannot."""

from collections.abc import Mapping
from typing import Any

from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Json
from doggedly.engine import config
from doggedly.engine.role_models import OBJECT


def split_models(arguments: Json) -> tuple[Json, Json]:
    given = {key: value for key, value in arguments.items() if value is not None}
    config.check_keys(given)
    objects: Json = {}

    def name(model: Any, place: str) -> str:
        if isinstance(model, str):
            return model
        if not hasattr(model, "ainvoke") and not hasattr(model, "send"):
            raise DoggedlyError(
                f"A model is `provider:name` or a LangChain chat model, not {type(model).__name__}."
            )
        objects[OBJECT + place] = model
        return OBJECT + place

    if "model" in given:
        given["model"] = name(given["model"], "model")
    if isinstance(given.get("role_models"), Mapping):
        given["role_models"] = {role: name(model, role) for role, model in given["role_models"].items()}
    return given, objects
