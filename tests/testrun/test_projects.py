"""Projects as their developers have them: the default command, the folder, and where things are installed."""

import base64
import hashlib
import json
import os
import sys
import venv
from pathlib import Path

import pytest

from doggedly.base.errors import Broken
from doggedly.ecosystems.python import task_runners
from doggedly.git.repository import open_repository
from doggedly.testrun.detection import project_folder
from tests.support.needs import need
from tests.support.repos import git, write_files

SITE = f"lib/python3.{sys.version_info.minor}/site-packages"
USES_PYTZ = {"pyproject.toml": "", "test_a.py": "import pytz_stand_in\ndef test_it(): pass\n"}
SCRIPT = json.dumps({"scripts": {"test": "node --test"}})


def environment_at(prefix):
    venv.create(prefix, symlinks=True)
    write_files(prefix / SITE, {"pytz_stand_in.py": ""})


def programs(folder, **bodies):
    for name, body in bodies.items():
        write_files(folder, {name: f"#!/bin/sh\n{body}\n"})
        (folder / name).chmod(0o755)


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"package.json": SCRIPT, "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": SCRIPT, "yarn.lock": ""}, "yarn test"),
        ({"package.json": "\ufeff" + SCRIPT, "bun.lock": ""}, "npm test"),
        ({"go.work": "go 1.21\nuse (\n\t./a\n\t./b // old\n)\n"}, "go test ./a/... ./b/..."),
        ({"pom.xml": "", "build.gradle": ""}, "mvn -B -o test"),
        ({"package.json": SCRIPT, "go.mod": "", "test_a.py": ""}, "go test ./..."),
        ({"package.json": SCRIPT, "pom.xml": ""}, "npm test"),
        ({"setup.py": "", "Makefile": "test:\n"}, "python -m pytest"),
        ({"a.py": "", "Makefile": "test:\n"}, "make test"),
        ({"build.gradle.kts": ""}, "gradle --offline --no-daemon test"),
        ({"spec/a_spec.rb": "", "Gemfile.lock": ""}, "bundle exec rspec"),
        ({"test/test_a.rb": "", "Rakefile": ""}, "rake test"),
        ({"phpunit.xml.dist": ""}, "phpunit"),
        ({"CMakeLists.txt": "# enable_testing()\n", "Makefile": "test:\n"}, "make test"),
    ],
)
async def test_default_commands(project, tmp_path, monkeypatch, files, command):
    programs(tmp_path / "bin", pnpm="", yarn="")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin")
    assert (await project(files)).suite["command"] == command


@pytest.mark.parametrize(
    ("files", "pointed_at", "folder"),
    [
        ("pyproject.toml api/pyproject.toml api/tests/test_a.py", "api/tests", "api"),
        ("pyproject.toml api/fees.py api/test_a.py", "api", "api"),
        ("pyproject.toml pkg/__init__.py pkg/a.py pkg/test_a.py", "pkg", ""),
        ("pyproject.toml tests/helper.py tests/test_a.py", "tests", ""),
        ("go.mod sub/a.go sub/a_test.go", "sub", ""),
        ("CMakeLists.txt lib/CMakeLists.txt lib/test.c", "lib", ""),
        ("lib/CMakeLists.txt lib/test.c", "lib", "lib"),
        ("test_a.py docs/package.json", "docs", ""),
        ("a/go.mod a/a_test.go", ".", ""),
    ],
)
def test_the_folder_is_the_nearest_project(files, pointed_at, folder):
    assert project_folder(files.split(), pointed_at) == folder


async def test_a_monorepo_folder_has_its_own_environment_and_files_keep_their_full_names(project):
    test = "import pytz_stand_in, fees\ndef test_it(): open('fees.json')\n"
    files = {"my api/pyproject.toml": "", "my api/src/fees.py": "", "my api/fees.json": ""}
    files |= {"my api/test_a.py": test, "web/test_b.py": "1 / 0"}
    it = await project(files, folder="my api", prepare=lambda top: environment_at(top / "my api/.venv"))
    results = (await it.run())["results"].values()
    assert [(result["status"], result["file"]) for result in results] == [("passed", "my api/test_a.py")]


async def test_a_linked_worktree_uses_what_the_main_checkout_has(project, home):
    it = await project(USES_PYTZ, prepare=lambda top: environment_at(top / ".venv"))
    linked = it.repository.path / ".worktrees/linked"
    git(it.repository.path, "worktree", "add", str(linked))
    it.repository = await open_repository(home, "other", str(linked), it.tests.settings)
    it.suite = await it.tests.detect(it.repository, await it.repository.base())
    assert await it.statuses() == {"test_a.py::test_it": "passed"}
    assert "This worktree has nothing installed" in it.suite["notes"][0]


