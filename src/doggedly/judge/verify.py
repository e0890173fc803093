"""`verify`: from the user's options to two commits, their test suites and a verdict."""

import re
import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from os.path import basename
from pathlib import Path
from typing import Any

from doggedly.base import config
from doggedly.base.errors import Broken, DoggedlyError, Failed
from doggedly.base.home import home as default_home
from doggedly.base.host import run_blocking
from doggedly.base.secrets import Secrets
from doggedly.base.settings import Settings
from doggedly.base.text import Json, digest, map_text
from doggedly.base.validation import parse
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.reach import CannotTell
from doggedly.ecosystems.common.report import Report, Suite
from doggedly.git import checkout
from doggedly.git.repository import Repository
from doggedly.judge import call_map, stored_verdicts
from doggedly.judge.change import Change
from doggedly.judge.flakiness import Side, current_baseline
from doggedly.judge.head_run import first_run
from doggedly.judge.judge import judge, read
from doggedly.judge.options import (
    CONFIGURABLE,
    EmptyChange,
    VerifyInput,
    access,
    named_tests,
    why_unprovable,
)
from doggedly.judge.paths import is_documentation, is_test
from doggedly.judge.quick import choose, need_others
from doggedly.judge.runs import Policy
from doggedly.judge.verdict import Finding, Verdict
from doggedly.testrun import diagnosis, reports
from doggedly.testrun.session import Session, SuiteRunner, scratch_session, tested_otherwise
from doggedly.testrun.setup_command import built_the_code

_Run = Callable[[], Awaitable[Report]]


def verify(
    repo: str | Path = ".",
    base: str | None = None,
    rev: str | None = None,
    *,
    uncommitted: bool = False,
    test: str | None = None,
    check: str | Sequence[str] | None = None,
    must_pass: str | Sequence[str] | None = None,
    require_proof: bool = False,
    quick: bool = False,
    allow_empty: bool = False,
    setup: str | None = None,
    service: str | Sequence[str] | None = None,
    readable: str | Path | Sequence[str | Path] | None = None,
    variables: str | Sequence[str] | None = None,
    home: str | Path | None = None,
    progress: Callable[[str], object] | None = None,
    **settings: Any,
) -> Verdict:
    """Judge the change from `base` to `rev` by its tests, as `doggedly verify` does, and store no run.

    `settings` are such as `mutants`, `coverage` and `sandbox`. `progress` is given each line of progress.
    A change that fails is a verdict. Bad options, and tests that cannot run, raise DoggedlyError.
    """
    if progress is not None and not callable(progress):
        raise DoggedlyError("`progress` takes a function that is given each line, such as `print`.")
    given = {name: value for name, value in locals().items() if name in VerifyInput.model_fields}
    options, resolved = resolve_options(given, settings, run_blocking(settings_of_the_base(given)))
    folder = Path(home).expanduser().absolute() if home else default_home()
    secrets = Secrets(options)
    try:
        return run_blocking(_verify(options, resolved, folder, secrets, progress))
    except (DoggedlyError, Failed) as error:
        message = secrets.mask_all(str(error))
        if allow_empty and isinstance(error, EmptyChange):
            return Verdict(findings=[Finding("no_change", "voids", message=message)], notes=[message])
        kind = type(error) if isinstance(error, DoggedlyError) else DoggedlyError
        raise kind(_with_arguments(message)) from None


def _with_arguments(message: str) -> str:
    """Name the argument for each flag in a message. The flags stay, as they may be in a test's output."""
    names = {name.replace("_", "-"): name for name in (*VerifyInput.model_fields, *Settings.__annotations__)}
    names["env"] = "variables"
    flags = [flag for flag in dict.fromkeys(re.findall(r"(?<![\w-])--([a-z-]+)", message)) if flag in names]
    arguments = ", ".join(f"--{flag} is the argument `{names[flag]}`" for flag in flags)
    return f"{message}\nIn Python, {arguments}." if flags else message


async def _verify(
    options: Json,
    resolved: config.Resolved,
    home: Path,
    secrets: Secrets,
    progress: Callable[[str], object] | None,
) -> Verdict:
    notices = list(resolved.notices)

    async def log(kind: str, message: str, report: Report | None) -> None:
        if kind == "notice":
            notices.append(message)
        if progress:
            progress(secrets.mask_all(message))

    async with scratch_session(home, resolved.settings, options["repo"], secrets, log) as session:
        base, head = await find_commits(session.repository, options)
        notices += await session.repository.warnings(head)
        verdict = await judge_commits(session, base, head, options)
    # The user's commands may hold secrets, and a failed check is named by its command.
    in_commands = Secrets(options, variables={}).mask
    return replace(
        verdict,
        notes=[secrets.mask_all(note) for note in dict.fromkeys(notices)],
        suite=map_text(in_commands, verdict.suite),
        access=map_text(in_commands, verdict.access),
        findings=[replace(each, test=in_commands(each.test)) for each in verdict.findings],
    )


