"""Finding a project's checks, and whether each gates CI, from canned files."""

import json
import random
import subprocess

import pytest
import yaml

from doggedly.testrun.lint import finder, shell_script, versions
from doggedly.testrun.lint.check import TOOLS, Project
from tests.support.linting import CI, workflow

HOOKS = ".pre-commit-config.yaml"


def find(files, **options):
    return finder.in_project(Project(files, files), **options)


def gating(files):
    return list(
        dict.fromkeys(str(check) for check in find(files).checks if check.gates and not check.blocked)
    )


def package(**scripts):
    return {"package.json": json.dumps({"scripts": scripts})}


def hooks(*listed, repo="elsewhere", **top):
    return {HOOKS: yaml.safe_dump({"repos": [{"repo": repo, "rev": "v1.2.3", "hooks": list(listed)}], **top})}


def test_settings_alone_and_a_workflow_alone_are_both_found():
    found = find({"pyproject.toml": "[tool.flake8]\n"} | workflow("black --check .")).checks
    assert [(each.name, each.gates) for each in found] == [("black", True), ("flake8", False)]


@pytest.mark.parametrize("tool", [tool for tool in TOOLS if not tool.exits_zero], ids=lambda tool: tool.name)
def test_every_tool_gates_when_ci_calls_it(tool):
    (found,) = find(workflow(f"{tool.name} {tool.check} src")).checks
    assert (found.tool, found.arguments, found.gates) == (tool, "src", True)


@pytest.mark.parametrize(
    ("script", "gates"),
    [
        ("mypy .\necho done", True),
        ("echo start && mypy . && echo done", True),
        ("mypy . 2>&1 > log # || true", True),
        ("mypy . || exit 1", True),
        ("mypy . || { echo no; exit 1; }\necho done", True),
        ("set -o pipefail\nmypy . | tee log", True),
        ("if true; then echo; fi\nmypy \\\n .", True),
        ('test -z "$(gofmt -l .)"', True),
        ('if [ "$(gofmt -s -l . | wc -l)" -gt 0 ]; then exit 1; fi', True),
        ("diff -u <(echo -n) <(gofmt -d .)", True),
        ("mypy . || true", False),
        ("mypy . && echo fine || echo bad", False),
        ("mypy . && echo fine\necho done", False),
        ("mypy . | tee log", False),
        ("mypy . &", False),
        ("set +e\nmypy .\necho done", False),
        ("if [ -n x ]; then\n mypy .\nfi", False),
        ("lint() {\n mypy .\n}", False),
        ("[ -f a ] || exit 0\nmypy .", False),
        ("flake8 . --exit-zero", False),
        ("ruff check --fix .", False),
        ("black .", False),
        ("black --diff .", False),
        ("prettier --write .", False),
        ("gofmt -l .", False),
        ("black .\nflake8", False),
    ],
)
def test_a_check_gates_only_if_its_failure_fails_the_script(script, gates):
    assert {each.gates for each in find(workflow(script)).checks} == {gates}


@pytest.mark.parametrize(
    "script",
    [
        "echo mypy .",
        "pip install mypy",
        "mypy --version",
        "cat <<EOF\nmypy .\nEOF",
        "cd $X\nmypy .",
        "# mypy",
    ],
)
def test_a_mention_is_no_call(script):
    assert not find(workflow(script)).checks


MATRIX = {"strategy": {"matrix": {"python": ["3.9", "3.10"]}}}


@pytest.mark.parametrize(
    ("step", "job", "gates"),
    [
        ({}, {"on": ["pull_request"]}, True),
        ({"if": "matrix.python == '3.10' && !cancelled()"}, MATRIX, True),
        ({"if": "${{ github.event_name == 'push' || github.actor != 'x' }}"}, {}, True),
        ({}, {"on": "schedule"}, False),
        ({}, {"on": {"push": {"tags": ["v*"]}}}, False),
        ({}, {"on": {"pull_request": {"types": ["closed"]}}}, False),
        ({"continue-on-error": True}, {}, False),
        ({}, {"continue-on-error": "${{ vars.LAX }}"}, False),
        ({"if": "matrix.python == '3.1'"}, MATRIX, False),
        ({}, {"if": "startsWith(github.ref, 'refs/tags')"}, False),
        ({}, {"runs-on": "windows-latest"}, False),
        ({"shell": "pwsh"}, {}, False),
        ({"run": "mypy ${{ steps.changed.outputs.files }}"}, {}, False),
    ],
)
def test_a_step_gates_only_if_it_surely_runs_and_may_not_fail(step, job, gates):
    assert bool(gating(workflow({"run": "mypy ."} | step, **job))) == gates


