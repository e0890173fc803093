import asyncio
import json
import os
import shutil
import sys
import venv
from pathlib import Path

import pytest

from doggedly.base.errors import Broken, DoggedlyError
from tests.support.repos import write_files

SITE = f"lib/python3.{sys.version_info.minor}/site-packages"
TEST = {"tests/test_a.py": "import pkg\ndef test_new(): assert pkg.VALUE == 'new'\n"}
PASSES = {"tests/test_a.py::test_new": "passed"}
FINDER = """
import importlib.util, sys
MAPPING = {{'pkg': '{}'}}
class Finder:
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
"""


def installed(style):
    """A virtual environment without pytest, holding what each kind of install of lib/pkg leaves."""

    def prepare(top):
        venv.create(top / ".venv", symlinks=True)
        files = {
            "pth": {"_pkg.pth": f"{top}/lib\n"},
            "finder": {
                "__editable__.pkg.pth": "import __editable___pkg_finder\n",
                "__editable___pkg_finder.py": FINDER.format(top / "lib/pkg"),
            },
            "copy": {
                "pkg/__init__.py": "VALUE = 'old'\n",
                "pkg-1.dist-info/direct_url.json": json.dumps({"url": top.as_uri()}),
            },
        }
        write_files(top / ".venv" / SITE, files[style])

    return prepare


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("style", "sandbox"),
    [("pth", "bubblewrap"), ("copy", "bubblewrap"), ("pth", "none"), ("finder", "none")],
)
async def test_tests_import_the_changed_code_and_its_build_products(project, style, sandbox):
    files = TEST | {"lib/pkg/__init__.py": "VALUE = 'old'\n"}
    built = {"lib/pkg/_version.py": "V = 1\n"}
    it = await project(files, untracked=built, prepare=installed(style), sandbox=sandbox)
    before = snapshot(it.repository.path)
    assert await it.statuses({"lib/pkg/__init__.py": "from ._version import V\nVALUE = 'new'\n"}) == PASSES
    assert snapshot(it.repository.path) == before


async def test_a_named_runner_that_is_missing_says_the_fix(project):
    it = await project(TEST, prepare=installed("pth"), command="python -m pytest")
    problem = (await it.run())["problem"]
    assert "No module named pytest" in problem
    assert "Install pytest" in problem


async def test_the_fingerprint_follows_what_is_installed(project):
    it = await project(TEST, prepare=installed("pth"), plugins=True)
    assert await it.tests.detect(it.repository, it.base) == it.suite
    site = it.repository.path / ".venv" / SITE
    (site / "new-1.dist-info").mkdir()
    assert (await it.tests.detect(it.repository, it.base))["fingerprint"] != it.suite["fingerprint"]


async def test_the_repository_cannot_choose_what_is_mounted(project, tmp_path):
    private = tmp_path / "private"
    write_files(private, {"lib/python3.11/os.py": "", "bin/python3": ""})
    files = TEST | {
        ".venv/pyvenv.cfg": f"home = {private}/bin\n",
        ".venv/bin/python": "",
        "package.json": "{}",
    }
    it = await project(files, command=".venv/bin/python -m pytest")
    assert not any("private" in path or "my repo" in path for path in it.suite["environment"]["readable"])


async def test_a_pyenv_shim_is_resolved_by_reading(project, tmp_path, monkeypatch):
    version = tmp_path / "pyenv/versions/3.12.4"
    write_files(version, {"lib/python3.12/os.py": "", "lib/python3.12/site-packages/pytest/__init__.py": ""})
    write_files(tmp_path, {"pyenv/shims/python": "#!/bin/sh\nexit 1\n"})
    (tmp_path / "pyenv/shims/python").chmod(0o755)
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_VERSION"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path}/pyenv/shims:{os.environ['PATH']}")
    it = await project(TEST | {".python-version": "3.12\n"})
    assert it.suite["environment"]["path"] == [str(version / "bin")]


async def test_cargo_credentials_stay_hidden(project, tmp_path, monkeypatch):
    write_files(tmp_path / "cargo", {"registry/index": "", "credentials.toml": ""})
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    readable = (await project({"Cargo.toml": ""})).suite["environment"]["readable"]
    assert [path for path in readable if path.startswith(str(tmp_path))] == [str(tmp_path / "cargo/registry")]


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("line", "shared"),
    [
        ('replace-with = "mirror"', True),
        ('token = "abc"', False),
        ('registry = "https://word@mirror.example/index"', False),
        ('credential-provider = ["cargo:token-from-stdout", "echo", "word"]', False),
        ("# password word", False),
        ("[env]", False),
        ('registry = "sparse+https://mirror.example/a8Xk29dLq0Zr71mP/"', False),
    ],
)
async def test_cargo_settings_are_shared_only_without_credentials(
    project, tmp_path, monkeypatch, line, shared
):
    write_files(tmp_path / "cargo", {"config.toml": f"[source.crates-io]\n{line}\n"})
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    readable = (await project({"Cargo.toml": ""})).suite["environment"]["readable"]
    assert (str(tmp_path / "cargo/config.toml") in readable) == shared


async def test_an_image_gets_nothing_of_the_hosts_python(project):
    environment = (await project({"src/pkg/__init__.py": ""}, sandbox="container")).suite["environment"]
    assert (environment["readable"], environment["path"]) == ([], [])
    assert environment["variables"]["PYTHONPATH"] == "{tree}/src:{tree}"


