"""Real upstream changes through `build`: python -m benchmarks.upstream [--cache DIR] [WORD ...]

The repository is one source release. A scripted tester writes the next release's tests, and a scripted
coder the rest of it. None may be refused. It downloads with pip and npm, and runs the packages' code.
"""

import argparse
import asyncio
import shlex
import sys
import tempfile
from pathlib import Path

from benchmarks.squad import scripted_build, tool_errors
from benchmarks.upstream.releases import RELEASES, call, fetch
from doggedly.base.encoding import decode
from doggedly.base.text import one_line
from doggedly.judge.paths import is_test
from tests.support.repos import git, make_repo

NEEDED = ["pytest", "freezegun"]


def environment(folder, *packages):
    call([sys.executable, "-m", "venv", "--without-pip", folder], folder.parent)
    python = folder / "bin" / "python"
    call([sys.executable, "-m", "pip", "--python", python, "install", *NEEDED, *packages], folder.parent)


def request_for(release, repo, shared):
    """An editable install is left for `build` to find, as is its test command."""
    if release.npm:
        return {"test": "node --test"}
    if release.editable:
        (repo / ".git/info").mkdir(exist_ok=True)
        (repo / ".git/info/exclude").write_text(".venv\n*.egg-info\n")
        environment(repo / ".venv", "--editable", ".")
        return {}
    if not shared.exists():
        environment(shared)
    return {"test": f"{shared}/bin/python -m pytest"}


def calls(paths, new):
    return [
        ("write_file", {"path": path, "content": decode(new[path])})
        if path in new
        else ("run", {"command": f"rm -- {shlex.quote(path)}"})
        for path in paths
    ]


def differences(repo, branch, changed, new):
    """A rewrite keeps the old spaces at the ends of lines, so those do not count."""
    delivered = set(git(repo, "ls-tree", "-r", "--name-only", branch).split("\n"))

    def lines(text):
        return [line.rstrip() for line in text.strip().split("\n")]

    return [
        path
        for path in changed
        if (path in new) != (path in delivered)
        or (path in new and lines(git(repo, "show", f"{branch}:{path}")) != lines(decode(new[path])))
    ]


async def replay(release, folder, cache):
    """Whether it was delivered as it should be, and a line about it."""
    old, new = (fetch(release, version, cache) for version in (release.old, release.new))
    changed = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    repo = make_repo(folder / "repo", old)
    git(repo, "add", "--all", "--force")  # a release may hold files that its own .gitignore names
    git(repo, "commit", "--allow-empty", "--message", "The rest")
    run, model = await scripted_build(
        repo,
        f"Bring {release.package} to {release.new}",
        kind=release.kind,
        files=changed[:12],
        tester=[
            *calls(filter(is_test, changed), new),
            ("finish", {"summary": release.already_red or "Done."}),
        ],
        coder=calls([path for path in changed if not is_test(path)], new),
        **request_for(release, repo, cache / "venv"),
    )
    if run.status != "succeeded" or tool_errors(model):
        return False, f"REFUSED {one_line(' '.join([run.reason or '', *tool_errors(model)]), 600)}"
    if unlike := differences(repo, run.output["branch"], changed, new):
        return False, f"DIFFERS {', '.join(unlike)}"
    task = run.output["tasks"][0]
    counts = {key: len(task[key]) for key in ("red_to_green", "altered_tests", "removed_tests", "flags")}
    facts = ", ".join(f"{key} {count}" for key, count in {"files": len(changed), **counts}.items())
    return True, f"{run.output['proof']:8}{facts}; {run.output['suite']['after']}"


async def main(words, cache):
    chosen = [release for release in RELEASES if not words or any(word in release.name for word in words)]
    refused = 0
    with tempfile.TemporaryDirectory() as scratch:
        cache = (cache or Path(scratch)).absolute()
        cache.mkdir(parents=True, exist_ok=True)
        for number, release in enumerate(chosen):
            delivered, line = await replay(release, Path(scratch, str(number)), cache)
            refused += not delivered
            print(f"{release.name} ({release.about})\n    {line}", flush=True)
    print(f"{len(chosen)} changes from {len({each.package for each in chosen})} packages. Refused: {refused}")
    return bool(refused)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the releases whose names hold one")
    parser.add_argument("--cache", type=Path, help="keep the downloads here")
    arguments = parser.parse_args()
    sys.exit(asyncio.run(main(arguments.words, arguments.cache)))
