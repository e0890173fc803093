"""Which model plays each role."""

import asyncio
from collections.abc import Mapping
from typing import Any

from doggedly import models
from doggedly.core.downloads import Log
from doggedly.core.errors import Broken, DoggedlyError
from doggedly.core.ports.models import Model, Tokens
from doggedly.core.settings import Settings
from doggedly.engine.budget import unpriced
from doggedly.models.names import parse_name

# How settings name a model that was passed as an object, which cannot be stored.
OBJECT = "object:"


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
                models.check_name(name, self._settings)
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
                self._open[key] = models.open_model(name, self._settings, role=role, log=self._log)
            else:
                self._open[key] = (
                    given if hasattr(given, "send") else models.wrap_chat_model(given, self._settings)
                )
        return self._open[key]

    async def close(self) -> None:
        # The first use of the model meets the same error, and reports it.
        await asyncio.gather(*self._preloading, return_exceptions=True)
        for model in self._open.values():
            await model.close()
