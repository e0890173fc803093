"""Detecting a test suite with its environment, for the judge and for git hooks."""

import asyncio
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from doggedly.base.errors import Broken, DoggedlyError
from doggedly.base.home import salt
from doggedly.base.text import digest
from doggedly.ecosystems import ECOSYSTEMS
from doggedly.ecosystems.common.provision import Provision, peek
from doggedly.ecosystems.common.report import Suite
from doggedly.ecosystems.python import environment
from doggedly.git.repository import Repository
from doggedly.sandbox.environment import BuildCache, Environment
from doggedly.testrun import build_cache, build_steps, detection, generated, hook_tools, setup_command
from doggedly.testrun.execution import Execution
from doggedly.testrun.scripts import follow

MAX_COMMAND = 10_000
MAX_SERVICES = 10


class Suites(Execution):
    async def detect(
        self,
        repository: Repository,
        commit: str,
        *,
        command: str | None = None,
        setup: str | None = None,
        readable: Sequence[str] = (),
        variables: Sequence[str] = (),
        services: Sequence[str] = (),
        checks: Sequence[str] = (),
        folder: str = "",
        build: Sequence[str] = (),
    ) -> Suite | None:
        """Find the suite and its environment, running `setup` once, with the network. None if there is none.

        A variable is `NAME=value`, or `NAME` to pass on the host's. Raises Broken with the fix.
        `services` start before each command. The programs that `checks` call are provided too. `folder` is
        where in the repository the user pointed. The steps of `build` start the command.
        """
        _check_commands([command, setup, *services], len(services))
        provision = await self._provision(repository, commit, folder, setup, readable, variables)
        await detection.read_texts(repository, commit, provision)
        chosen = command or (detection.default_command(provision) if repository.path else environment.PYTEST)
        if chosen is None:
            return None
        provision.command, provision.lender = chosen, None if command else self.home
        for adapt in filter(None, (each.adapt_command for each in ECOSYSTEMS)):
            adapt(provision)
        provision.command = build_steps.before(provision.command, build)
        provision.services = [provision.in_folder(service) for service in services]
        whole = [provision.in_folder(each) for each in (provision.command, *checks, *services)]
        script, *others = [(await follow(repository, commit, each)).text for each in whole]
        if not provision.on_host:
            detection.provide_for_image(provision)
        elif repository.path is None and not command and not setup:
            environment.provide_own_python(provision)
        else:
            await asyncio.to_thread(detection.provide, provision, "\n".join([script, *others]))
        runner = detection.recognise("\n".join([script, *(v for v in variables if "{junit}" in v)]))
        return await self._suite(runner.name, provision, build_cache.plan(provision, script), commit)

    async def for_hooks(
        self,
        repository: Repository,
        folder: Path,
        files: Sequence[Path],
        *,
        readable: Sequence[str],
        variables: Sequence[str],
    ) -> tuple[Environment, str]:
        """Return the environment of the git hooks in `folder`, and shell code to run before them.

        `files` are their scripts and settings in the user's checkout, so no change chooses what is shared.
        """
        commit = await repository.base()
        provision = await self._provision(repository, commit, "", None, readable, variables)
        text = "\n".join(map(peek, files))
        script = (await follow(repository, commit, text)).text
        for path in (folder, *(file.resolve() for file in files)):
            if provision.relative(path) is None:
                provision.share(path)
        prelude = ""
        if not provision.on_host:
            detection.provide_for_image(provision)
        else:
            prelude = await asyncio.to_thread(hook_tools.provide, provision, script)
        return provision.environment(), prelude

    async def _provision(
        self,
        repository: Repository,
        commit: str,
        folder: str,
        setup: str | None,
        readable: Sequence[str],
        variables: Sequence[str],
    ) -> Provision:
        """Collect all that does not depend on the test command."""
        files = frozenset(await repository.files(commit))
        checkouts = await repository.checkouts()
        provision = Provision(
            checkout=repository.path,
            origin=repository.path,
            main=next((top for top in checkouts if top != repository.path), None),
            folder=detection.project_folder(files, folder),
            tracked=files,
            on_host=self.sandbox.name != "container",
        )
        try:
            provision.git = await repository.history(commit)
        except Broken as error:  # most tests never ask git
            provision.notes.append(f"Tests get no git history and no build cache. {error}")
        provision.add_user_options(readable, variables)
        if not setup:
            provision.fall_back_to_main([name for each in ECOSYSTEMS for name in each.installed])
        is_foreign = not provision.on_host and sys.platform != "linux"
        if not setup and is_foreign and (install := detection.install_for_image(provision)):
            packages, setup = install
            provision.notes.append(
                f"Your {packages} are not for Linux, so `{setup}` runs once in the container, with "
                "the network. --setup names another command."
            )
        if setup:
            await self._set_up(setup, provision, repository, commit)
        elif provision.origin in checkouts:
            await generated.provide(provision, checkouts[provision.origin], repository, commit)
        return provision

    async def _set_up(self, command: str, provision: Provision, repository: Repository, commit: str) -> None:
        key = digest([command, commit, provision.environment(), await self.sandbox.identity()])
        export = partial(repository.export, "setup", commit)
        await setup_command.prepare(command, provision, self.home / "setups" / key, self.sandbox, export)

    async def _suite(self, runner: str, provision: Provision, cache: BuildCache | None, base: str) -> Suite:
        environment = provision.environment()
        command = provision.in_folder(provision.command)
        state = [await asyncio.to_thread(provision.state), await self.sandbox.identity()]
        # The same for every commit, so that a cache can pass from one base to the next.
        fingerprint = digest([command, environment | {"git": ""}, state, salt(self.home)])
        if provision.git:
            environment["base"] = base
        if provision.git and cache:
            project = digest([str(provision.checkout), provision.folder])
            cache["folder"] = str(self.home / "caches" / project / f"{fingerprint}-{base}")
            environment["cache"] = cache
        suite = Suite(runner=runner, command=command, environment=environment, fingerprint=fingerprint)
        return suite | {"notes": provision.notes} if provision.notes else suite


def _check_commands(commands: Sequence[str | None], services: int) -> None:
    for given in commands:
        if given is not None and (not given.strip() or "\0" in given or len(given) > MAX_COMMAND):
            raise DoggedlyError(
                f"A test, set-up or service command must be 1 to {MAX_COMMAND:,} characters of text."
            )
    if services > MAX_SERVICES:
        raise DoggedlyError(f"At most {MAX_SERVICES} services can be started. Start several from one script.")
