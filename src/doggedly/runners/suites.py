"""The Tests port: finding a suite and its environment."""

import asyncio
from collections.abc import Sequence

from doggedly.core.errors import DoggedlyError
from doggedly.core.ports.tests import Suite
from doggedly.core.ports.workspace import Repository
from doggedly.core.text import digest
from doggedly.runners import commands, detection, python_environment, setup_command
from doggedly.runners.execution import Execution
from doggedly.runners.provision import Provision

MAX_COMMAND = 10_000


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
    ) -> Suite | None:
        for given in (command, setup):
            if given is not None and (not given.strip() or "\0" in given or len(given) > MAX_COMMAND):
                raise DoggedlyError(
                    f"A test or set-up command must be 1 to {MAX_COMMAND:,} characters of text."
                )
        files = frozenset(await repository.files(commit))
        default = detection.PYTEST if repository.path is None else None
        chosen = command or default or await detection.default_command(repository, commit, files)
        if chosen is None:
            return None
        chosen = commands.without_launcher(chosen)
        script = await commands.expand(chosen, repository, commit, files)
        provision = Provision(checkout=repository.path, origin=repository.path, tracked=files)
        provision.add_users(readable, variables)
        if setup:
            await self._set_up(setup, provision, repository, commit)
        if self._sandbox.name == "container":
            detection.provide_for_image(provision)
        elif repository.path is None and not command and not setup:
            python_environment.provide_own_python(provision)
        else:
            lender = None if command else self._home
            chosen = await asyncio.to_thread(detection.provide, provision, chosen, script, lender)
        environment = provision.environment()
        runner = commands.recognise("\n".join([script, *(v for v in variables if "{junit}" in v)]))
        place = [self._sandbox.name, self._settings.image]
        fingerprint = digest([chosen, environment, provision.state(), place])
        return Suite(runner=runner.name, command=chosen, environment=environment, fingerprint=fingerprint)

    async def _set_up(self, command: str, provision: Provision, repository: Repository, commit: str) -> None:
        key = digest([command, commit, provision.environment(), self._sandbox.name, self._settings.image])
        await setup_command.prepare(
            command,
            provision,
            self._home / "setups" / key,
            self._sandbox,
            lambda: repository.export("setup", commit),
        )
