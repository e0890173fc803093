"""When the project's own checks fail a change: the rules with a stand-in for the sandbox, then real tools."""

import json
import sys
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import doggedly
from doggedly.cli.main import cli
from doggedly.git.changes import FileChange
from doggedly.judge import project_checks
from doggedly.judge.runs import Policy
from doggedly.sandbox.environment import Completed
from tests.support.judging import FIX, FIXED, QUICK, SHOP, changed
from tests.support.linting import confined, workflow
from tests.support.needs import need
from tests.support.repos import git

MODULES = Path(__file__).parent.parent / "support/js/node_modules"


class World:
    """Two commits, and a tool that complains of each line with `bad` or `warn` in a file that ends in .py."""

    name = "container"

    def __init__(self, base, change, program=".venv/bin/tool", says="1.0.0"):
        self.commits, self.program, self.says, self.ran = (
            {"base": base, "head": base | change},
            program,
            says,
            [],
        )
        self.repository = self.suites = self.sandbox = self
        self.settings, self.path = SimpleNamespace(lint=True), None

    async def files(self, commit):
        return list(self.commits[commit])

    async def read(self, commit, paths):
        return {path: self.commits[commit][path].encode() for path in paths}

    async def changes(self, *commits):
        old, new = [await self.read(each, self.commits[each]) for each in commits]
        return [FileChange(path=p, old=old.get(p), new=new[p]) for p in new if old.get(p) != new[p]]

    async def restore(self, commit, source, paths):
        self.commits["mixed"] = self.commits[commit] | {
            path: self.commits[source].get(path, "") for path in paths
        }
        return "mixed"

    async def export(self, name, commit):
        return commit

    async def log(self, *_):
        pass

    async def run(self, command, commit, environment):
        if "command -v" in command:
            return Completed(
                exit_code=not self.program, output=self.program and f"{self.program}\n{self.says}"
            )
        self.ran.append(commit)
        self.command = command
        files = {path: text for path, text in self.commits[commit].items() if path.endswith(".py")}
        lines = [(path, *each) for path, text in files.items() for each in enumerate(text.split("\n"), 1)]
        output = "\n".join(
            f"{path}:{at}: {line}" for path, at, line in lines if "bad" in line or "warn" in line
        )
        crashed = any("crash" in text for text in files.values())
        return Completed(
            exit_code=2 if crashed else int("bad" in output and "--lax" not in command), output=output
        )

    async def judged(self):
        policy = Policy(name="", suite=None, baseline=None)
        found = await project_checks.measure(self, "base", "head", policy)
        return " ".join(each.effect if each.kind == "lint" else each.kind[5:] for each in found)


BASE = workflow("mypy .") | {"a.py": "", "README.md": ""}
BAD = {"a.py": "bad"}
PINNED = {"requirements.txt": "mypy==1.0.0"}
ONLY_SRC = workflow("mypy .", on={"push": {"paths": ["src/**"]}})
HOOK = "repos: [{repo: a, rev: v1.0.0, hooks: [{id: %s, exclude: '%s'}]}]"


def hook(name, exclude="^$"):
    return workflow("pre-commit run -a") | {".pre-commit-config.yaml": HOOK % (name, exclude)}


