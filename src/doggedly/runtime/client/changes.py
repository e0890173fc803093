"""Reads the code change that a run made, as a diff or a patch."""

import os
import re
from pathlib import Path

from doggedly.base.errors import DoggedlyError
from doggedly.base.secrets import Secrets, is_secret_file
from doggedly.base.settings import Settings
from doggedly.base.text import Json, one_line
from doggedly.base.validation import unknown
from doggedly.git.command import Sink
from doggedly.git.repository import Repository, open_repository
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.registry import Registry
from doggedly.runtime.run import Run


async def diff(client: InternalClient, run: Run, task: str | None = None, *, repo: str | None = None) -> str:
    """Return the diff of the accepted work, even of an unended run, or that of `task`, accepted or not."""
    if (patch := await _imported_patch(client, run, task, repo)) is not None:
        return patch
    found = await _commit_range(client, run, task, repo)
    return await found[0].diff(*found[1:]) if found else ""


async def shareable_diff(
    client: InternalClient, run: Run, task: str | None, mask: str
) -> tuple[str, list[str]]:
    """Return that diff with masks for secrets, and the files named like secrets, which it leaves out."""
    from doggedly.judge.change import safe_diff

    if not (found := await _commit_range(client, run, task, None)):
        return "", []
    repository, old, new = found
    # Whole files are searched, since a hunk may show a key without the line that names it.
    known, hidden = Secrets(variables={}, mask=lambda _: mask), []
    for file in await repository.changes(old, new):
        hidden += [file.path] if is_secret_file(file.path) else []
        for data in filter(None, (file.old, file.new)):
            known.add_file(data, "secret" if is_secret_file(file.path) else "source")
    return known.mask(await safe_diff(repository, old, new)), hidden


async def write_patch(
    client: InternalClient, run: Run, task: str | None, write: Sink, *, repo: str | None = None
) -> bool:
    """Write that diff byte for byte, for `git apply`. Return whether there was anything to compare."""
    if (patch := await _imported_patch(client, run, task, repo)) is not None:
        write(patch.encode())
        return bool(patch)
    if found := await _commit_range(client, run, task, repo):
        await found[0].write_patch(*found[1:], write)
    return bool(found)


async def _imported_patch(client: InternalClient, run: Run, task: str | None, repo: str | None) -> str | None:
    """Return an imported run's patch. Only a repository that the user names is opened, never the run's."""
    if not delivers(run) or (patches := await client.imported(run.id, "patches")) is None:
        return None
    patch: str | None = patches["patch"] if task is None else patches["task_patches"].get(task)
    if patch is not None and repo is None:
        return patch
    made = run.as_accepted().output
    span = made if task is None else _find_task(run, made, task)
    if repo is None:
        why = one_line(patches["patch_left_out"] or "Its release did not put patches in exports.", 300)
        raise DoggedlyError(
            f"The file of `{run.id}` does not hold this patch. {why} Give --repo a checkout with its commits."
        )
    repository = await open_repository(client.home, run.id, repo, Settings.model_validate({}))
    base, commit = str(span.get("base")), str(span.get("commit"))
    for each in (base, commit):
        if not (re.fullmatch("[0-9a-f]{40,64}", each) and await repository.pin(each, uncommitted=False)):
            raise DoggedlyError(
                f"{repo} lacks the commit {one_line(each, 12)}. Fetch the run's branch into it."
            )
    return await repository.diff(base, commit)


def _find_task(run: Run, made: Json, task: str) -> Json:
    tasks: dict[str, Json] = {
        each["id"]: each for each in [*made.get("tasks", ()), *run.output.get("tasks", ())]
    }
    if task not in tasks:
        raise DoggedlyError(unknown("finished task", task, list(tasks) or ["none yet"]))
    return tasks[task]


async def _commit_range(
    client: InternalClient, run: Run, task: str | None, repo: str | None
) -> tuple[Repository, str, str] | None:
    if not delivers(run):
        raise DoggedlyError(
            f"`{run.id}` is a run of {run.agent}, which changes no code. Try `doggedly show`."
        )
    made = run.as_accepted().output or await so_far(client, run)
    span = made if task is None else _find_task(run, made, task)
    if not span.get("commit"):
        return None
    settings = Settings.model_validate(await client.settings_of(run.id))
    recorded = made.get("repo")
    place = located(run, Path(recorded), repo) if recorded and (repo or not settings.remote) else None
    repository = await open_repository(client.home, run.id, recorded, settings, moved_to=place)
    return (repository, span["base"], span["commit"]) if span["base"] != span["commit"] else None


def located(run: Run, recorded: Path, given: str | None) -> Path:
    """Where the run's repository is now."""
    if given is not None:
        return Path(os.path.expanduser(given)).resolve()
    if not os.path.lexists(recorded / ".git"):
        raise DoggedlyError(
            f"The repository of `{run.id}` is no longer at {recorded}. Say where it is with --repo DIR."
        )
    return recorded


def delivers(run: Run) -> str | None:
    agent = Registry().installed(run.agent)
    return agent.delivers if agent else None


async def so_far(client: InternalClient, run: Run) -> Json:
    state = await _state(client, run)
    return {key: state.get(key) for key in ("repo", "base", "base_branch")} | {"commit": state.get("head")}


async def since_accepted(client: InternalClient, run: Run) -> dict[str, str]:
    """Map each commit that a follow-up added without succeeding to the revision that came before it."""
    if run.accepted is None:
        return {}
    state, accepted = await _state(client, run), {task.get("commit") for task in run.accepted["tasks"]}
    moved = state["base"] != run.accepted["base"]
    return {
        task["commit"]: run.accepted["commit"] if moved else f"{task['commit']}^"
        for task in state["progress"].values()
        if task["stage"] == "done" and task["commit"] not in accepted
    }


async def _state(client: InternalClient, run: Run) -> Json:
    latest = await (await client.backend.saver()).aget({"configurable": {"thread_id": run.id}})
    return latest["channel_values"] if latest else {}
