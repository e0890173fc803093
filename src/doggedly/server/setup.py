"""The operator's flags as a Policy. A mistake in them is found now, not by the first caller."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from doggedly import models
from doggedly.agents.triage.desk import read_desk
from doggedly.core.errors import DoggedlyError
from doggedly.core.ports.sources import SEARCH_SERVICES
from doggedly.core.validation import unknown
from doggedly.engine.registry import Registry, graph_of
from doggedly.engine.role_models import RoleModels
from doggedly.server.policy import Offer, Policy
from doggedly.sources import search
from doggedly.tools.functions import load_tools, safe_name


def offers(registry: Registry, references: Sequence[str] = ()) -> dict[str, Offer]:
    """The registered agents, and each `module:attribute` under its own name."""
    found = {name: Offer(agent=registry.get(name), reference=name) for name in registry.names()}
    for reference in dict.fromkeys(references):
        agent = registry.get(reference)
        graph_of(agent)
        name = agent.name.rpartition(":")[2]
        if name in found:
            raise DoggedlyError(f"There is already an agent called `{name}`. Give {reference} another name.")
        found[name] = Offer(agent=agent, reference=reference)
    return found


async def checked(policy: Policy) -> Policy:
    """With its model settled, so that neither a repository's file nor a later search chooses another."""
    for name in (None, *policy.model_choices):
        role_models = RoleModels(policy.resolved.model_copy(update={"model": name}), {})
        role_models.check()
        await role_models.close()
    _check_tools(policy.tools, policy.approve, Path.cwd())
    if policy.desk:
        for route in read_desk(policy.desk).routes.values():
            # The names of an MCP server's tools are known only once it has started.
            _check_tools(route.tools, () if route.mcp else route.approve, policy.desk.parent)
    if policy.search:
        if policy.search not in SEARCH_SERVICES:
            raise DoggedlyError(unknown("search service", policy.search, list(SEARCH_SERVICES)))
        search.credentials(policy.search)
    model = next(iter(policy.model_choices), None)
    if model is None:
        # Without one it can still show runs.
        with suppress(DoggedlyError):
            model, _ = await models.find_model(policy.resolved)
    return replace(policy, settings=policy.settings | {"model": model}) if model else policy


def _check_tools(references: Sequence[str], approve: Sequence[str], folder: Path) -> None:
    names = [tool.name for reference in references for tool in load_tools(reference, folder, timeout=1)]
    for name in approve:
        if safe_name(name.rpartition(":")[2]) not in names:
            raise DoggedlyError(f"`approve`: {unknown('tool', name, names or ['none yet'])}")
