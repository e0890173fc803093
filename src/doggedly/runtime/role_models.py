"""Which model plays each role."""

import asyncio
from collections.abc import Mapping
from typing import Any

from doggedly.base.downloads import Log
from doggedly.base.errors import Broken, DoggedlyError
from doggedly.base.settings import Settings, role_of
from doggedly.models.model import Model, ModelInfo, RoleProfile, Tokens
from doggedly.models.names import parse_name
from doggedly.models.opening import check_name, open_model, wrap_chat_model
from doggedly.runtime.budget import unpriced

# How settings name a model that was passed as an object, which cannot be stored.
OBJECT = "object:"

# The roles that work on code, for which `edit_format` chooses between tools and whole files.
_CODE_ROLES = ("planner", "tester", "coder", "reviewer")
_WEAK_WINDOW = 8192
_WEAK_PARAMETERS = 3_900_000_000  # below the models that are sold as 4B


class RoleModels:
    def __init__(self, settings: Settings, objects: Mapping[str, Any], log: Log | None = None) -> None:
        self._log = log
        self._settings = settings
        self._objects = objects
        self._open: dict[tuple[str, str], Model] = {}
        self._preloading: list[asyncio.Task[None]] = []

    def for_role(self, role: str) -> Model:
        name = self._settings.model_for(role)
        if name is None:
            raise Broken(f"This run has no model for the {role}. Resume it with --model provider:name.")
        return self._model(name, role)

    def check(self) -> None:
        """Refuse now what would stop the run later."""
        names = {self._settings.model, *self._settings.role_models.values()}
        for name in filter(None, names):
            if not name.startswith(OBJECT):
                check_name(name, self._settings)
            elif name not in self._objects:
                raise DoggedlyError(
                    "This run's model was a Python object. Pass it to Client(model=…) again, or give --model."
                )
            # Only its provider knows which model an alias names, so that price is checked on first use.
            if name.startswith(OBJECT) or not parse_name(name).is_alias:
                self.check_price(name)

    def check_price(self, name: str) -> None:
        if self._settings.max_cost is not None and self._model(name, "").cost(Tokens(input=1)) is None:
            raise unpriced(name)

    def preload(self) -> None:
        """Load the main model's client while the run waits for something else, such as its first tests."""
        if self._settings.model and (
            preload := getattr(self._model(self._settings.model, ""), "preload", None)
        ):
            self._preloading.append(asyncio.create_task(preload()))

    def _model(self, name: str, role: str) -> Model:
        # A recording remembers what each role's model was like.
        key = (name, role if name.startswith("replay:") else "")
        if key not in self._open:
            given = self._objects.get(name)
            if given is None:
                self._open[key] = open_model(name, self._settings, role=role, log=self._log)
            else:
                self._open[key] = given if hasattr(given, "send") else wrap_chat_model(given, self._settings)
        return self._open[key]

    async def close(self) -> None:
        # The first use of the model meets the same error, and reports it.
        await asyncio.gather(*self._preloading, return_exceptions=True)
        for model in self._open.values():
            await model.close()


def profile_of(role: str, model: ModelInfo, settings: Settings) -> RoleProfile:
    """Unless the user says otherwise, a model is weak if it is tiny, or has no tools and a small window."""
    strength = settings.profile_for(role)
    if strength == "auto" and model.parameters and model.parameters < _WEAK_PARAMETERS:
        strength = "weak"
    # A weak model forgets that it has tools, unless the grammar of its reply makes it choose one.
    native_tools = tools = model.tools and settings.edit_format != "whole" and strength != "weak"
    if role_of(role) in _CODE_ROLES:
        tools = settings.edit_format == "tools" or tools
    weak = (not tools and model.window <= _WEAK_WINDOW) if strength == "auto" else strength == "weak"
    return RoleProfile(
        name=model.name,
        window=model.window,
        max_output=model.max_output,
        tools=tools,
        thinks=model.thinks,
        parameters=model.parameters,
        native_tools=native_tools,
        weak=weak,
    )
