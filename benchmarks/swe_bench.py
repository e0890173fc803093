"""Predictions in SWE-bench's format, made by `build`. Scoring them is the job of SWE-bench's own harness.

    python -m benchmarks.swe_bench INSTANCES --model provider:name --out predictions.jsonl [FLAG ...]

Other flags go to `doggedly build`: --setup, --test, --sandbox, --image, --max-cost and so on. In them,
{instance_id}, {repo} and {version} stand for the instance's own. Run it again to carry on where it stopped.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from pydantic import BaseModel, Field

from doggedly.base.encoding import decode_file
from doggedly.base.errors import DoggedlyError
from doggedly.base.text import one_line
from doggedly.base.validation import Words, parse
from doggedly.cli.agents import build
from doggedly.cli.steer import resume


class Instance(BaseModel):
    """All that is kept of a row. The patches, the hints and the names of tests get no further."""

    instance_id: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")
    repo: str = Field(pattern=r"^\w[\w.-]*/\w[\w.-]*$")
    base_commit: str = Field(pattern=r"^[0-9a-fA-F]{40}$")
    problem_statement: Words
    version: str | int | float | None = None


def read_instances(file):
    instances = {}
    for place, row in _rows(file):
        if not isinstance(row, dict):
            raise DoggedlyError(f"{place} is not an object. Give instance_id, repo and the rest as its keys.")
        instance = parse(Instance, row, place)
        if instances.setdefault(instance.instance_id, instance) != instance:
            raise DoggedlyError(f"{place}: another instance is called {instance.instance_id}. Remove one.")
    if not instances:
        raise DoggedlyError(f"{file} holds no instances. Export the data set as JSON or JSONL.")
    return instances


def _rows(file):
    """Objects, or lists of them, one after another: that is JSON and JSONL alike."""
    text = decode_file(file.read_bytes(), str(file))
    decoder, blank, rows, end = json.JSONDecoder(), re.compile(r"\s*"), [], 0
    while (start := blank.match(text, end).end()) < len(text):
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise DoggedlyError(
                f"{file}, line {error.lineno}, column {error.colno}, is not JSON: {error.msg}. "
                "Export the data set as JSON or JSONL."
            ) from None
        rows += value if isinstance(value, list) else [value]
    return [(f"{file}, instance {number}", row) for number, row in enumerate(rows, 1)]


def finished(out, name):
    """The ids that have a prediction. A last line that a kill tore is cut off, so the file stays JSONL."""
    *lines, last = out.read_bytes().split(b"\n") if out.exists() else [b""]
    torn = last.startswith(b'{"instance_id"') and not last.rstrip().endswith(b'"}')
    done = set()
    for number, line in enumerate(lines if torn else [*lines, last], 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            done.add(row["instance_id"])
            maker = row["model_name_or_path"]
        except (ValueError, KeyError, TypeError):
            raise DoggedlyError(f"{out}, line {number}, is not a prediction. Choose another --out.") from None
        if maker != name:
            raise DoggedlyError(f"{out} holds predictions by {maker}, not {name}. Choose another --out.")
    with out.open("ab") as stream:
        if torn:
            stream.truncate(stream.tell() - len(last))
        elif last:
            stream.write(b"\n")
    return done


def git(repo, *arguments):
    variables = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
    result = subprocess.run(["git", *arguments], cwd=repo, env=variables, capture_output=True)
    if result.returncode:
        raise DoggedlyError(one_line(result.stderr.decode(errors="replace"), 300))
    return result.stdout.decode(errors="replace")


def check_out(instance, clones, repo):
    """That one commit alone: later history holds the answer."""
    source = f"https://github.com/{instance.repo}.git"
    if clones:
        names = [instance.repo.replace("/", "__"), instance.repo, instance.repo.partition("/")[2]]
        source = next((clones / name for name in names if (clones / name).is_dir()), None)
        if source is None:
            raise DoggedlyError(f"There is no clone of {instance.repo}. Put one at {clones / names[0]}.")
    repo.mkdir(parents=True)
    git(repo, "init", "--quiet", "--initial-branch=main")
    try:
        git(repo, "fetch", "--quiet", "--no-tags", "--depth=1", source, instance.base_commit)
    except DoggedlyError as error:
        fix = "Fetch that commit into the clone." if clones else "Check the network, or give --clones."
        raise DoggedlyError(f"Cannot get {instance.base_commit} from {source}: {error} {fix}") from None
    git(repo, "reset", "--quiet", "--hard", "FETCH_HEAD")


def doggedly(folder, *arguments, goal=""):
    """The run, or None and the last thing that the command said."""
    with (folder / "log.txt").open("ab") as log:
        result = subprocess.run(
            [sys.executable, "-m", "doggedly", *arguments, "--json"],
            env=os.environ | {"DOGGEDLY_HOME": str(folder / "home")},
            input=goal.encode(errors="replace"),
            stdout=subprocess.PIPE,
            stderr=log,
        )
    run = json.loads(result.stdout or "{}")
    said = (folder / "log.txt").read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
    return (run if "status" in run else None), said


def for_resume(flags):
    """Those that `resume` takes too. The others were fixed when the run began."""
    known, taken = ({name for each in command.params for name in each.opts} for command in (build, resume))
    kept, keep = [], False
    for word in flags:
        if (name := word.partition("=")[0]) in known:
            keep = name in taken
        kept += [word] * keep
    return kept


def predict(instance, folder, clones, flags):
    """The patch that `build` delivered, which may be empty, and how the run ended."""
    for key in ("instance_id", "repo", "version"):
        flags = [flag.replace(f"{{{key}}}", str(getattr(instance, key))) for flag in flags]
    repo, name = folder / "repo", instance.instance_id
    if (folder / "home").exists() and doggedly(folder, "show", name)[0]:
        run, said = doggedly(folder, "resume", name, "--yes", *for_resume(flags))
    else:
        shutil.rmtree(folder, ignore_errors=True)
        check_out(instance, clones, repo)
        flags = [*flags, "--repo", repo, "--id", name, "--yes"]
        run, said = doggedly(folder, "build", "-", *flags, goal=instance.problem_statement)
    if run is None:
        raise DoggedlyError(said)
    (folder / "run.json").write_text(json.dumps(run, indent=1))
    # A question, such as for more budget, ends the attempt. An outage or a spent quota does not.
    if run["status"] not in ("succeeded", "failed", "cancelled") and not run["approvals"]:
        raise DoggedlyError(f"The run is {run['status']}. {run['reason']}")
    commit = (run["output"] or {}).get("commit")
    patch = git(repo, "diff-tree", "--patch", "--binary", instance.base_commit, commit) if commit else ""
    return patch, run["status"]


def main(options, flags):
    instances = read_instances(options.instances)
    for wanted in set(options.only or ()) - instances.keys():
        raise DoggedlyError(f"{options.instances} has no instance called {wanted}. Check --only.")
    chosen = [each for each in instances.values() if each.instance_id in (options.only or instances)]
    name = "doggedly__" + re.sub(r"[^\w.-]", "-", options.model)  # SWE-bench names a folder after it
    work = (options.work or options.out.with_suffix(".work")).absolute() / name
    options.out.parent.mkdir(parents=True, exist_ok=True)
    done = finished(options.out, name)
    for instance in (each for each in chosen if each.instance_id not in done):
        folder = work / instance.instance_id
        try:
            patch, status = predict(instance, folder, options.clones, ["--model", options.model, *flags])
        except DoggedlyError as error:
            print(f"{instance.instance_id}: no prediction. {error}", file=sys.stderr)
            continue
        row = {"instance_id": instance.instance_id, "model_name_or_path": name, "model_patch": patch}
        with options.out.open("a") as stream:
            print(json.dumps(row), file=stream)
        done.add(instance.instance_id)
        print(
            f"{instance.instance_id}: {status}, {'a patch' if patch else 'an empty patch'}", file=sys.stderr
        )
    count = sum(each.instance_id in done for each in chosen)
    print(f"{count} of {len(chosen)} predictions are in {options.out}. The runs are in {work}")
    return int(count < len(chosen))


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    add = parser.add_argument
    add("instances", type=Path, help="a JSON or JSONL file; it comes first")
    add("--model", required=True, metavar="PROVIDER:NAME")
    add("--out", type=Path, required=True, metavar="FILE.jsonl")
    add("--clones", type=lambda text: Path(text).absolute(), metavar="DIR", help="default: fetch from GitHub")
    add("--work", type=Path, metavar="DIR", help="for checkouts, logs and runs; default: beside --out")
    add("--only", action="append", metavar="ID", help="just this instance; repeatable")
    options, flags = parser.parse_known_args()
    if options.out.suffix != ".jsonl":
        parser.error("--out must end in .jsonl, which is how SWE-bench knows the format")
    return options, flags


if __name__ == "__main__":
    try:
        sys.exit(main(*parse_arguments()))
    except DoggedlyError as error:
        print(error, file=sys.stderr)
    except OSError as error:
        print(f"Cannot use {error.filename}: {error.strerror}. Check the path.", file=sys.stderr)
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(2)
