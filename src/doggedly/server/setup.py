"""The operator's flags as a Policy. A mistake in them is found now, not by the first caller."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from doggedly import models
from doggedly.agents.triage.desk import read_desk
from doggedly.core.errors import DoggedlyError
from doggedly.core.loading import load
from doggedly.core.ports.sources import SEARCH_SERVICES
from doggedly.core.validation import unknown
from doggedly.engine.lineup import Lineup
from doggedly.engine.registry import Registry, graph_of
from doggedly.server.policy import Offer, Policy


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
        lineup = Lineup(policy.resolved.model_copy(update={"model": name}), {})
        lineup.check()
        await lineup.close()
    if policy.desk:
        read_desk(policy.desk)
    for tool in policy.tools:
        load(tool, Path.cwd())
    if policy.search not in (None, *SEARCH_SERVICES):
        raise DoggedlyError(unknown("search service", str(policy.search), list(SEARCH_SERVICES)))
    model = next(iter(policy.model_choices), None)
    if model is None:
        # Without one it can still show runs.
        with suppress(DoggedlyError):
            model, _ = await models.find_model(policy.resolved)
    return replace(policy, settings=policy.settings | {"model": model}) if model else policy
