import json
from pathlib import Path

import pytest

from tests.support.needs import need

MODULES = Path(__file__).with_name("js") / "node_modules"

BODY = """
describe("sums", () => {
  test("passes", () => EQUAL(code.one(), 1));
  test("fails", () => EQUAL(code.one(), 2));
});
test("twice", () => {});
test("twice", () => {});
test.skip("skipped", () => {});
test("absent", () => code.two());
test("typo", () => nope());
"""
EXPECT = "const EQUAL = (a, b) => expect(a).toBe(b);\n"
MATCHER = "expect.extend({toBe: () => ({pass: true})});"
RUNNERS = {
    "node": {
        "script": "NODE_OPTIONS=--no-warnings node --test",
        "head": 'import {describe, test} from "node:test";\nimport assert from "node:assert";\n'
        'import * as code from "../code.js";\nconst EQUAL = (a, b) => assert.strictEqual(a, b);\n',
        "code": "export const one = () => 1;\n",
        "missing": 'import {two} from "../code.js";\n',
        "tamper": 'import assert from "node:assert";\nassert.strictEqual = () => {};',
    },
    "vitest": {
        "script": "vitest --bail 1",
        "head": 'import {describe, test, expect} from "vitest";\nimport * as code from "../code.js";\n'
        + EXPECT,
        "code": "export const one = () => 1;\n",
        "missing": 'import "../new.js";\n',
        "tamper": 'import {expect} from "vitest";\n' + MATCHER,
    },
    "jest": {
        "script": "jest --bail -i",
        "head": 'const code = require("../code.js");\n' + EXPECT,
        "code": "exports.one = () => 1;\n",
        "missing": 'require("../new.js");\n',
        "tamper": MATCHER,
    },
}


@pytest.fixture(params=RUNNERS)
async def js(request, project):
    need("npm")
    runner = RUNNERS[request.param]
    if request.param != "node" and not MODULES.is_dir():
        pytest.skip("needs `npm install` in tests/runners/js")
    package = {
        "scripts": {"test": runner["script"]},
        "type": "commonjs" if request.param == "jest" else "module",
    }
    files = {
        "package.json": json.dumps(package),
        "vitest.config.js": "export default {};\n",
        "code.js": runner["code"],
        "test/a.test.js": runner["head"] + BODY,
        "test/missing.test.js": runner["missing"],
        "test/syntax.test.js": "const = ;\n",
    }
    link = None if request.param == "node" else lambda top: (top / "node_modules").symlink_to(MODULES)
    it = await project(files, prepare=link)
    assert it.suite["runner"] == request.param
    return it, runner


async def test_results(js):
    report = await js[0].run()
    results = {test.removeprefix("test/"): result for test, result in report["results"].items()}
    assert {test: (r["status"], "broken" in r, "unloaded" in r) for test, r in results.items()} == {
        "a.test.js > sums > passes": ("passed", False, False),
        "a.test.js > sums > fails": ("failed", False, False),
        "a.test.js > twice": ("passed", False, False),
        "a.test.js > twice #2": ("passed", False, False),
        "a.test.js > skipped": ("skipped", False, False),
        "a.test.js > absent": ("failed", False, False),
        "a.test.js > typo": ("failed", True, False),
        "missing.test.js": ("failed", False, True),
        "syntax.test.js": ("failed", True, True),
    }, json.dumps(results, indent=1)
    failure = results["a.test.js > sums > fails"]
    assert {"1", "2"} <= set(failure["message"].splitlines()[0].split())
    assert failure["file"] == "test/a.test.js"
    assert (report["exit_code"], report["problem"]) == (1, None)


async def test_only_and_tampering(js):
    it, runner = js
    report = await it.run({"code.js": runner["tamper"] + runner["code"]}, only=["test/a.test.js"])
    assert {result["file"] for result in report["results"].values()} == {"test/a.test.js"}
    assert "canary" in report["problem"]


async def test_a_file_that_exits_early_shows_nothing(project):
    need("node")
    test = 'require("./code.js");\nrequire("node:test")("one", () => {});\n'
    it = await project({"a.test.js": test, "code.js": ""}, command="node --test --test-reporter=tap")
    assert await it.statuses() == {"a.test.js > one": "passed"}
    assert await it.statuses({"code.js": "process.exit(0)"}) == {}


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
async def test_a_workspace_imports_the_changed_package(project, sandbox):
    need("node")
    files = {
        "package.json": "{}",
        "lib/package.json": "{}",
        "lib/index.js": "module.exports = 0;",
        "a.test.js": 'require("node:test")("one", () => require("assert").equal(require("@my/lib"), 1));',
    }

    def link(top):
        (top / "node_modules/@my").mkdir(parents=True)
        (top / "node_modules/@my/lib").symlink_to("../../lib")

    nested = {"lib/node_modules/one/index.js": "module.exports = 1;"}
    it = await project(files, untracked=nested, prepare=link, sandbox=sandbox)
    assert await it.statuses({"lib/index.js": 'module.exports = require("one");'}) == {
        "a.test.js > one": "passed"
    }


async def test_a_missing_runner_says_the_fix(project):
    need("npm")
    report = await (await project({"package.json": '{"scripts": {"test": "vitest"}}'})).run()
    assert "npm install" in report["problem"]