async def test_poetrys_environment_outside_the_project_is_found(project, tmp_path, monkeypatch):
    mark = base64.urlsafe_b64encode(hashlib.sha256(bytes(tmp_path / "my repo")).digest()).decode()[:8]
    environment_at(tmp_path / f"poetry/virtualenvs/shop-{mark}-py3.11")
    monkeypatch.setenv("POETRY_CACHE_DIR", str(tmp_path / "poetry"))
    assert await (await project(USES_PYTZ)).statuses() == {"test_a.py::test_it": "passed"}


async def test_tox_gives_its_environment_its_command_and_its_variables(project):
    settings = "[testenv]\nsetenv =\n  SHOP_MODE = test\ncommands = pytest --cov shop {posargs:checks.py}\n"
    test = "import os, pytz_stand_in\ndef test_it(): assert os.environ['SHOP_MODE']\n"
    files = {"tox.ini": settings, "checks.py": test}
    it = await project(files, prepare=lambda top: environment_at(top / ".tox/py311"))
    assert await it.statuses() == {"checks.py::test_it": "passed"}
    named = await it.tests.detect(it.repository, it.base, command="tox -e py311")
    assert named["command"] == it.suite["command"] == "python -m pytest checks.py"
    with pytest.raises(Broken, match="Run `tox -e py312 --notest`"):
        await it.tests.detect(it.repository, it.base, command="tox -e py312")


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        (
            "tox.ini",
            "[testenv]\ncommands =\n ruff .\n {envpython} -m unittest \\\n  -v",
            "python -m unittest -v",
        ),
        ("tox.ini", "[testenv]\ncommands =\n cov: pytest a\n !cov: pytest b", "python -m pytest b"),
        ("tox.ini", "[testenv]\ncommands = coverage run -p -m pytest {toxinidir}/t", "python -m pytest ./t"),
        ("tox.ini", "[testenv]\ncommands = pytest {unknown}", None),
        ("tox.ini", "commands = '", None),
        (
            "tox.toml",
            'env_run_base.commands = [["pytest", "--junitxml", "{env_tmp_dir}/a", {default = ["t"]}]]',
            "python -m pytest t",
        ),
        ("tox.toml", "env_run_base = 1", None),
        ("noxfile.py", "def test(s): s.run('pytest', 'a b', *s.posargs)", "python -m pytest 'a b'"),
        ("noxfile.py", "def test(s): s.run('pytest', chosen)", None),
    ],
)
def test_what_tox_or_nox_would_run(name, text, command):
    found = task_runners.task("nox" if name == "noxfile.py" else "tox", "test-3-11", {name: text})
    assert (found and found.command) == command


@pytest.mark.parametrize(("fetched", "switches"), [("10.1.0", "unset"), ("9.0.0", "false")])
async def test_the_installed_pnpm_stands_in_for_a_version_that_is_not_here(
    project, tmp_path, monkeypatch, fetched, switches
):
    (tmp_path / "pnpm/.tools/pnpm" / fetched).mkdir(parents=True)
    monkeypatch.setenv("PNPM_HOME", str(tmp_path / "pnpm"))
    files = {"package.json": '{"packageManager": "pnpm@10.1.0+sha512.ab"}', "pnpm-lock.yaml": ""}
    it = await project(files, command="echo ${npm_config_manage_package_manager_versions-unset}")
    assert (await it.run())["output"].split() == [switches]


async def test_a_linked_program_comes_with_its_package_and_without_its_neighbours(
    project, tmp_path, monkeypatch
):
    package = tmp_path / "prefix/lib/node_modules/pnpm"
    programs(package, main='cat "$(dirname "$(readlink -f "$0")")/data"; ls "$(dirname "$0")"')
    write_files(package, {"data": "mine\n"})
    programs(tmp_path / "bin", private="")
    (tmp_path / "bin/pnpm").symlink_to(package / "main")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    it = await project({"package.json": SCRIPT}, command="pnpm --version", sandbox="bubblewrap")
    assert (await it.run())["output"].split() == ["mine", "pnpm"]


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("installs", "settings", "expected"),
    [
        ("asdf/installs/nodejs", {".tool-versions": "ruby 3.1\nnodejs 18.2.0 # old\n"}, "18.2.0"),
        ("mise/installs/node", {"mise.toml": '[tools]\nnode = "20"\n'}, "20.11.0"),
        (".nodenv/versions", {".node-version": "v20.9.0\n"}, "20.9.0"),
        ("asdf/installs/nodejs", {".tool-versions": "nodejs 99.0.0\n"}, None),
    ],
)
async def test_a_shim_gives_its_version_and_never_another(
    project, tmp_path, monkeypatch, installs, settings, expected
):
    shims = tmp_path / installs.split("/")[0] / "shims"
    programs(shims, node="exit 1")
    for version in ("18.2.0", "20.9.0", "20.11.0"):
        programs(tmp_path / installs / version / "bin", node='cat "$(dirname "$0")/../lib/version"')
        write_files(tmp_path / installs / version, {"lib/version": version})
    monkeypatch.setenv("PATH", f"{shims}:{os.environ['PATH']}")
    if expected:
        assert (await (await project(settings, command="node -v")).run())["output"] == expected
    else:
        with pytest.raises(Broken, match="Cannot tell which `node`"):
            await project(settings, command="node -v")


