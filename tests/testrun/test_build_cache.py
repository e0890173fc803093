import os
import shutil
from pathlib import Path

import pytest

from doggedly.sandbox.bubblewrap import Bubblewrap
from doggedly.testrun import build_cache
from tests.support.needs import need

# Stands in for a build tool: it says what the cache holds, and adds to it.
TOOL = 'true go build; mkdir -p "$GOCACHE"; cat "$GOCACHE/log" 2>/dev/null; cat name >>"$GOCACHE/log"'
CRATE = {
    "Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
    "src/lib.rs": "#[test] fn one() { assert_eq!(1, 1); }\n",
}
CMAKE = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.10)
project(m C)
set(CODE 0 CACHE STRING "")
enable_testing()
add_executable(m m.c)
target_compile_definitions(m PRIVATE CODE=${CODE})
add_test(NAME m COMMAND m)
""",
    "m.c": "int main(void) { return CODE + 0; }\n",
}


@pytest.fixture(params=["overlay", "copy", "none"])
def sandbox(request, monkeypatch):
    if request.param == "copy":
        monkeypatch.setattr(Bubblewrap, "_overlays", False)
    return "none" if request.param == "none" else "bubblewrap"


async def seen(it, name=None):
    return (await it.run({"name": f"{name}\n"} if name else None))["output"].split()


@pytest.mark.slow
async def test_only_the_base_writes_to_the_cache(project, sandbox, home):
    it = await project({"name": "base\n"}, command=TOOL, sandbox=sandbox)
    assert await seen(it, "first") == ["base"]
    assert await seen(it, "second") == ["base"]
    tree = await it.repository.tree("coder", it.base)
    await it.sandbox.run('echo poison >"$GOCACHE/log"', tree.path, it.suite["environment"])
    assert await seen(it) == ["base"]
    assert [path.name for path in tree.path.parent.glob(".coder*")] == []
    shutil.rmtree(home / "caches")
    assert await seen(it, "third") == ["base"]


async def test_a_new_base_starts_from_an_ancestors_cache_and_from_no_other(project, monkeypatch):
    command = TOOL
    it = await project({"name": "root\n"}, command=command)
    root = it.base
    assert await seen(it) == []
    for name in ("side", "main"):
        changed = await it.repository.write(root, {"name": f"{name}\n".encode()})
        it.base = await it.repository.squash(changed, parent=root, message=name, time=1)
        it.suite = await it.tests.detect(
            it.repository, it.base, command=command, variables=["PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"]
        )
        assert await seen(it) == ["root"]
        assert await seen(it, "change") == ["root", name]


async def test_old_caches_go_when_a_new_one_is_made(project):
    it = await project({"name": "base\n"}, command=TOOL)
    folder = Path(it.suite["environment"]["cache"]["folder"])
    for age in range(5):
        folder.with_name(f"old-{age}").mkdir(parents=True)
        os.utime(folder.with_name(f"old-{age}"), (age, age))
    await it.run()
    assert len(list(folder.parent.glob("*-*"))) == build_cache.KEPT
    assert folder.exists()
    assert folder.with_name("old-4").exists()


async def test_a_suite_of_the_first_release_has_no_cache_and_runs(project):
    it = await project({"name": "base\n"}, command="cat name")
    kept = ("origin", "readable", "path", "variables", "inherit")
    it.suite["environment"] = {key: it.suite["environment"][key] for key in kept}
    assert await seen(it) == ["base"]


@pytest.mark.slow
async def test_cargo_builds_what_changed_however_old_the_file_is(project, sandbox):
    need("cargo")
    it = await project(CRATE, sandbox=sandbox)
    red = {"src/lib.rs": CRATE["src/lib.rs"].replace("1, 1", "1, 2")}
    commit = await it.repository.write(it.base, {name: text.encode() for name, text in red.items()})
    await it.repository.export("early", commit)
    assert "Compiling" in (await it.run())["output"]
    if sandbox != "none":
        assert "Compiling" not in (await it.run({"README": ""}))["output"]
    report = await it.tests.run(it.suite, it.repository, commit, name="early")
    assert report["results"]["src/lib.rs::one"]["status"] == "failed"
    assert await it.statuses() == {"src/lib.rs::one": "passed"}


@pytest.mark.slow
async def test_cmake_sees_a_changed_source_and_a_changed_default(project):
    need("cmake")
    it = await project(CMAKE | {"Makefile": "test:\n\ttrue\n"}, sandbox="bubblewrap")
    assert "ctest" in it.suite["command"]
    assert (await it.run())["exit_code"] == 0
    assert "Building" not in (await it.run())["output"]
    assert (await it.run({"m.c": CMAKE["m.c"].replace("0", "1")}))["exit_code"] != 0
    assert (await it.run({"CMakeLists.txt": CMAKE["CMakeLists.txt"].replace("CODE 0", "CODE 1")}))[
        "exit_code"
    ]


@pytest.mark.slow
@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
async def test_the_bases_library_does_not_stay_beside_the_changes(project, version):
    need("cargo")
    test = """#[test] fn alone() {
        let files = std::fs::read_dir(std::env::current_exe().unwrap().parent().unwrap()).unwrap();
        let paths = files.map(|file| file.unwrap().path());
        assert_eq!(paths.filter(|path| path.extension() == Some("rlib".as_ref())).count(), 1);
    }"""
    it = await project(CRATE | {"tests/a.rs": test})
    change = {"Cargo.toml": CRATE["Cargo.toml"].replace("0.1.0", version)}
    for cover in (None, {"src/lib.rs": [1]}):
        assert {*(await it.statuses(change, cover=cover)).values()} == {"passed"}
