"""The change to code that a run made."""

from pathlib import Path

from doggedly.client.internal import InternalClient
from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Json, Run
from doggedly.core.settings import Settings
from doggedly.core.validation import unknown
from doggedly.engine.registry import Registry
from doggedly.workspace import open_repository


async def diff(client: InternalClient, run: Run, task: str | None = None, *, exact: bool = False) -> str:
    """The accepted work, also of a run that has not ended. With `task`, that task's, accepted or not."""
    if not _delivers(run):
        raise DoggedlyError(
            f"`{run.id}` is a run of {run.agent}, which changes no code. Try `doggedly show`."
        )
    made = run.output or await _so_far(client, run)
    span = made
    if task is not None:
        tasks = {each["id"]: each for each in made.get("tasks", ())}
        if task not in tasks:
            raise DoggedlyError(unknown("finished task", task, list(tasks) or ["none yet"]))
        span = tasks[task]
    if not span.get("commit"):
        return ""
    settings = Settings.model_validate(await client.settings_of(run.id))
    if made.get("repo") and not settings.remote and not Path(made["repo"]).exists():
        raise DoggedlyError(
            f"The repository of `{run.id}` is no longer at {made['repo']}. Put it back there."
        )
    repository = await open_repository(client.home, run.id, made.get("repo"), settings)
    return await repository.diff(span["base"], span["commit"], exact=exact)


def _delivers(run: Run) -> str | None:
    agent = Registry().installed(run.agent)
    return agent.delivers if agent else None


async def _so_far(client: InternalClient, run: Run) -> Json:
    latest = await (await client.backend.saver()).aget({"configurable": {"thread_id": run.id}})
    state = latest["channel_values"] if latest else {}
    return {"repo": state.get("repo"), "base": state.get("base"), "commit": state.get("head")}


def branch(run: Run, *, even_if_failed: bool) -> tuple[Path, str]:
    """The repository and branch to take."""
    if _delivers(run) != "branch" or not run.output.get("branch"):
        raise DoggedlyError(
            f"`{run.id}` ({run.agent}, {run.status}) has delivered no branch. See `doggedly show {run.id}`."
        )
    if run.status != "succeeded" and not even_if_failed:
        raise DoggedlyError(
            f"`{run.id}` has {run.status}. To take the tasks that were accepted, add --partial."
        )
    return Path(run.output["repo"]), run.output["branch"]
