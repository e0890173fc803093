"""The CPU that a one-task `build` costs on a real project, beside that of the project's own warm suite.

    python -m benchmarks.build_cost CHECKOUT "go test -count=1 ./..." COMMIT...

Each commit is replayed on its parent by a scripted model, with coverage and wrong versions as by default.
It shows the harness, and says nothing of any model. Give the commits oldest first: the first build starts
with an empty home, and later ones have the caches that it left. The runs' branches are deleted afterwards.
"""

import argparse
import asyncio
import resource
import subprocess
import tempfile
from pathlib import Path

from doggedly import Client
from doggedly.judge.paths import is_test
from doggedly.testing import ScriptedModel


def cpu():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def git(checkout, *args):
    return subprocess.run(["git", *args], cwd=checkout, capture_output=True, text=True, check=True).stdout


def warm_suite(checkout, command):
    for _ in range(2):
        start = cpu()
        subprocess.run(command, shell=True, cwd=checkout, capture_output=True, check=True)
    return cpu() - start


def replaying(checkout, commit):
    """A model whose tester and coder read each file of their half of the commit, and edit it."""
    names = git(checkout, "diff", "--name-only", "--diff-filter=M", f"{commit}^", commit).splitlines()
    work = {"tester": [], "coder": []}
    for name in names:
        work["tester" if is_test(name) else "coder"] += [
            ScriptedModel.call("edit_file", path=name, old=old, new=new)
            for old, new in hunks(checkout, commit, name)
        ]

    def reply(asked):
        if asked.role == "planner":
            return {"tasks": [{"id": "change", "description": "Make the change.", "kind": "behaviour"}]}
        if asked.role == "reviewer":
            return {"verdict": "approve", "notes": ""}
        return [*work.pop(asked.role, []), ScriptedModel.call("finish", summary="Done.")]

    return ScriptedModel(reply, window=1_000_000)


def hunks(checkout, commit, name):
    for hunk in git(checkout, "diff", "-U12", f"{commit}^", commit, "--", name).split("\n@@")[1:]:
        lines = hunk.split("\n")[1:]
        yield tuple("\n".join(line[1:] for line in lines if line[:1] in (" ", side)) for side in "-+")


async def build(checkout, commit, home):
    async with Client(model=replaying(checkout, commit), home=home, db="", yes=True) as client:
        request = {"goal": "Make the change.", "repo": str(checkout), "base": f"{commit}^", "attempts": 1}
        run = await client.work((await client.submit("build", request)).id)
    subprocess.run(["git", "branch", "-D", f"doggedly/{run.id}"], cwd=checkout, capture_output=True)
    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("command")
    parser.add_argument("commits", nargs="+")
    asked = parser.parse_args()
    imports = cpu()  # every real command pays for these
    suite = warm_suite(asked.checkout, asked.command)
    print(f"{asked.checkout.name}: the warm suite takes {suite:.1f} s of CPU", flush=True)
    with tempfile.TemporaryDirectory() as home:
        for commit in asked.commits:
            start = cpu()
            run = asyncio.run(build(asked.checkout.resolve(), commit, Path(home)))
            cost, outcome = cpu() - start + imports, (run.output or {}).get("proof")
            print(f"{commit}: {cost:.1f} s, {cost / suite:.1f} suites, {run.status}, {outcome}", flush=True)
            if run.reason:
                print(run.reason)


if __name__ == "__main__":
    main()