async def test_generated_code_is_shared_and_other_ignored_files_are_not(project):
    need("bwrap")
    shared = {
        "pkg/_version.py": "",
        "pkg/schema.py": "TABLES = []\n",
        "pkg/stubs.py": "# Generated by a tool. Do not edit.\n",
        "api/generated/client.ts": "",
        "pkg/mailer.py": "API_KEY = 'abcdefgh1234'\n",
    }
    hidden = {
        "pkg/local_settings.py": "",
        "pkg/scratch.py": "",
        "aws-exports.js": "// Generated\nexport default {apiKey: 'swordfish'}\n",
        "pkg/gen/.env": "",
        "pkg/gen/a.py": "",
        "dist/a.js": "// generated\n",
        "api/index.js": "// generated\n",
    }
    files = {
        ".gitignore": "\n".join([*shared, *hidden]),
        "pkg/__init__.py": "from . import schema, local_settings, mailer\n",
        "api/index.ts": "",
    }
    command = "echo again >pkg/_version.py && find api aws* dist pkg -type f 2>/dev/null"
    it = await project(files, untracked=shared | hidden, command=command, sandbox="bubblewrap")
    assert set((await it.run())["output"].split()) == {*shared, "pkg/__init__.py", "api/index.ts"}
    assert (it.repository.path / "pkg/_version.py").read_text() == ""
    assert "pkg/mailer.py with masks" in it.suite["notes"][0] and "pkg/schema.py" in it.suite["notes"][1]


async def test_a_file_that_a_later_commit_adds_is_not_taken_for_generated(project):
    it = await project({"pkg/__init__.py": ""}, command="python -V")
    write_files(it.repository.path, {"pkg/version.py": ""})
    git(it.repository.path, "add", "-A")
    git(it.repository.path, "commit", "-m", "Add a version")
    suite = await it.tests.detect(it.repository, it.base)
    assert not any(path.endswith("version.py") for path in suite["environment"]["readable"])


async def test_a_mac_has_its_packages_installed_in_the_container(project, monkeypatch):
    async def set_up(self, command, provision, *_):
        provision.origin = Path("/set-up")
        commands.append(command)

    commands = []
    monkeypatch.setattr("doggedly.testrun.suites.sys", type("Mac", (), {"platform": "darwin"}))
    monkeypatch.setattr("doggedly.testrun.suites.Suites._set_up", set_up)
    files = {"package.json": SCRIPT, "package-lock.json": ""}
    it = await project(files, untracked={"node_modules/a/darwin.node": ""}, sandbox="container")
    assert (commands, it.suite["environment"]["readable"]) == (["npm ci"], [])
    assert "with the network" in it.suite["notes"][0]


async def test_a_wrapper_gives_way_to_its_download_and_gradles_settings_stay_hidden(
    project, tmp_path, monkeypatch
):
    gradle = tmp_path / "gradle"
    programs(
        gradle / "wrapper/dists/gradle-8.5-bin/hash/gradle-8.5/bin",
        gradle='echo "$1"; ls "$GRADLE_RO_DEP_CACHE/.."',
    )
    write_files(gradle, {"caches/modules-2/a": "", "gradle.properties": ""})
    monkeypatch.setenv("GRADLE_USER_HOME", str(gradle))
    files = {
        "gradle/wrapper/gradle-wrapper.properties": "distributionUrl=https\\://a.test/gradle-8.5-bin.zip\r\n"
    }
    it = await project(files, command="./gradlew version", sandbox="bubblewrap")
    tree = await it.repository.export("check", it.base)
    done = await it.sandbox.run(it.suite["command"], tree, it.suite["environment"])
    assert done.output.split() == ["version", "caches", "wrapper"]


async def test_a_history_that_git_cannot_read_costs_only_the_history(project):
    def lose_a_commit(top):
        first = git(top, "rev-parse", "HEAD")
        git(top, "commit", "--allow-empty", "-m", "Second")
        (top / ".git/objects" / first[:2] / first[2:]).unlink()

    it = await project({"a": ""}, command="true", prepare=lose_a_commit)
    assert (await it.run())["exit_code"] == 0
    assert it.suite["notes"][0].startswith("Tests get no git history")