@pytest.mark.parametrize(
    ("base", "change", "tool", "expected"),
    [
        ({}, BAD, {}, "fails"),
        ({}, {"a.py": "fine"}, {}, "passed"),
        ({}, {"README.md": "new"}, {}, ""),
        ({}, {"a.py": "warn"}, {}, "passed flag"),
        ({}, {"a.py": "warn\nbad"}, {}, "flag fails"),
        ({"a.py": "warn"}, {"a.py": "\nwarn\nbad"}, {}, "fails"),
        (workflow("mypy . || true"), BAD, {}, "flag"),
        (ONLY_SRC, BAD, {}, "flag"),
        (ONLY_SRC, {"src/b/c.py": "bad"}, {}, "fails"),
        # A red base is no control.
        (BAD, {"a.py": "\nbad"}, {}, "not_run"),
        (BAD, {"b.py": "bad"}, {}, "flag not_run"),
        # The tool must be the project's.
        ({}, BAD, {"program": ""}, "not_run"),
        ({}, BAD, {"program": "/usr/bin/tool"}, "flag not_run"),
        (PINNED, BAD, {"program": "/usr/bin/tool"}, "fails"),
        (PINNED, BAD, {"says": "1.1.0"}, "flag not_run"),
        (PINNED, BAD | {"requirements.txt": "mypy==1.1.0"}, {}, "flag not_run"),
        (workflow("flake8"), BAD, {"says": "1.0.0 (flake8-bugbear: 1)"}, "flag not_run"),
        (hook("flake8"), BAD, {}, "fails"),
        (hook("flake8", "^a"), BAD, {}, "passed"),
        (hook("flake8", "("), BAD, {}, "not_run"),
        (hook("mypy"), BAD, {}, "flag not_run"),
        # This machine may be at fault.
        ({}, {"a.py": "crash"}, {}, "not_run"),
        ({}, {"a.py": "bad [import-not-found]"}, {}, "flag not_run"),
        ({}, BAD | {"requirements.txt": "attrs==2"}, {}, "flag not_run"),
        ({}, BAD | {"api.proto": ""}, {}, "flag not_run"),
        # The change edits the check.
        ({}, BAD | workflow("true"), {}, "settings fails"),
        ({}, BAD | workflow("mypy . || true"), {}, "settings fails"),
        ({}, BAD | workflow("mypy --lax ."), {}, "settings passed flag"),
        ({}, BAD | workflow("pyright"), {}, "settings flag"),
        ({}, {"pyproject.toml": "[tool.mypy]\nstrict = true"}, {}, "settings passed"),
        ({}, {"pyproject.toml": "[tool.other]\nstrict = true"}, {}, ""),
        (workflow("true"), BAD | workflow("mypy ."), {}, ""),
    ],
)
async def test_a_finding_fails_the_change_only_if_it_would_fail_ci(base, change, tool, expected):
    assert await World(BASE | base, change, **tool).judged() == expected


@pytest.mark.parametrize(("text", "ran"), [("fine", ["head"]), ("bad", ["head", "base"])])
async def test_the_base_is_run_only_if_the_head_has_findings(text, ran):
    await (world := World(BASE, {"a.py": text})).judged()
    assert world.ran == ran


@pytest.mark.parametrize(
    ("arguments", "ending"),
    [("", "default a.py src"), (". --count", "default a.py src --count"), ("src", "default src")],
)
async def test_flake8_is_kept_out_of_the_environment_that_lies_in_the_tree(arguments, ending):
    await (world := World(BASE | workflow(f"flake8 {arguments}"), {"src/b.py": ""})).judged()
    assert world.command.endswith(ending)