def resolve_options(
    options: Json, settings: Json, file: config.RepositoryFile | None = None
) -> tuple[Json, config.Resolved]:
    """Check options and settings, and fill them in from the settings files. None stands for unset."""
    options, settings = (
        {k: _plain(v) for k, v in each.items() if v is not None} for each in (options, settings)
    )
    if "env" in settings:
        raise DoggedlyError("There is no argument `env`. Give `variables`, as in variables=['NAME=value'].")
    config.check_keys(settings)
    folder = Path(str(options.get("repo", "."))).expanduser().absolute()
    resolved = config.resolve(CONFIGURABLE, settings, file or folder)
    return parse(VerifyInput, resolved.options | options, "The options").model_dump(mode="json"), resolved


async def settings_of_the_base(options: Json) -> config.RepositoryFile | None:
    """Read the base's `doggedly.toml`, so that a change cannot choose how it is judged.

    None leaves it to the checkout's, which is then untracked, or else the options will be refused.
    """
    try:
        names = [str(options.get("rev") or "HEAD"), *map(str, filter(None, [options.get("base")]))]
        for name in names:
            checkout.require_plain_revision(name)
        found = await checkout.find_checkout(Path(str(options.get("repo") or ".")).expanduser().absolute())
        names += [] if names[1:] else [await checkout.default_branch(found) or "HEAD"]
        head, against = [await checkout.resolve(found, name) for name in names]
    except DoggedlyError:
        return None
    base = await found.merge_base(against, head) or against
    stored = await found.git.attempt("cat-file", "blob", f"{base}:{config.FILE}")
    if stored.code and (found.top / config.FILE).exists():
        is_untracked = not await found.git("ls-files", "--", config.FILE)
        is_ignored = not (await found.git.attempt("check-ignore", "--quiet", config.FILE)).code
        if is_untracked and (is_ignored or not options.get("uncommitted")):
            return None
    return config.RepositoryFile(f"{config.FILE} at {base[:10]}", b"" if stored.code else stored.output)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


async def find_commits(repository: Repository, options: Json) -> tuple[str, str]:
    """Find the old and the new commit. Raises EmptyChange if they hold the same files."""
    if options["uncommitted"] and options["rev"] != "HEAD":
        raise DoggedlyError("--uncommitted judges your working tree. Leave out either it or the revision.")
    revision = await repository.resolve(options["rev"])
    head = await repository.base(uncommitted=True) if options["uncommitted"] else revision
    against, base = await _base(repository, options, revision)
    if await repository.tree_id(base) == await repository.tree_id(head):
        raise EmptyChange(await _nothing_to_judge(repository, options, against))
    return base, head


async def _base(repository: Repository, options: Json, revision: str) -> tuple[str, str]:
    """Find where the two branches parted, so that what the other has gained is no part of the change."""
    against = options["base"] or await repository.default_branch()
    if against is None and options["uncommitted"]:
        return "HEAD", revision
    if against is None:
        raise DoggedlyError(
            "This repository has no default branch to compare with. Name one with --base REV."
        )
    base = await repository.merge_base(await repository.resolve(against), revision)
    if base is None:
        raise DoggedlyError(
            f"`{options['rev']}` and `{against}` have no common ancestor here. In a shallow clone, run "
            "`git fetch --unshallow`. Otherwise name an ancestor with --base REV."
        )
    return against, base


async def _nothing_to_judge(repository: Repository, options: Json, against: str) -> str:
    subject = "your working tree" if options["uncommitted"] else f"`{options['rev']}`"
    empty = f"There is no change to judge: {subject} adds nothing to `{against}`."
    if options["uncommitted"]:
        return empty
    if options["rev"] == "HEAD" and await repository.base(uncommitted=True) != await repository.base():
        return f"{empty} For your uncommitted work, add --uncommitted."
    return f"{empty} For that commit alone, add --base {shlex.quote(options['rev'] + '~1')}."


async def judge_commits(session: Session, base: str, head: str, options: Json) -> Verdict:
    """Find how each side is tested, test the base, and judge the change against it."""
    old, new = await _suites(session, base, head, options)
    if options["require_proof"] and (why := why_unprovable(new, session.settings, quick=options["quick"])):
        await session.log("notice", why, None)
    policy = Policy(
        name="verify",
        suite=new,
        old_suite=tested_otherwise(old, new),
        base_suite=old,
        baseline=None,
        checks=options["check"],
        environment={"origin": str(session.repository.path), "readable": options["readable"]},
    )
    verdict = await stored_verdicts.find(session, base, head, policy, options)
    if verdict is None:
        change = await read(session, base, head, policy)
        verdict = await (_judge_quickly if options["quick"] else _judge_anew)(
            session, change, policy, options
        )
        if verdict is None:
            return await judge_commits(session, base, head, options)
        # The change may bring the first test that needs the project's build.
        failing = verdict.report if verdict.regressions else None
        if new and failing and await session.try_building_first(new, head, options, failing):
            return await judge_commits(session, base, head, options)
        await stored_verdicts.keep(session, verdict, policy, options)
    return replace(verdict, access=access(options), proof_required=options["require_proof"])


