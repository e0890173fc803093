"""A project's build runs before its tests, if they need it."""

import json

import pytest

import doggedly
from doggedly.testrun import build_steps
from doggedly.testrun.lint.check import Project
from tests.support.linting import workflow
from tests.support.needs import need
from tests.support.repos import commit_files, make_repo
from tests.support.sandbox import sandbox_name

FEE = "exports.fee = function (total) {\n  return total > 50 ? 0 : 5;\n};\n"
FIXED = FEE.replace(">", ">=")
CI = workflow("npm ci", "npm run build", "npm test")


def cargo(command):
    return {"uses": "actions-rs/cargo@v1", "with": {"command": command, "args": "-v"}}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (CI, ["npm run build"]),
        (
            workflow("go generate ./... && make -j2\ngo test ./...", "make build"),
            ["go generate ./...", "make -j2"],
        ),
        (workflow(cargo("build"), cargo("test")), ["cargo build -v"]),
        (workflow("make lint", "make install", "cargo build --target ${{ matrix.a }}", "make test"), []),
        (workflow({"run": "yarn build", "working-directory": "docs"}, "cd web; make", "pytest"), []),
        (workflow("npm test", "npm run build"), []),
        (workflow("npm run build"), None),
        ({".travis.yml": "before_script: make\nscript: [pytest]"}, ["make"]),
        ({".gitlab-ci.yml": "before_script: [pnpm gen]\nunit: {script: [pnpm test]}"}, ["pnpm gen"]),
    ],
)
def test_the_steps_before_the_tests(files, expected):
    assert build_steps.in_ci(Project(files, files), "") == expected


def test_npm_stands_in_for_the_build_too():
    assert build_steps.before("npm test", ["pnpm build"]) == "npm run build && npm test"


def case(folder, total, fee):
    check = f'require("assert").equal(require("../{folder}/fee.js").fee({total}), {fee})'
    return {f"test/{total}.test.js": f'require("node:test")("{total}", () => {check});\n'}


def verify(tmp_path, base, change, build="mkdir -p dist && cp src/fee.js dist", **options):
    need("npm")
    package = json.dumps({"scripts": {"build": build, "test": "node --test"}})
    repo = make_repo(tmp_path / "repo", {"package.json": package, "src/fee.js": FEE, **base})
    commit_files(repo, {"src/fee.js": FIXED, **change})
    said = []
    verdict = doggedly.verify(repo, "HEAD~1", sandbox=sandbox_name(), progress=said.append, **options)
    return verdict, "\n".join(said)


@pytest.mark.slow
@pytest.mark.parametrize("base", [CI | case("dist", 1, 5), case("dist", 1, 5), CI | case("src", 1, 5)])
def test_each_side_is_built_from_its_own_code(tmp_path, base):
    verdict, _ = verify(tmp_path, base, case("dist", 50, 0) | case("dist", 2, 5), mutants=0)
    assert (verdict.failure, verdict.suite["command"]) == (None, "npm run build && npm test")
    assert verdict.red_to_green == ["test/50.test.js > 50"]


@pytest.mark.slow
def test_each_mutant_is_built(tmp_path):
    verdict, _ = verify(tmp_path, CI | case("dist", 1, 5), case("dist", 50, 0), mutants=3)
    assert verdict.mutants["caught"] > 0


@pytest.mark.slow
def test_tests_that_pass_wait_for_no_build(tmp_path):
    verdict, said = verify(tmp_path, CI | case("src", 1, 5), case("src", 50, 0), mutants=0)
    assert verdict.failure is None and "build" not in said


@pytest.mark.slow
@pytest.mark.parametrize("build", ["exit 1", "true"])
def test_a_build_that_fails_or_mends_nothing_is_left_out(tmp_path, build):
    base = CI | case("src", 1, 5) | case("src", 2, 7)
    verdict, _ = verify(tmp_path, base, case("src", 50, 0) | case("src", 3, 7), build, mutants=0)
    assert (list(verdict.regressions), verdict.suite["command"]) == (["test/3.test.js > 3"], "npm test")