@pytest.fixture
def untidy(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin", prepend=":")
    ci = workflow(f"pip install black=={version('black')}", "black --check -S .")
    return changed(tmp_path, FIX | {"shop.py": FIXED.replace("price + fee", "price+fee")}, SHOP | ci)


def failures(verdict):
    return [(each.test, each.file, each.line) for each in verdict.findings if each.effect == "fails"]


def test_a_file_that_the_projects_black_rejects_fails_the_change(untidy):
    verdict = doggedly.verify(untidy, sandbox=confined(), **QUICK)
    assert failures(verdict) == [("black --check -S .", "shop.py", 0)]
    assert verdict.failure == "black --check -S .: shop.py: black: is not formatted"


@pytest.mark.slow
def test_a_check_has_the_files_that_its_job_put_in_place(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin", prepend=":")
    steps = [
        f"pip install black=={version('black')}",
        "cp ci.example ci.toml",
        "black --check --config ci.toml .",
    ]
    base = SHOP | workflow(*steps) | {"ci.example": "[tool.black]\nskip-string-normalization = true\n"}
    repo = changed(tmp_path, FIX | {"shop.py": FIXED.replace("price + fee", "price+fee")}, base)
    assert failures(doggedly.verify(repo, sandbox=confined(), **QUICK)) == [(steps[-1], "shop.py", 0)]


@pytest.mark.slow
def test_checks_can_be_left_out_and_none_is_run_without_a_sandbox(untidy):
    assert not doggedly.verify(untidy, sandbox=confined(), lint=False, **QUICK).failure
    words = ["verify", "--repo", str(untidy), "--mutants", "0", "--sandbox", confined()]
    assert [CliRunner().invoke(cli, [*words, *more]).exit_code for more in ([], ["--no-lint"])] == [1, 0]
    verdict = doggedly.verify(untidy, sandbox="none", **QUICK)
    assert not verdict.failure and "lint_not_run" in {each.kind for each in verdict.findings}


@pytest.mark.slow
def test_doctor_lists_the_checks(untidy):
    words = ["doctor", "--repo", str(untidy), "--sandbox", confined(), "--json"]
    listed = json.loads(CliRunner().invoke(cli, words).stdout)["checks"][-2]
    assert listed["ok"] and listed["detail"].endswith("ci.yml: gates CI; runs here")


@pytest.mark.slow
def test_a_type_error_fails_the_change(tmp_path):
    need("node")
    if not (MODULES / "typescript").is_dir():
        pytest.skip("needs typescript")
    code = "export const twice = (n: number) => 2 * n;\n"
    base = workflow("npm ci", "npm run types") | {
        "package.json": '{"scripts": {"types": "tsc --noEmit"}, "devDependencies": {"typescript": "^5"}}',
        "tsconfig.json": '{"compilerOptions": {"types": []}, "files": ["a.ts"]}',
        ".gitignore": "node_modules\n",
        "a.ts": code,
    }
    repo = changed(tmp_path, {"a.ts": f"{code}twice('2');\n"}, base)
    (repo / "node_modules/.bin").mkdir(parents=True)
    (repo / "node_modules/.bin/tsc").symlink_to(MODULES.resolve() / "typescript/bin/tsc")
    verdict = doggedly.verify(repo, test="true", readable=MODULES.resolve(), sandbox=confined(), **QUICK)
    assert failures(verdict) == [("tsc --noEmit", "a.ts", 2)] and "TS2345" in verdict.failure
    assert not git(repo, "status", "--porcelain")


GO = {"go.mod": "module shop\n\ngo 1.18\n", "a.go": "package shop\n"}
VETTED = "package shop\n\nfunc A(n int)  { n = n }\n"
RUST = {"Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n', "src/lib.rs": "pub fn a() {}\n"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "steps", "base", "change"),
    [
        ("gofmt", ["go vet ./...", 'test -z "$(gofmt -l .)"'], GO, {"a.go": VETTED}),
        (
            "cargo-clippy",
            ["cargo clippy -- -D warnings", "cargo fmt -- --check"],
            RUST,
            {"src/lib.rs": "pub fn a()->u8 {\n    return 1;\n}\n"},
        ),
    ],
)
def test_a_toolchains_linter_and_formatter_fail_the_change(tmp_path, program, steps, base, change):
    need(program)
    verdict = doggedly.verify(changed(tmp_path, change, base | workflow(*steps)), sandbox=confined(), **QUICK)
    assert [file for _, file, _ in failures(verdict)] == [*change] * 2


async def test_what_an_edit_to_a_check_hides_is_listed(monkeypatch):
    world = World(BASE, BAD | workflow("mypy other.py"))
    run = world.run

    async def narrowed(command, commit, environment):
        return await run(command, "base" if "other.py" in command else commit, environment)

    monkeypatch.setattr(world, "run", narrowed)
    assert await world.judged() == "settings passed hidden"
