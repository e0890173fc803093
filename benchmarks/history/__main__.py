"""Real commits through `verify`: python -m benchmarks.history CHECKOUT... [--commits N] [--out FILE]

Set each checkout up first, so that its tests run: a .venv, or npm install. Nothing in it is changed. Its test
command is also run outside the sandbox, to time it, so use only projects that you trust.

A commit takes one run of that command and five of `verify --no-lint`: in an empty home, which gives the
verdict; the same again; with the base stored; and with `--quick`, in an empty home and after another edit.
Costs need a quiet machine. The exit code is 1 if a commit fails or is not judged.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.history import commits
from benchmarks.history.own_suite import OwnSuite
from benchmarks.history.report import report, title
from benchmarks.verifying import verdict, verify
from doggedly.base.encoding import read_file
from doggedly.base.errors import DoggedlyError
from doggedly.base.secrets import Secrets
from doggedly.base.text import printable
from doggedly.judge.verify import resolve_options
from doggedly.testrun.session import scratch_session


def judge(checkout, commit, home, test, own_suite):
    """One row of the results. With no `own_suite` it has no costs."""
    words = [commit, "--base", f"{commit}^", *(["--test", test] if test else [])]
    subject = commits.git(checkout, "log", "-1", "--format=%s", commit).strip()
    row, costs = {"project": checkout.name, "commit": commit, "subject": subject}, {}
    if not own_suite:
        return row | verify(checkout, home, *words)[0]
    words.append("--no-lint")
    with tempfile.TemporaryDirectory() as folder:
        run, costs["cold"] = verify(checkout, Path(folder, "cold"), *words)
        if not (run["output"] and run["output"]["suite"]):
            return row | run
        costs["again"] = verify(checkout, Path(folder, "cold"), *words)[1]
        asyncio.run(store_base(checkout, f"{commit}^", Path(folder, "stored"), test))
        costs["stored"] = verify(checkout, Path(folder, "stored"), *words)[1]
        costs["quick"] = verify(checkout, Path(folder, "quick"), *words, "--quick")[1]
        forget_runs(Path(folder, "quick"))
        costs["quick_again"] = verify(checkout, Path(folder, "quick"), *words, "--quick")[1]
    code, costs["suite"] = own_suite.run(commit, run["output"]["suite"]["command"])
    return row | {"suite_exit_code": code, "costs": costs} | run


def forget_runs(home):
    """Leave only what would serve any other edit: the build caches, and which tests ran each function."""
    for file in home.glob("reports/*.json"):
        if "map" not in json.loads(file.read_bytes()):
            file.unlink()


async def store_base(checkout, revision, home, test):
    """Leave what the verdict on another change to this base would have left of it."""
    options, resolved = resolve_options({"repo": str(checkout), "test": test}, {})
    async with scratch_session(home, resolved.settings, str(checkout), Secrets(options)) as session:
        base = await session.repository.resolve(revision)
        if suite := await session.find_suite(base, options):
            await session.runner(suite, "verify").baseline(base)


def results(checkout, chosen, arguments, known):
    """The rows of these commits. Each new one is saved as soon as it is made."""
    with tempfile.TemporaryDirectory() as scratch:
        own_suite = None if arguments.verdicts_only else OwnSuite(checkout, Path(scratch))
        for commit in chosen:
            row = known.get((checkout.name, commit))
            if row is None or verdict(row) == "error":
                test = dict(arguments.test).get(checkout.name)
                row = judge(checkout, commit, Path(scratch, "home"), test, own_suite)
                if arguments.out:
                    with arguments.out.open("a", encoding="utf-8") as file:
                        file.write(json.dumps(row) + "\n")
            print(printable(title(row)), file=sys.stderr, flush=True)
            yield row


def saved(file):
    """By project and commit. The last row for a commit counts."""
    lines = read_file(str(file)).split("\n") if file and file.exists() and file.stat().st_size else []
    return {(row["project"], row["commit"]): row for row in map(json.loads, filter(str.strip, lines))}


def to_judge(checkout, arguments):
    if not arguments.like:
        return commits.latest(checkout, arguments.commits)
    if found := [commit for project, commit in saved(arguments.like) if project == checkout.name]:
        return found
    raise ValueError(f"it has no commit of {checkout.name}")


def named_command(text):
    name, command = text.split("=", 1)
    return name, command


def make_parser():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checkouts", nargs="+", metavar="CHECKOUT", type=lambda text: Path(text).resolve())
    parser.add_argument("--commits", type=int, default=5, metavar="N", help="for each checkout; default: 5")
    parser.add_argument("--out", type=Path, metavar="FILE", help="keep the results here, and resume from it")
    parser.add_argument("--like", type=Path, metavar="FILE", help="take the commits of earlier results")
    parser.add_argument("--verdicts-only", action="store_true", help="one run for each commit, and no costs")
    parser.add_argument(
        "--test",
        action="append",
        default=[],
        type=named_command,
        metavar="NAME=CMD",
        help="the test command for the checkout in the folder NAME; default: detected",
    )
    return parser


def main():
    parser = make_parser()
    arguments = parser.parse_args()
    names = [checkout.name for checkout in arguments.checkouts]
    if arguments.commits < 1:
        parser.error("--commits must be at least 1.")
    if len(set(names)) < len(names):
        parser.error("results are kept by the folder's name, so no two checkouts may share one.")
    if unknown := dict(arguments.test).keys() - set(names):
        parser.error(f"--test names {', '.join(sorted(unknown))}, and no checkout's folder has that name.")
    try:
        known = saved(arguments.out)
        if arguments.out:
            arguments.out.touch()
    except (DoggedlyError, OSError, ValueError, KeyError, TypeError) as error:
        parser.error(
            f"{arguments.out} cannot hold this benchmark's results ({error}). Mend it or name another."
        )
    try:
        chosen = {checkout: to_judge(checkout, arguments) for checkout in arguments.checkouts}
    except (DoggedlyError, ValueError, KeyError, TypeError) as error:
        parser.error(f"--like needs a file of this benchmark's results ({error}).")
    except subprocess.CalledProcessError as error:
        parser.error(f"{error.cmd[3]} must be a git checkout with commits: {error.stderr.strip()}")
    rows = []
    for checkout, found in chosen.items():
        if len(found) < arguments.commits and not arguments.like:
            print(f"{checkout.name} has only {len(found)} commits that change both tests and source.")
        rows += results(checkout, found, arguments, known)
    print(report(rows))
    return not rows or any(verdict(row) in ("failed", "error") for row in rows)


if __name__ == "__main__":
    sys.exit(main())