async def _judge_quickly(session: Session, change: Change, policy: Policy, options: Json) -> Verdict | None:
    """Judge by the tests that can reach the change. Return None if the project must be built first."""
    old, new = policy.base_suite, policy.suite
    try:
        if not old or not new or policy.old_suite or options["must_pass"]:
            raise CannotTell(
                "--must-pass is given" if options["must_pass"] else "the base is tested in another way"
            )
        part, is_measured = await choose(session.runner(old, policy.name), change)
        narrow = replace(policy, suite=new | {"part": part}, base_suite=old | {"part": part})
        try:
            verdict = await _judge_anew(session, change, narrow, options)
        except Broken:
            raise CannotTell("the tests that reach it cannot run by themselves") from None
        for each in verdict.findings:
            if each.effect == "fails" and each.message == reports.GONE:
                raise CannotTell("the two sides did not run the same tests")
            is_missed = each.kind == "no_tests" or (each.kind == "untested" and not is_measured)
            if is_missed and not verdict.regressions:
                raise CannotTell("the tests that seem to reach it do not run all of it")
            if each.kind == "old_failure" and await session.try_building_first(old, change.base, options):
                return None
        if verdict.report and await need_others(
            session.runner(new, policy.name), change.head, part, verdict.report
        ):
            raise CannotTell("some tests fail only without the rest of their files")
        kind, said = "partial", "--quick ran only the tests that seem to reach the change."
    except CannotTell as why:
        if old and await session.try_building_first(old, change.base, options):
            return None
        await session.log("progress", f"--quick runs all the tests, because {why}.", None)
        verdict = await _judge_anew(session, change, policy, options)
        kind, said = "quick", f"--quick ran all the tests, because {why}."
    gap = Finding(kind, "unproven", message=said)
    return replace(verdict, findings=[*verdict.findings, gap])


async def _judge_anew(session: Session, change: Change, policy: Policy, options: Json) -> Verdict:
    old, new, base, head = policy.base_suite, policy.suite, change.base, change.head
    if new:
        runner = session.runner(new, policy.name)
        on_base = replace(runner, suite=old) if old else None
        run_new = partial(first_run, runner.beside(), change)
        # The head's build starts from the cache that the base's run fills.
        if on_base and "cache" not in new["environment"]:
            calls, _ = await session.together(partial(call_map.with_baseline, on_base, change), run_new)
            policy = replace(policy, calls=calls)
        before = await _baseline(on_base, run_new, base)
        if on_base and on_base.was_disturbed:
            again = Side(session.runner(on_base.suite, policy.name), base)
            before = await current_baseline(again, before, await run_new())
        await (on_base or runner).announce_baseline("Before the change", before)
        policy = replace(policy, baseline=before, must_pass=await _must_pass(run_new, options, before))
    # A later change on this base, such as this one with more tests, must catch them or list them again.
    name = digest(["survivors", base])
    earlier = session.stored(name) or []
    verdict = await judge(session, base, head, replace(policy, survivors=earlier), change)
    if verdict.mutants and (earlier or verdict.mutants["survived"]):
        elsewhere = [each for each in earlier if each["file"] not in verdict.files]
        session.store(name, elsewhere + verdict.mutants["survived"])
    return verdict


async def _suites(session: Session, base: str, head: str, options: Json) -> tuple[Suite | None, Suite | None]:
    """Find the base's and the head's suites, which differ if the change tests or installs another way."""
    files = [change.path for change in await session.repository.changes(base, head)]
    old = new = await session.find_suite(base, options)
    only_code = all(language_of(path) or is_test(path) or is_documentation(path) for path in files)
    if (
        old is None
        or not only_code
        or "setup.py" in map(basename, files)
        or built_the_code(old["environment"])
    ):
        found = await session.find_suite(head, options)
        if found and (old is None or options["setup"] or tested_otherwise(old, found)):
            new = found
        elif found and old:  # it may use packages that the base does not, and their edits count too
            new = old | {"fingerprint": found["fingerprint"]}
    if new is None and not options["check"]:
        raise Broken(
            "No tests were found, so there is nothing to judge by. Name the test command with --test."
        )
    return old, new


async def _baseline(old: SuiteRunner | None, run_new: _Run, base: str) -> Report:
    """Test the base. One that cannot be tested stops the run, unless the change mends that."""
    before = await old.baseline(base) if old else reports.no_tests()
    if message := diagnosis.cannot_run(before):
        if diagnosis.cannot_run(await run_new()):
            raise Broken(message)
        before = reports.no_tests() if before["problem"] else before
    elif not before["named"] and before["exit_code"]:
        after = await run_new()
        if after["exit_code"] and not after["named"]:
            raise Broken(diagnosis.fails_unnamed(after))
    return before


async def _must_pass(run_new: _Run, options: Json, before: Report) -> list[str]:
    """Find the tests that `must_pass` names, among the old ones and the new."""
    if not options["must_pass"]:
        return []
    after = await run_new()
    both = after | {"results": after["results"] | before["results"]}
    return [] if after["problem"] else named_tests(options["must_pass"], both)
