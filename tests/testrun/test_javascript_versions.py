"""The oldest and newest major version of each runner, and the usual ways to set them up."""

import pytest

from tests.support.coverage import EVERY_LINE, lines_only, marked
from tests.support.javascript import installed, package

pytestmark = pytest.mark.slow

CODE = """function one(n) { // R
  if (n) { // R
    return 0; // M
  }
  return 1; // R
}
function idle() { return 2; } // M
"""
ASSERT = 'const equal = (t, a, b) => require("assert").strictEqual(a, b);'
EXPECT = "const equal = (t, a, b) => expect(a).toBe(b);"
HANG = '() => { process.getBuiltinModule("fs").writeFileSync("hanging", ""); for (;;); }'
# How to start a test file, and how to mark a test as expected to fail.
RUNNERS = {
    "node --test": ('const test = require("node:test");' + ASSERT, "test.todo"),
    "vitest": ('import { test, expect } from "vitest";' + EXPECT, "test.fails"),
    "jest": (EXPECT, "test.failing"),
    "mocha --bail": ("const test = (name, body) => it(name, () => body());" + ASSERT, ""),
    "ava": ('const test = require("ava").default, equal = (t, a, b) => t.is(a, b);', "test.failing"),
    "tape -r ./code.js test/*.js": (
        'const test = require("tape"), equal = (t, a, b) => (t.equal(a, b), t.end());',
        "",
    ),
}


def files_for(script, **bodies):
    head, _ = RUNNERS[script]
    load, export = 'const { one } = require("../code.js");', "module.exports = { one }; // R"
    if script == "vitest":
        load, export = 'import { one } from "../code.js";', "export { one };"
    tests = {f"test/{name}.test.js": f"{head}\n{load}\n{body}" for name, body in bodies.items()}
    bail = {".mocharc.json": '{"bail": true}', "test/mocha.opts": "--bail"} if "mocha" in script else {}
    return {**package(script), "code.js": CODE + export, **tests, **bail}


@pytest.mark.parametrize("age", ["oldest", "newest"])
@pytest.mark.parametrize("script", RUNNERS)
async def test_results_coverage_and_selection(project, monkeypatch, script, age):
    failing = RUNNERS[script][1]
    body = 'test("fails", (t) => { equal(t, one(), 2); }); test("passes", (t) => { equal(t, one(), 1); });'
    body += f'{failing}("known", (t) => {{ equal(t, one(), 2); }});' if failing else ""
    if script in ("jest", "vitest"):
        body = "const t = 0;" + body.replace("(t)", "()")
    files = files_for(script, a=body, b='require("../new.js");')
    it = await project(files, prepare=installed(age, monkeypatch))
    report = await it.run(cover={"code.js": EVERY_LINE})
    flags = ("crashed", "expected_failure")
    assert {t: (r["status"], *filter(r.get, flags)) for t, r in report["results"].items()} == {
        "test/a.test.js > fails": ("failed",),
        "test/a.test.js > passes": ("passed",),
        **({"test/a.test.js > known": ("skipped", "expected_failure")} if failing else {}),
        "test/b.test.js": ("failed", "crashed"),
    }, report["output"]
    assert lines_only(report["coverage"]) == {
        "files": {"code.js": marked(files["code.js"])},
        "unmeasured": None,
    }
    selected = await it.statuses(select=["test/a.test.js > passes"])
    assert selected.pop("test/a.test.js > passes") == "passed"
    assert not selected or (script.startswith(("node", "tape")) and "test/b.test.js" not in selected)


@pytest.mark.parametrize("script", RUNNERS)
async def test_a_test_that_hangs_is_named(project, monkeypatch, script):
    quick = "() => {}" if script in ("jest", "vitest") else "(t) => { equal(t, 1, 1); }"
    serial = ".serial" if script == "ava" else ""
    names = {"before": quick, "hangs": HANG, "after": quick}
    body = "".join(f'test{serial}("{name}", {each});' for name, each in names.items())
    it = await project(files_for(script, a=body), prepare=installed("newest", monkeypatch))
    assert await it.hung() == ["test/a.test.js > hangs"]


@pytest.mark.parametrize("script", ["jest", "mocha --bail"])
async def test_a_failed_test_that_leaves_a_server_open_does_not_hold_the_run(project, monkeypatch, script):
    body = 'test("open", () => { require("net").createServer().listen(0, "127.0.0.1"); equal(0, 1, 2); });'
    it = await project(files_for(script, a=body), prepare=installed("newest", monkeypatch))
    report = await it.run(timeout=60)
    assert (report["problem"], report["results"]["test/a.test.js > open"]["status"]) == (None, "failed")


BUTTON = """export function Button({ n }: { n: number }) { // R
  if (n > 9) { // R
    return <b>many</b>; // M
  }
  return <button>{n}</button>; // R
}
export function idle() { return 1; } // M
"""
BUTTON_TEST = """import { render, screen } from "@testing-library/react";
import { Button } from "./Button";
test("shows", () => { render(<Button n={1} />); expect(screen.getByRole("button").textContent).toBe("1"); });
"""
TSCONFIG = '{"compilerOptions": {"jsx": "react-jsx", "isolatedModules": true, "module": "commonjs"}}'
BABEL = '["@babel/preset-env", {targets: {node: "current"}}], ["@babel/preset-react", {runtime: "automatic"}]'
SETUPS = {
    "jsdom": ("vitest", "{test: {globals: true, environment: 'jsdom'}}"),
    "happy-dom": ("vitest", "{test: {globals: true, environment: 'happy-dom', pool: 'threads'}}"),
    "vm": ("vitest", "{test: {globals: true, environment: 'jsdom', pool: 'vmThreads'}}"),
    "projects": (
        "vitest",
        "{test: {projects: [{test: {root: 'src', globals: true, environment: 'jsdom'}}]}}",
    ),
    "ts-jest": ("jest", "{preset: 'ts-jest', testEnvironment: 'jsdom'}"),
    "babel": (
        "jest",
        f"{{testEnvironment: 'jsdom', transform: {{'tsx$': ['babel-jest', {{presets: [{BABEL}, "
        "'@babel/preset-typescript']}]}}",
    ),
}


@pytest.mark.parametrize("setup", SETUPS)
async def test_a_react_project(project, monkeypatch, setup):
    runner, config = SETUPS[setup]
    files = {"src/Button.tsx": BUTTON, "src/Button.test.tsx": BUTTON_TEST, "tsconfig.json": TSCONFIG}
    files |= {**package(runner), f"{runner}.config.mjs": f"export default {config};"}
    it = await project(files, prepare=installed("newest", monkeypatch))
    test = "src/Button.test.tsx > shows"
    report = await it.run(select=[test], cover={"src/Button.tsx": EVERY_LINE})
    assert {t: r["status"] for t, r in report["results"].items()} == {test: "passed"}, report["output"]
    assert lines_only(report["coverage"]) == {"files": {"src/Button.tsx": marked(BUTTON)}, "unmeasured": None}


@pytest.mark.parametrize("script", ["node --test", "vitest", "mocha --bail"])
async def test_a_percent_sign_in_the_home(project, monkeypatch, home, script):
    files = files_for(script, a='test("a", () => { one(); });')
    it = await project(files, prepare=installed("newest", monkeypatch), home=home / "100%p %41")
    report = await it.run(cover={"code.js": [5]})
    assert lines_only(report["coverage"])["files"] == {"code.js": {"run": [5], "missed": []}}, report[
        "output"
    ]