TOX = """[tox]
envlist = py3{9,10}, lint
[testenv:lint]
deps = flake8 == 7.1
commands =
 flake8 {posargs:src}
 - mypy ."""
MAKEFILE = """SRC = a b
all: lint
lint: types
\t@flake8 $(SRC)
\t-pylint a
\t-$(MAKE) more
types:
\tmypy a
more:
\txo
"""
SCRIPT = """#!/bin/sh -e
cd "$(dirname "$0")/.."
FILES="a b"
if [ -d v ]; then P=v/; fi
${P}mypy $FILES
echo ok
"""
CALLED = {"on": {"workflow_call": {"inputs": {"at": {"default": "a"}}}}}
CALLED["jobs"] = {"j": {"steps": [{"run": "mypy ${{ inputs.at }}"}]}}


@pytest.mark.parametrize(
    ("step", "files", "expected"),
    [
        ("uv run --group dev --frozen ruff check a", {}, ["ruff check a"]),
        ("poetry run python -m black --check --diff a", {}, ["black --check a"]),
        ("npx --yes prettier@3 -c 'src/**/*.ts'", {}, ["prettier --check 'src/**/*.ts'"]),
        ("cargo fmt --all -- --check", {}, ["cargo fmt --check --all"]),
        ("pylint $(git ls-files '*.py')", {}, ["pylint"]),
        ("npm run lint -- --quiet", package(prelint="tsc", lint="eslint ."), ["tsc", "eslint . --quiet"]),
        ("npm test", package(test="xo; ava"), []),
        ("npm run lint -- --fix", package(lint="eslint ."), []),
        ("pnpm all", package(all="run-p a:*", **{"a:b": "yarn tsc -b", "a:b:c": "xo"}), ["tsc -b"]),
        ("pnpm -r lint", package(lint="xo"), []),
        ("npm run a", package(a="npm run a && npm run a && npm run a && xo"), ["xo"]),
        (
            {"run": "yarn lint", "working-directory": "web"},
            {"web/package.json": package(lint="xo")["package.json"]},
            ["xo in web"],
        ),
        ("make", {"Makefile": MAKEFILE}, ["flake8 a b", "mypy a"]),
        ("make lint", {"Makefile": "A = -x\nA += -y\nlint:\n\tmypy $(A)\n"}, []),
        ("make lint", {"Makefile": "lint:\nifdef STRICT\n\tmypy .\nendif\n"}, []),
        ("scripts/check", {"scripts/check": SCRIPT}, ["mypy a b"]),
        ("bash check.sh", {"check.sh": "mypy .\nflake8\n"}, ["flake8"]),
        ("tox", {"tox.ini": TOX}, ["flake8 src"]),
        ("tox -e py39", {"tox.ini": TOX}, []),
        ("tox", {"tox.ini": f"{TOX}\n[gh-actions]\n"}, []),
        ("tox run -e a", {"tox.toml": '[env.a]\ncommands = [["mypy", "a"]]'}, ["mypy a"]),
        ({"uses": "pre-commit/action@v3"}, hooks({"id": "black", "args": ["-S"]}), ["black --check -S"]),
        ("SKIP=black pre-commit run -a", hooks({"id": "black"}, {"id": "flake8"}), ["flake8"]),
        ("pre-commit run -a", hooks({"id": "black", "stages": ["manual"]}), []),
        ("pre-commit run --from-ref a --to-ref b", hooks({"id": "black"}), []),
        ("pre-commit run -a", hooks({"id": "a", "entry": "uv run mypy"}, repo="local"), ["mypy"]),
        ({"uses": "astral-sh/ruff-action@v3", "with": {"src": "a"}}, {}, ["ruff check a"]),
        ({"uses": "psf/black@stable"}, {}, ["black --check ."]),
        ({"uses": "golangci/golangci-lint-action@v6"}, {}, ["golangci-lint run"]),
        ({"uses": "golangci/golangci-lint-action@v6", "with": {"only-new-issues": True}}, {}, []),
        ({"uses": "./a"}, {"a/action.yml": "runs: {steps: [{run: xo, shell: bash}]}"}, ["xo"]),
    ],
)
def test_a_step_is_followed_to_its_checks(step, files, expected):
    assert gating(workflow(step) | files) == expected


