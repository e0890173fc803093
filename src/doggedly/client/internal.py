"""What our own front ends need beyond the public Client. None of it is a promise to users."""

from pathlib import Path

from doggedly.client.client import Client
from doggedly.core.agent import Agent
from doggedly.core.run import Json, Run
from doggedly.engine.registry import Registry, graph_of
from doggedly.storage import runs
from doggedly.storage.backend import Backend


class InternalClient(Client):
    @property
    def home(self) -> Path:
        return self._home

    @property
    def backend(self) -> Backend:
        return self._backend

    @property
    def registry(self) -> Registry:
        return self._registry

    async def settings_of(self, run_id: str) -> Json:
        return (await self._stored(run_id)).settings

    async def agent_of(self, run_id: str) -> Agent:
        return self._agent_of(await self._stored(run_id))

    async def counts(self) -> dict[str, int]:
        """Runs by stored status."""
        return await self._backend.database.read(runs.counts)

    async def take_over(self, run_id: str) -> Run:
        """`work`, evicting a driver that is known to be dead or frozen."""
        return await self._drive(run_id, self._given, take_over=True)

    def mermaid(self, agent: str) -> str:
        drawing = graph_of(self._registry.get(agent)).compile().get_graph()
        return str(drawing.draw_mermaid(with_styles=False))
