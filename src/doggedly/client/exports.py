"""Runs as files."""

from pathlib import Path

from doggedly.client.internal import InternalClient
from doggedly.core.run import ENDED, Json, Run
from doggedly.engine import intake
from doggedly.engine.replay import admission, exporting
from doggedly.engine.replay.file import Export
from doggedly.storage import runs


async def export(client: InternalClient, run_id: str) -> Json:
    stored = await client.backend.database.read(lambda sql: runs.get(sql, run_id))
    return await exporting.export(client.backend, client.home, stored)


async def replay(
    client: InternalClient,
    exported: Export,
    file: Path,
    *,
    id: str | None = None,
    folder: Path | None = None,
    trust: bool = False,
    settings: Json | None = None,
) -> Run:
    """Store a new run that does what `exported`, read from `file`, did. `work` drives it."""
    options = admission.ReplayOptions(
        file=file.absolute(),
        run_id=intake.run_id(id, "replay"),
        folder=folder and folder.absolute(),
        trust=trust,
        given=settings or {},
    )
    await admission.admit(exported, options, client.registry, client.home, client.backend.database)
    return await client.get(options.run_id)


async def difference(client: InternalClient, exported: Export, run: Run) -> str | None:
    """How an ended replay differs from its recording."""
    if run.status not in ENDED:
        return None
    if exported.run.status in ("succeeded", "failed") and run.status != exported.run.status:
        return f"it has {run.status}, and the recorded run had {exported.run.status}"
    if exported.tree and await exporting.tree_of(run, client.home) != exported.tree:
        return "it ended on other files"
    if run.usage.calls != (calls := sum(not call.get("in_tool") for call in exported.calls)):
        return f"it made {run.usage.calls:,} of the {calls:,} recorded calls"
    return None
