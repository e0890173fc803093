"""What the operator lets callers choose. Anything that is not listed here is refused."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from doggedly.base import config
from doggedly.base.errors import DoggedlyError
from doggedly.base.settings import Settings
from doggedly.base.text import Json, one_line
from doggedly.base.validation import parse, unknown
from doggedly.documents import web_search
from doggedly.documents.document import SEARCH_SERVICES
from doggedly.models.opening import find_model
from doggedly.runtime.agent import Agent
from doggedly.runtime.registry import Registry, graph_of
from doggedly.runtime.role_models import RoleModels
from doggedly.runtime.run import Budget, Run, limits_of
from doggedly.server.errors import Forbidden
from doggedly.tools.functions import check_tools

_MAX_PATH_CHARS = 4000

_COMMAND_INPUTS = ("test", "check")
_MAX_DOCS = 10_000
LIMITS = ("max_calls", "max_tokens", "max_cost", "max_time")


def allowed_repository(given: Any, roots: Sequence[Path]) -> str:
    path, root = _inside(given, roots, "--allow-repo")
    # Git looks upwards, so a plain folder would stand for whatever repository lies above the root.
    for place in (path, *path.parents):
        if place.is_relative_to(root) and os.path.exists(place / ".git"):
            return str(path)
    raise DoggedlyError(f"`{one_line(given)}` is not a git repository. Name one as `repo`.")


def allowed_document(given: Any, roots: Sequence[Path]) -> str:
    path, root = _inside(given, roots, "--allow-folder")
    if any(part.startswith(".") for part in path.relative_to(root).parts):
        raise Forbidden(f"`{one_line(given)}` is hidden, and hidden files are not served. Name another.")
    return str(path)


def _inside(given: Any, roots: Sequence[Path], flag: str) -> tuple[Path, Path]:
    """Follow a caller's path to its real place, and return that with the allowed root that holds it.

    A relative path starts at the first root. A refusal never says whether the path exists.
    """
    if not (isinstance(given, str) and 0 < len(given) <= _MAX_PATH_CHARS and given.isprintable()):
        raise DoggedlyError(f"A path is printable text of 1 to {_MAX_PATH_CHARS:,} characters.")
    if roots:
        # Twice: at a loop of links, the first pass gives up and leaves the rest of the path unresolved.
        path = Path(os.path.realpath(roots[0] / given))
        for root in roots if str(path) == os.path.realpath(path) else ():
            if path.is_relative_to(root):
                return path, root
    raise Forbidden(f"`{one_line(given)}` is outside what this server may read. Start it with {flag}.")


@dataclass(frozen=True, kw_only=True)
class Offer:
    """An agent that callers may start."""

    agent: Agent
    reference: str
    """The name that runs store, from which a worker or the command line can load it."""


@dataclass(frozen=True, kw_only=True)
class Policy:
    offers: Mapping[str, Offer]
    settings: Json = field(default_factory=dict)
    """The operator's flags, which every new run gets."""
    models: Sequence[str] = ()
    repositories: Sequence[Path] = ()
    folders: Sequence[Path] = ()
    desk: Path | None = None
    tools: Sequence[str] = ()
    approve: Sequence[str] = ()
    search: str | None = None

    @cached_property
    def resolved(self) -> Settings:
        """The settings, with the operator's variables and file. Their budget is the most a caller can get."""
        return config.settings(self.settings)

    @property
    def model_choices(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.resolved.model, *self.models])))

    def find(self, name: str) -> tuple[str, Offer]:
        for public, offer in self.offers.items():
            if name in (public, offer.reference):
                return public, offer
        if ":" in name:
            raise Forbidden("Callers cannot name code. The operator adds an agent with --agent.")
        raise DoggedlyError(unknown("agent", one_line(name), list(self.offers)))

    def open_fields(self, name: str) -> list[str] | None:
        """List the inputs that callers may set, or None if the agent lists none and checks its own."""
        listed = self.offers[name].agent.open_inputs
        closed = _COMMAND_INPUTS if self.resolved.sandbox == "none" else ()
        return None if listed is None else [key for key in listed if key not in closed]

    def unavailable(self, name: str) -> str | None:
        agent = self.offers[name].agent
        if agent.uses_repository and not self.repositories:
            return "No repository is allowed. Start the server with --allow-repo DIR."
        if "desk" in agent.operator_inputs and not self.desk:
            return "There is no desk. Start the server with --desk FILE."
        return None

    def input(self, name: str, given: Json) -> Json:
        """Check a caller's input, and add the operator's part."""
        allowed = self.open_fields(name)
        if allowed is None:
            return given | self.supplied(name)
        if why := self.unavailable(name):
            raise Forbidden(why)
        model = self.offers[name].agent.input
        for key in given.keys() - allowed:
            if model and key in model.model_fields:
                raise Forbidden(
                    f"Callers cannot set `{key}`. Leave it out; they can set {', '.join(allowed)}."
                )
            raise DoggedlyError(f"The input of `{name}`: {unknown('key', one_line(key), allowed)}")
        return given | self._checked_sources(name, given) | self.supplied(name)

    def _checked_sources(self, name: str, given: Json) -> Json:
        if self.offers[name].agent.uses_repository:
            if "repo" not in given and len(self.repositories) > 1:
                raise DoggedlyError("`repo` is missing. Name one of those that /api/agents lists.")
            return {"repo": allowed_repository(given.get("repo", "."), self.repositories)}
        if given.get("search") not in (None, self.search):
            raise Forbidden("That search service is not allowed. The operator chooses one with --search.")
        if "docs" not in given:
            return {}
        if not isinstance(given["docs"], list) or len(given["docs"]) > _MAX_DOCS:
            raise DoggedlyError(f"`docs` is a list of up to {_MAX_DOCS:,} files or folders.")
        return {"docs": [allowed_document(path, self.folders) for path in given["docs"]]}

    def supplied(self, name: str) -> Json:
        """Return the operator's part of an agent's input."""
        flags = {"tools": list(self.tools), "approve": list(self.approve), "desk": str(self.desk)}
        return {key: flags[key] for key in flags if key in self.offers[name].agent.operator_inputs}

    def choices(self, model: str | None, budget: Budget | None) -> Json:
        """Check a caller's model and budget, and return them as settings."""
        if model is not None and model not in self.model_choices:
            allowed = ", ".join(self.model_choices) or "none"
            raise Forbidden(f"That model is not allowed. Allowed: {allowed}. Add one with --allow-model.")
        limits = limits_of(budget)
        for limit, value in limits.items():
            self.check_limit(limit, value)
        return limits | ({"model": model} if model else {})

    def check_limit(self, limit: str, value: float) -> None:
        if self.capped(limit, value) != value:
            raise Forbidden(
                f"This server allows a run at most {getattr(self.resolved, limit):,.10g} for `{limit}`. "
                f"For more, start it with a larger --{limit.replace('_', '-')}, or use the command line."
            )

    def capped(self, limit: str, value: float | None) -> float | None:
        return min(
            (each for each in (value, getattr(self.resolved, limit)) if each is not None), default=None
        )

    def check_reach(self, run: Run, settings: Json) -> None:
        """Refuse a caller's words for a command-line run that reaches further than callers can."""
        try:
            name, offer = self.find(run.agent)
            if settings["sandbox"] == "none" != self.resolved.sandbox:
                raise Forbidden("It has no sandbox.")
            if offer.agent.open_inputs is not None:
                self._check_input(name, offer.agent, run.input)
        except DoggedlyError as error:
            raise Forbidden(
                f"`{run.id}` goes beyond what this server allows, so here it takes no note, edit, reply or "
                f"fork. Use the command line for those. {error}"
            ) from None

    def check_desk(self, run: Run) -> Agent:
        """Refuse another desk's run. Staff work on this desk's tickets, wherever those were started."""
        name, offer = self.find(run.agent)
        desk = run.input.get("desk")
        if "desk" in self.supplied(name) and not (
            desk and self.desk and os.path.realpath(desk) == os.path.realpath(self.desk)
        ):
            raise Forbidden(f"`{run.id}` belongs to another desk than this server's. Use the command line.")
        return offer.agent

    def _check_input(self, name: str, agent: Agent, stored: Json) -> None:
        if why := self.unavailable(name):
            raise Forbidden(why)
        assert agent.input
        chosen = {key: stored[key] for key in agent.open_inputs or () if key in stored}
        chosen |= self._checked_sources(name, stored)
        options = config.resolve(agent.configurable, self.settings, None).options
        here = parse(agent.input, options | chosen | self.supplied(name), "Its input").model_dump(mode="json")
        # Less than this server gives is harmless, but for tools that nobody would approve.
        needed = ["approve"] if stored.get("tools") else []
        for key in stored.keys() - {"folder"}:
            if key not in chosen and stored[key] != here.get(key) and (stored[key] or key in needed):
                raise Forbidden(f"It has its own `{key}`.")


