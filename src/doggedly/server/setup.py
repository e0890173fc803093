"""The operator's flags as a Policy. A mistake in them is found now, not by the first caller."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from doggedly import models
from doggedly.core.errors import DoggedlyError
from doggedly.core.ports.sources import SEARCH_SERVICES
from doggedly.core.validation import unknown
from doggedly.engine.registry import Registry, graph_of
from doggedly.engine.role_models import RoleModels
from doggedly.server.policy import Offer, Policy
from doggedly.sources import search
from doggedly.tools.functions import check_tools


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
    check_tools(policy.tools, policy.approve, Path.cwd())
    for name, offer in policy.offers.items():
        if offer.agent.check_operator_inputs and not policy.unavailable(name):
            offer.agent.check_operator_inputs(policy.supplied(name))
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