def test_a_called_workflow_and_gitlab_are_read():
    called = ".github/workflows/called.yml"
    assert gating(workflow(uses=f"./{called}") | {called: yaml.safe_dump(CALLED)}) == ["mypy a"]
    assert gating({".gitlab-ci.yml": "a: {script: [xo]}\nb: {script: tsc, allow_failure: true}"}) == ["xo"]


def test_hooks_and_scripts_that_ci_does_not_run_are_found_and_do_not_gate():
    found = find(hooks({"id": "isort"}, {"id": "codespell"}) | package(format="prettier -w .", lint="xo"))
    assert [(each.name, each.gates) for each in found.checks] == [
        (n, False) for n in ("isort", "xo", "prettier")
    ]
    assert found.other_hooks == ["codespell"]


def test_without_a_sandbox_only_our_own_commands_may_run():
    found = find(workflow("mypy --strict .") | {"mypy.ini": ""}, confined=False).checks
    assert [(str(each), bool(each.blocked)) for each in found] == [("mypy --strict .", True), ("mypy", False)]


@pytest.mark.parametrize(
    ("steps", "files", "pin"),
    [
        (["pip install 'black==24.1'", "black --check ."], {"requirements.txt": "black==1"}, "==24.1"),
        (["pip install -r a/b.txt", "black --check ."], {"a/b.txt": "black[d]==2 ; x\n"}, "==2"),
        (["uvx ruff@0.5.0 check"], {}, "0.5.0"),
        (["uvx --from=ruff==0.5.0 ruff check"], {}, "==0.5.0"),
        (["mypy"], {"uv.lock": 'name = "mypy"\nversion = "1.2"', "pyproject.toml": 'a = ["mypy>=1"]'}, "1.2"),
        (["mypy"], {"pyproject.toml": 'a = ["mypy>=1, <2"]'}, ">=1, <2"),
        (["tox"], {"tox.ini": TOX}, "==7.1"),
        (["pre-commit run -a"], hooks({"id": "black"}), "v1.2.3"),
        (["tsc"], {"package-lock.json": '"node_modules/typescript": {\n "version": "5.1.2",'}, "5.1.2"),
        (["tsc"], {"yarn.lock": 'typescript@^5:\n  version "5.1.2"'}, "5.1.2"),
        (["xo"], {"pnpm-lock.yaml": "  xo:\n    specifier: ^1\n    version: 1.2.0(a@1)"}, "1.2.0"),
        (["cargo +nightly fmt --check"], {}, "nightly"),
        (["cargo clippy"], {"rust-toolchain.toml": 'channel = "1.80"'}, "1.80"),
        ([{"uses": "actions/setup-go@v5", "with": {"go-version": "1.20"}}, "go vet"], {}, "1.20"),
    ],
)
def test_the_nearest_pin_is_found(steps, files, pin):
    found = find(workflow(*steps) | files)
    check = found.checks[0]
    name = check.tool.package or check.tool.program
    assert (check.place.pins.get(name) or found.packages[""][name]) == pin


@pytest.mark.parametrize(
    ("version", "fit", "unfit"),
    [
        ("1.2.3", ["", "v1.2", "1.x", "==1.2.*", ">=1, <2", "^1.1", "~1.2.0", "~=1.1", "2 || 1"], ["1.2.4"]),
        ("1.2.3", ["stable"], ["^2", "~1.1", "~=1.1.0", "!=1.2.3", "nightly", "1a2b3c", "${X?}", "1.20"]),
        ("0.5.1", ["^0.5"], ["^0.4"]),
        ("1.9.0-nightly", ["nightly"], ["stable"]),
    ],
)
def test_versions_are_held_to_pins(version, fit, unfit):
    assert [pin for pin in [*fit, *unfit] if versions.satisfies(version, pin)] == fit


