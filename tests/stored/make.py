"""Stores a waiting and a finished run of each agent, for this version: python -m tests.stored.make

Run it for each release, and never again for that release: later versions must open what it wrote.
"""

import asyncio
import os
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from doggedly import Client
from doggedly.testing import ScriptedModel
from tests.stored import archive
from tests.stored.scenes import carry_on, furnish, later_scenes, scenes
from tests.support.repos import make_repo


async def store(folder):
    for name, scene in (scenes(folder) | later_scenes(folder)).items():
        for run_id in (f"{name}-waiting", f"{name}-finished"):
            # No sandbox: its mounts would tie the run to the layout of this machine's Python.
            model, settings = ScriptedModel(scene.before), {"sandbox": "none", **scene.settings}
            async with Client(model=model, home=folder / "home", **settings) as client:
                run = await client.submit(name.partition("-")[0], scene.request, id=run_id)
                run = await client.work(run.id)
            assert run.status == "waiting", run
        run = await carry_on(run_id, scene, folder / "home")
        assert run.status == "succeeded", run


def main():
    for name in [name for name in os.environ if name.startswith(("DOGGEDLY_", "GIT_", "CONDA_"))]:
        del os.environ[name]
    os.environ |= {"DOGGEDLY_CONFIG": os.devnull, "GIT_CONFIG_GLOBAL": os.devnull, "VIRTUAL_ENV": sys.prefix}
    os.environ["DOGGEDLY_VARIABLES"] = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"
    file = Path(__file__).with_name(f"{version('doggedly')}.json.gz")
    with tempfile.TemporaryDirectory() as temporary:
        furnish(folder := Path(temporary).resolve())
        make_repo(folder / "repo", {})
        asyncio.run(store(folder))
        archive.pack(folder, file)
    print(f"Wrote {file.name}: {file.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
