"""Documents, pages and search services."""

from typing import Protocol


class Sources(Protocol):
    async def close(self) -> None: ...