async def test_the_users_paths_and_variables(project, tmp_path, monkeypatch):
    write_files(tmp_path, {"data/file": "x"})
    monkeypatch.setenv("MY_TOKEN", "hunter2")
    command = f'test "$MODE $MY_TOKEN $(cat {tmp_path}/data/file)" = "fast hunter""2 x"'
    options = {"readable": [str(tmp_path / "data")], "variables": ["MODE=fast", "MY_TOKEN"]}
    it = await project({"a": ""}, command=command, **options)
    assert (await it.run())["exit_code"] == 0
    assert "hunter2" not in json.dumps(it.suite)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": ["A B=1"]}, "NAME=value"),
        ({"readable": [str(Path.home())]}, "whole home"),
        ({"readable": ["absent"]}, "does not exist"),
        ({"command": " "}, "characters"),
    ],
)
async def test_refusals(project, options, message):
    with pytest.raises(DoggedlyError, match=message):
        await project(TEST, **options)


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
async def test_setup_runs_once_and_what_it_made_is_offered(project, sandbox):
    setup = (
        f'python -m venv --without-pip .venv && echo "$PWD/lib" > .venv/{SITE}/pkg.pth && '
        f"touch .venv/{SITE}/dependency.py && date +%N > stamp && ln -s /etc link && mkdir dist"
    )
    it = await project(TEST | {"lib/pkg/__init__.py": ""}, setup=setup, sandbox=sandbox, plugins=True)
    assert await it.statuses({"lib/pkg/__init__.py": "import dependency\nVALUE = 'new'\n"}) == PASSES
    stamp = Path(it.suite["environment"]["origin"], "stamp").read_text()
    assert await it.tests.detect(it.repository, it.base, setup=setup) == it.suite
    tree = await it.repository.tree("coder", it.base)
    seen = await it.sandbox.run("cat stamp; ls", tree.path, it.suite["environment"])
    assert seen.output.split() == [stamp.strip(), "lib", "stamp", "tests"]
    assert not (it.repository.path / ".venv").exists()


async def test_a_setup_gets_only_the_variables_and_secrets_that_are_meant_for_it(
    project, tmp_path, monkeypatch
):
    for name in ("TEST_TOKEN", "NPM_TOKEN", "MENTIONED", "HTTPS_PROXY", "UV_PUBLISH_TOKEN"):
        monkeypatch.setenv(name, "made-up")
    write_files(tmp_path, {"shared/.env": "TOKEN=made-up-1234"})
    variables = [
        "TEST_TOKEN",
        "MENTIONED",
        "HTTPS_PROXY",
        "UV_PUBLISH_TOKEN",
        "MODE=made-up",
        "PIP_INDEX_URL=made-up",
    ]
    setup = f": $MENTIONED; NPM_TOKEN=$NPM_TOKEN env | cat - {tmp_path}/shared/.e* | grep made-up > seen"
    it = await project(
        TEST, setup=setup, variables=variables, readable=[str(tmp_path / "shared")], sandbox="bubblewrap"
    )
    seen = Path(it.suite["environment"]["origin"], "seen").read_text().split()
    assert {line.partition("=")[0] for line in seen} == {
        "NPM_TOKEN",
        "MENTIONED",
        "HTTPS_PROXY",
        "PIP_INDEX_URL",
    }
    assert "NPM_TOKEN" not in it.suite["environment"]["inherit"]
    monkeypatch.setenv("PIP_INDEX_URL", "https://ann:made-up@packages.example")
    with pytest.raises(Broken, match="PIP_INDEX_URL holds a password"):
        await it.tests.detect(it.repository, it.base, setup="true", variables=["PIP_INDEX_URL"])


async def test_a_setup_that_failed_or_was_stopped_starts_again(project, home, monkeypatch):
    it = await project(TEST)
    setup = 'test ! -e half && touch half && eval "$SECRET_STEP"'

    async def detect(step):
        monkeypatch.setenv("SECRET_STEP", step)
        return await it.tests.detect(it.repository, it.base, setup=setup, variables=["SECRET_STEP"])

    stopped = asyncio.create_task(detect("sleep 99"))
    while not list(home.glob("setups/*/tree/half")) and not stopped.done():
        await asyncio.sleep(0.02)
    stopped.cancel()
    await asyncio.wait([stopped])
    with pytest.raises(Broken, match=r"(?s)exited with 1.*no such package"):
        await detect("echo no such package; false")
    assert any(path.endswith("/half") for path in (await detect("true"))["environment"]["readable"])


@pytest.mark.slow
@pytest.mark.parametrize(("needs", "loaded"), [("requests", False), ("langsmith", True)])
async def test_our_own_pytest_plugin_is_loaded_only_for_a_project_that_may_use_it(project, needs, loaded):
    found = "pytestconfig.pluginmanager.hasplugin('langsmith_plugin')"
    test = f"def test_it(pytestconfig): assert {found} is {loaded}"
    it = await project({"requirements.txt": needs, "test_a.py": test}, plugins=True)
    assert await it.statuses() == {"test_a.py::test_it": "passed"}


async def test_a_set_up_that_was_removed_is_not_taken_for_failing_tests(project, home):
    it = await project(TEST, setup="echo \"VALUE = 'new'\" > pkg.py")
    assert await it.statuses() == PASSES
    shutil.rmtree(home / "setups")
    with pytest.raises(Broken, match="Fork the run from its `baseline` step"):
        await it.run()
