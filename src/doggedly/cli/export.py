"""`doggedly export`, `doggedly import` and `doggedly replay`."""

import json
import sys
from pathlib import Path

import click

from doggedly.cli.driving import carry, with_client
from doggedly.cli.options import Options, data_options, given, image_option, run_argument, sandbox_option
from doggedly.cli.output import say, say_json, tell
from doggedly.runtime.client import receipt
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.exports import replay as exports
from doggedly.runtime.exports.file import read_export
from doggedly.runtime.out_files import write_file
from doggedly.runtime.run import ENDED, Run

_PATH = click.Path(path_type=Path)


@click.command()
@run_argument
@click.option("--out", type=_PATH, metavar="FILE", help="Default: standard output.")
@data_options
def export(run_id: str, out: Path | None, options: Options) -> None:
    """Write a run as one JSON file, for `import`, `replay` or --model replay:FILE. It holds your prompts."""
    data = with_client(options, lambda client: exports.export(client, run_id))
    text = json.dumps(data, indent=1)
    if why := data.get("patch_left_out"):
        tell(f"A patch is left out, or not whole. {why}")
    if out is None:
        say(text)
        return
    if kept := write_file(out.expanduser(), f"{text}\n".encode(), then="export again."):
        tell(f"The file that was there is kept as {kept}.")
    if options.as_json:
        say_json({"id": run_id, "out": str(out)})
    else:
        tell(f"Wrote {out}")


@click.command("import")
@click.argument("file", type=_PATH)
@click.option("--id", "new_id", help="A name for the run. Default: its own, if that is free.")
@data_options
def import_(file: Path, new_id: str | None, options: Options) -> None:
    """Open an exported FILE of any release as a run that can be read. Nothing in it is executed."""
    with_client(options, lambda client: _import(client, file, new_id, options))


async def _import(client: InternalClient, file: Path, new_id: str | None, options: Options) -> None:
    run = await client.import_run(file, id=new_id)
    say_json(run.to_json()) if options.as_json else say(await receipt.receipt(client, run))
    tell(f"Imported as {run.id}. Nothing was executed. Read it with `show`, `logs` and `diff`.")


@click.command()
@click.argument("file", type=_PATH)
@click.option("--repo", type=_PATH, metavar="DIR", help="Where the repository, or the tools' code, is now.")
@click.option("--trust", is_flag=True, help="Let the file name code, paths and addresses on this machine.")
@sandbox_option
@image_option
@click.option("--id", "new_id", help="A name for the new run.")
@data_options
def replay(
    file: Path, repo: Path | None, trust: bool, new_id: str | None, options: Options, **settings: str | None
) -> None:
    """Run an exported FILE again. Replies, answers and effects' results come from it; tests run anew."""
    exported = read_export(file)

    async def begin(client: InternalClient) -> Run:
        return await exports.replay(
            client, exported, file, id=new_id, folder=repo, trust=trust, settings=given(**settings)
        )

    async def compare(client: InternalClient) -> int:
        try:
            run, code = await carry(client, options, begin)
        except exports.CannotFollow as why:
            tell(f"{why} It is imported instead of replayed.")
            await _import(client, file, new_id, options)
            return 0
        if differs := await exports.difference(client, exported, run):
            tell(f"The replay differs from the recording: {differs}.")
        if (differs or run.status == "interrupted") and await exports.is_from_earlier(client, exported, run):
            kept = await client.import_run(file)
            tell(f"An earlier version of the agent made the file, so it is also imported, as {kept.id}.")
        if differs:
            return 1
        if run.status in ENDED:
            tell(f"It went as recorded{f', to the tree {exported.tree[:10]}' if exported.tree else ''}.")
        return code

    sys.exit(with_client(options, compare))
