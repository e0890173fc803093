"""The user's `--check` commands."""

from collections.abc import Sequence

from doggedly.base.errors import Broken
from doggedly.base.text import one_line
from doggedly.git.repository import Repository
from doggedly.runtime.context import Context
from doggedly.sandbox.environment import Environment

_NOT_FOUND = 127


async def failed_check(
    context: Context,
    repository: Repository,
    name: str,
    commit: str,
    commands: Sequence[str],
    environment: Environment,
) -> tuple[str, str] | None:
    """The first command that fails on the export called `name`, with its output."""
    for command in commands:
        done = await context.services.sandbox.run(command, await repository.export(name, commit), environment)
        if done.exit_code == _NOT_FOUND:
            raise Broken(
                f"The check `{command}` cannot run in the sandbox: {one_line(done.output, 200)} Install it "
                "in the project's environment, or start again with its full path and --readable FOLDER."
            )
        if done.exit_code:
            return command, "It timed out." if done.timed_out else done.output
    return None
