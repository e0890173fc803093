"""A real repository and sandbox behind the coder's tools, without an engine."""

from types import SimpleNamespace

from doggedly.base.settings import Settings
from doggedly.coding.tools import open_coding
from doggedly.git.repository import open_repository
from doggedly.runtime.context import Context
from doggedly.sandbox import open_sandbox
from tests.support.repos import make_repo
from tests.support.sandbox import sandbox_name


async def committed(folder, files):
    """The repository and its first commit."""
    repository = await open_repository(
        folder / "home", "run", str(make_repo(folder / "repo", files)), Settings()
    )
    return repository, await repository.base()


class Coder:
    """Opens the toolbox anew for every call, as the loop does."""

    def __init__(self, repository, commit):
        async def find(path):
            return repository

        async def emit(kind, message, task, data):
            self.log.append(message)

        self.log = []
        settings = Settings(sandbox=sandbox_name())
        journal = SimpleNamespace(emit=emit)
        sandbox = open_sandbox(settings, secrets=repository.secrets)
        services = SimpleNamespace(repository=find, sandbox=sandbox, journal=journal)
        self.context = Context(run_id="run", settings=settings, services=services)
        self.repository = repository
        origin = str(repository.path)
        self.kit = {"repo": origin, "tree": "task", "commit": commit, "environment": {"origin": origin}}

    async def __call__(self, name, **arguments):
        toolbox = await open_coding(self.context, self.kit)
        try:
            return await next(tool for tool in toolbox.tools if tool.name == name).call(arguments)
        finally:
            self.kit = await toolbox.save()

    async def file(self, path):
        return (await self.repository.read(self.kit["commit"], [path])).get(path)