def offered_agents(registry: Registry, references: Sequence[str] = ()) -> dict[str, Offer]:
    """List the registered agents, and each `module:attribute` under its own name."""
    found = {name: Offer(agent=registry.get(name), reference=name) for name in registry.names()}
    for reference in dict.fromkeys(references):
        agent = registry.get(reference)
        graph_of(agent)
        name = agent.name.rpartition(":")[2]
        if name in found:
            raise DoggedlyError(f"There is already an agent called `{name}`. Give {reference} another name.")
        found[name] = Offer(agent=agent, reference=reference)
    return found


async def checked_policy(policy: Policy) -> Policy:
    """Check the operator's flags now, so that the first caller does not find a mistake in them.

    It also fixes the model, so that neither a repository's file nor a later search chooses another.
    """
    for name in (None, *policy.model_choices):
        role_models = RoleModels(policy.resolved.model_copy(update={"model": name}), {})
        role_models.check()
        await role_models.close()
    check_tools(policy.tools, policy.approve, Path.cwd())
    for name, offer in policy.offers.items():
        if offer.agent.check_operator_inputs and not policy.unavailable(name):
            offer.agent.check_operator_inputs(policy.supplied(name))
    if policy.search:
        if policy.search not in SEARCH_SERVICES:
            raise DoggedlyError(unknown("search service", policy.search, list(SEARCH_SERVICES)))
        web_search.credentials(policy.search)
    model = next(iter(policy.model_choices), None)
    if model is None:
        # Without one it can still show runs.
        with suppress(DoggedlyError):
            model, _ = await find_model(policy.resolved)
    return replace(policy, settings=policy.settings | {"model": model}) if model else policy