def test_a_tools_version_is_not_its_compilers():
    said = [
        "has version 2.7.2 built with go1.25.5",
        "has version unknown built with go1.25.5",
        "go1.19.8 linux",
    ]
    assert [versions.number(each) for each in said] == ["2.7.2", "", "1.19.8"]


WORDS = """mypy . black --check gofmt -l npm run a make tox -e pre-commit -a uv uvx --with cd sh -c set
if then fi ( ) { } && || | ; & $( $X ${{ }} ' " ` \\ # <<E E exit 1 export A=1 --
-C pip install -r cargo +x @ ! == pnpm"""
KEYS = """on push jobs steps run uses with if env strategy matrix include exclude needs defaults shell
repos hooks id args entry repo local stages types files script variables paths rev"""


def scrambled(chance):
    return "".join(
        word + chance.choice("   \n") for word in chance.choices(WORDS.split(), k=chance.randrange(12))
    )


def tree(chance, depth):
    if not depth or chance.random() < 0.3:
        return scrambled(chance)
    values = [tree(chance, depth - 1) for _ in range(chance.randrange(4))]
    return values if chance.random() < 0.3 else {chance.choice(KEYS.split()): each for each in values}


@pytest.mark.parametrize("seed", range(4))
def test_no_text_breaks_the_finder(seed):
    chance = random.Random(seed)
    for _ in range(150):
        odd = [{chance.choice(KEYS.split()): tree(chance, 3)} for _ in range(4)]
        steps = [scrambled(chance), {"run": "make; tox; npm run a; pre-commit run -a"} | odd[0]]
        files = {CI: json.dumps({"on": "push", "jobs": {"a": {"steps": steps} | odd[1]}} | odd[2])}
        files |= {"Makefile": f"a:\n\t{scrambled(chance)}", "tox.ini": f"{TOX}\n {scrambled(chance)}"}
        files |= {".gitlab-ci.yml": chance.choice([json.dumps(tree(chance, 3)), scrambled(chance)])}
        find(files | package(a=scrambled(chance)) | hooks({"id": "black"} | odd[3]))
        versions.satisfies("1.2", scrambled(chance))


@pytest.mark.parametrize("seed", range(4))
def test_nothing_that_gates_can_fail_unnoticed_by_the_real_shell(seed):
    chance = random.Random(seed)
    for _ in range(40):
        parts = [chance.choice(["true", "true", "set +e", "exit 0", "exit 1", "false"]) for _ in range(3)]
        parts.insert(chance.randrange(4), "check")
        script = parts[0] + "".join(chance.choice([" && ", " || ", "\n", " | "]) + each for each in parts[1:])
        (check,) = [each for each in shell_script.commands(script, "-e") if "check" in each.words]
        done = subprocess.run(
            ["bash", "-ec", f"check() {{ echo >&2; return 1; }}; {script}"], capture_output=True
        )
        assert check.advisory or done.returncode or not done.stderr, script


@pytest.mark.parametrize(
    ("arguments", "matrix", "expected"),
    [
        ("${{ matrix.a == 'x' && 'Src' || '' }}", {"a": ["x", "y"]}, ["mypy Src", "mypy"]),
        (
            "${{ (matrix.a == 'x' || matrix.a == 'z') && 'src' || matrix.a }}",
            {"a": ["z", "y"]},
            ["mypy src", "mypy y"],
        ),
        (
            "${{ matrix.a }} ${{ matrix.b || 'lib' }}",
            {"a": ["x", "y"], "include": [{"a": "x", "b": "src"}, {"a": "z"}]},
            ["mypy x src", "mypy y lib", "mypy z lib"],
        ),
    ],
)
def test_expressions_over_a_literal_matrix_are_worked_out(arguments, matrix, expected):
    assert gating(workflow(f"mypy {arguments}", strategy={"matrix": matrix})) == expected


def test_an_unknown_expression_is_shown_by_what_is_unknown():
    script = "mypy ${{ matrix.python == '3.9' && github.ref == 'a.b' && '--strict' || '' }}"
    check = find(workflow(script, **MATRIX)).checks[0]
    assert (str(check), check.blocked) == ("mypy ${{github.ref}}", "its command depends on ${{github.ref}}")
