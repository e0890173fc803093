"""Changing how a run tests its repository, after that has stopped it in its first step."""

from doggedly.core.agent import Agent
from doggedly.core.errors import Conflict, DoggedlyError
from doggedly.core.run import ENDED, Json
from doggedly.core.validation import parse
from doggedly.engine.intake import as_json
from doggedly.storage import checkpoints, events, runs
from doggedly.storage.backend import Lease, Sql


async def amend(lease: Lease, agent: Agent, run_id: str, given: Json) -> None:
    """A list is added to, and anything else is replaced. The run then begins again, from the same commit."""
    stored = await lease.database.read(lambda sql: runs.get(sql, run_id))
    run = stored.run
    if not agent.input or not agent.uses_repository or not given.keys() <= set(agent.configurable):
        raise DoggedlyError(f"`{run_id}` is a run of {run.agent}, which runs no tests of a repository.")
    points = await checkpoints.history(lease.saver, run_id)
    if run.status in ENDED or stored.turn or any(point.metadata.get("step", 0) > 0 for point in points):
        raise Conflict(
            f"`{run_id}` has already recorded how its tests went at the start, and results from another "
            "set-up could not be compared with that. Start a new run with these flags."
        )
    wanted = {
        name: list(dict.fromkeys([*run.input.get(name, ()), *value])) if isinstance(value, list) else value
        for name, value in as_json(given, "The input").items()
    }
    checked = parse(agent.input, run.input | wanted, f"The input of `{run.agent}`").model_dump(mode="json")
    changed = {name: checked[name] for name in wanted}

    def store(sql: Sql) -> None:
        turn_input = stored.turn_input | {"request": stored.turn_input["request"] | changed}
        runs.update(sql, run_id, input=run.input | changed, turn_input=turn_input)
        events.add(sql, run_id, "notice", f"Starting again, with another value for: {', '.join(changed)}.")

    # In this order, a kill in between leaves a run that starts again as it was.
    await lease.saver.adelete_thread(run_id)
    await lease.database.write(store)
