"""What `apply` and `pr` need of a run: its branch, and the judge that it was held to."""

import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from doggedly.base.errors import Broken, DoggedlyError
from doggedly.base.secrets import Secrets
from doggedly.base.settings import Settings
from doggedly.base.text import Json
from doggedly.delivery.work import HookSandbox, Judgement, Work
from doggedly.git.checkout import find_checkout
from doggedly.git.repository import open_repository
from doggedly.git.store import store_path
from doggedly.runtime.built_in import JUDGE
from doggedly.runtime.client import changes
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.run import ENDED, Run, branch_of

Drive = Callable[[Run], Awaitable[Run]]

_MAX_NAMED = 200
_SANDBOX = ("sandbox", "image", "command_timeout", "memory_mb")
# These chose the run's own start and goal. The rest of what it shares with the judge says how to test.
_NOT_ABOUT_TESTING = ("repo", "base", "uncommitted", "must_pass", "require_proof")


async def work_of(
    client: InternalClient, run: Run, *, partial: bool, repo: str | None, drive: Drive | None
) -> Work:
    """Collect what a run delivers. `drive` runs the judge to its end; without it, nothing is tested."""
    await client.require_own(run.id)
    followed_up, run = run, await deliverable_run(client, run, partial=partial)
    made = await _branch_output(client, run, partial)
    later = {} if run is followed_up else await changes.since_accepted(client, followed_up)
    old = Path(made["repo"])
    checkout = await find_checkout(changes.located(run, old, repo))
    new, store = checkout.top, store_path(client.home, str(old), checkout.algorithm)
    stored = await client.settings_of(run.id)
    settings = {name: stored[name] for name in _SANDBOX if stored.get(name) is not None}
    tested = _how_it_was_tested(client, run, old, new)

    async def judge(commit: str, base: str) -> Judgement:
        assert drive
        if "suite" in made and not made["suite"] and not run.input["check"]:
            return Judgement(summary="The merged files were not tested, because the run found no tests.")
        request = tested | {"rev": commit, "base": base}
        mended = _mended_tests(run, made)
        request["must_pass"] = mended[:_MAX_NAMED]
        # Whether the tests hold the change in place was settled in the run.
        judging = await drive(await client.submit(JUDGE, request, mutants=0, coverage=False, **settings))
        if judging.status not in ENDED:
            await client.cancel(judging.id, note=judging.reason or "")
        cut = f" Of the old tests that the run mended, only {_MAX_NAMED} were required to pass."
        return _judgement(judging, cut if len(mended) > _MAX_NAMED else "")

    return Work(
        run_id=run.id,
        repo=new,
        branch=made["branch"],
        base=made["base"],
        commit=made["commit"],
        base_branch=made["base_branch"],
        judge=judge if drive else None,
        later=later,
        store=store if store.exists() else None,
        keep_branch=bool(later) or followed_up.status not in ENDED,
        hook_sandbox=hook_sandbox_of(client.home, new, settings, tested),
    )


def hook_sandbox_of(
    home: Path, repo: Path, settings: Json, tested: Json
) -> Callable[[Path, Sequence[Path]], Awaitable[HookSandbox]]:
    """Return a function that opens the run's own sandbox for hooks, with its tests' paths and variables."""

    async def prepare(folder: Path, files: Sequence[Path]) -> HookSandbox:
        from doggedly.sandbox import open_sandbox
        from doggedly.testrun.suites import Suites

        chosen = Settings.model_validate(settings)
        sandbox = open_sandbox(chosen, home, Secrets(tested))
        repository = await open_repository(home, "(hooks)", str(repo), chosen, secrets=sandbox.secrets)
        environment, prelude = await Suites(sandbox, home, chosen).for_hooks(
            repository,
            folder,
            files,
            readable=tested.get("readable", []),
            variables=tested.get("variables", []),
        )
        # The hooks' tree has a git folder of its own, which borrows from this one.
        history = environment.pop("git", None)
        environment["readable"] += [history] if history else []
        return HookSandbox(
            sandbox=sandbox,
            environment=environment,
            prelude=prelude,
            history=Path(history) if history else None,
        )

    return prepare


async def deliverable_run(client: InternalClient, run: Run, *, partial: bool) -> Run:
    """Return the run as it was last accepted, unless `partial` asks for tasks that a follow-up added."""
    if partial and run.accepted and run.status in ENDED and changes.delivers(run) == "branch":
        # A result that must be approved reaches the branch only when the turn succeeds or is approved.
        published = run.output.get("branch") or not run.input.get("approve_result")
        if published and await changes.since_accepted(client, run):
            return run
    return run.as_accepted()


async def _branch_output(client: InternalClient, run: Run, partial: bool) -> Json:
    made = run.output
    branching = changes.delivers(run) == "branch"
    if branching and not made and run.status in ENDED:
        # It was cancelled, or ran out of budget. What it had accepted by then is on its branch.
        made = await changes.so_far(client, run)
        accepted = made["commit"] not in (None, made["base"]) and not run.input.get("approve_result")
        made["branch"] = branch_of(run.id) if accepted else None
    if not branching or not made.get("branch"):
        raise DoggedlyError(
            f"`{run.id}` ({run.agent}, {run.status}) has delivered no branch. See `doggedly show {run.id}`."
        )
    if run.status != "succeeded" and not partial:
        state = "has failed" if run.status == "failed" else f"was {run.status}"
        raise DoggedlyError(f"`{run.id}` {state}. To take the tasks that were accepted, add --partial.")
    return made


def _how_it_was_tested(client: InternalClient, run: Run, old: Path, new: Path) -> Json:
    def moved(path: str) -> str:
        real = Path(os.path.realpath(path))
        return str(new / real.relative_to(old)) if new != old and real.is_relative_to(old) else path

    model = client.registry.get(JUDGE).input
    shared = run.input.keys() & (model.model_fields if model else ())
    request = {name: run.input[name] for name in sorted(shared) if name not in _NOT_ABOUT_TESTING}
    return request | {"repo": moved(run.input["repo"]), "readable": [*map(moved, run.input["readable"])]}


def _mended_tests(run: Run, made: Json) -> list[str]:
    """List the tests that the run mended. They fail on the target, so would not count as regressions."""
    mended = [
        test
        for task in made.get("tasks", ())
        for test in task["red_to_green"]
        if test not in task.get("model_written", ())
    ]
    return list(dict.fromkeys([*(run.input["must_pass"] if run.status == "succeeded" else ()), *mended]))


def _judgement(run: Run, caveat: str) -> Judgement:
    see = f"See `doggedly show {run.id}`.{caveat}"
    if run.status == "failed":
        return Judgement(summary=see, failure=f"{(run.reason or '').rstrip('.')}.")
    if run.status != "succeeded":
        raise Broken(
            f"Nothing was delivered, because the merged files could not be tested. {run.reason} "
            "Then retry, or add --no-tests."
        )
    if suite := run.output["suite"]:
        return Judgement(
            summary=f"The merged files were tested, and nothing regressed: {suite['after']}. {see}"
        )
    return Judgement(summary=f"The merged files pass the checks. There are no tests to run. {see}")
