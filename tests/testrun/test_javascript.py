import json
from pathlib import Path

import pytest

from tests.support.coverage import EVERY_LINE, lines_only, marked
from tests.support.javascript import package
from tests.support.needs import need

MODULES = Path(__file__).parents[1] / "support/js/node_modules"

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


RUNNERS["mocha"] = {
    "script": "mocha --bail --parallel --ui bdd",
    "head": 'const code = require("../code.js"), test = it;\n'
    'const EQUAL = (a, b) => require("assert").equal(a, b);\n',
    "code": "exports.one = () => 1;\n",
    "missing": 'require("../new.js");\n',
    "tamper": 'require("assert").equal = () => {};',
}


def with_packages(*names):
    need("npm")
    if not all((MODULES / name).is_dir() for name in names):
        pytest.skip("needs `npm install` in tests/support/js")
    return lambda top: (top / "node_modules").symlink_to(MODULES)


@pytest.fixture(params=RUNNERS)
async def js(request, project):
    runner = RUNNERS[request.param]
    files = {
        **package(runner["script"], "module" if "import " in runner["head"] else "commonjs"),
        "vitest.config.js": "export default {};\n",
        "code.js": runner["code"],
        "test/a.test.js": runner["head"] + BODY,
        "test/missing.test.js": runner["missing"],
        "test/syntax.test.js": "const = ;\n",
    }
    need("npm")
    it = await project(files, prepare=None if request.param == "node" else with_packages(request.param))
    assert it.suite["runner"] == request.param
    return it, runner


@pytest.mark.slow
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
    assert ("crashed" in failure, "crashed" in results["a.test.js > absent"]) == (False, True)
    assert {"1", "2"} <= set(failure["message"].splitlines()[0].split())
    assert failure["file"] == "test/a.test.js"
    assert report["exit_code"]
    assert report["problem"] is None


@pytest.mark.slow_cases
async def test_selection_and_tampering(js):
    it, runner = js
    select = ["test/a.test.js > sums > passes"]
    report = await it.run({"code.js": runner["tamper"] + runner["code"]}, select=select)
    assert {result["file"] for result in report["results"].values()} == {"test/a.test.js"}
    assert list(report["results"]) == select or it.suite["runner"] == "node"
    assert "canary" in report["problem"]


async def test_a_file_that_exits_early_shows_nothing(project):
    need("node")
    test = 'require("./code.js");\nrequire("node:test")("one", () => {});\n'
    it = await project({"a.test.js": test, "code.js": ""}, command="node --test --test-reporter=tap")
    assert await it.statuses() == {"a.test.js > one": "passed"}
    assert await it.statuses({"code.js": "process.exit(0)"}) == {}


@pytest.mark.slow_cases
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


@pytest.mark.parametrize(("lock", "tool"), [("a", "npm"), ("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")])
async def test_a_missing_runner_says_the_fix(project, lock, tool):
    need("npm")
    files = {"web/package.json": '{"scripts": {"test": "vitest"}}', "web/a.test.js": "", lock: ""}
    report = await (await project(files, folder="web", command="npm test")).run()
    assert f"`{tool} install`" in report["problem"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runner", "head", "equal", "end"),
    [
        ("ava", 'const test = require("ava");', "is", ""),
        ("tape test/*.js", 'const test = require("tape");', "equal", "t.end()"),
    ],
)
async def test_runners_that_hand_tests_an_object(project, runner, head, equal, end):
    tests = f"""{head}
test("fails", (t) => {{ t.{equal}(1, 2); {end} }});
test("crashes", (t) => {{ null.x; }});
test("passes", (t) => {{ t.{equal}(require("../code.js").one(), 1); {end} }});
"""
    code = "exports.one = () => 1; // R\nexports.two = () => 2; // M\n"
    files = {**package(runner), "code.js": code, "test/a.js": tests, "test/b.js": 'require("../new.js");'}
    it = await project(files, prepare=with_packages(runner.split()[0]))
    report = await it.run()
    assert {
        t: (r["status"], r["file"], "crashed" in r, "unloaded" in r) for t, r in report["results"].items()
    } == {
        "test/a.js > fails": ("failed", "test/a.js", False, False),
        "test/a.js > crashes": ("failed", "test/a.js", True, False),
        "test/a.js > passes": ("passed", "test/a.js", False, False),
        "test/b.js": ("failed", "test/b.js", True, True),
    }, report["output"]
    narrowed = await it.run(only=["test/a.js"], cover={"code.js": EVERY_LINE})
    assert lines_only(narrowed["coverage"]) == {"files": {"code.js": marked(code)}, "unmeasured": None}
    assert len(narrowed["results"]) == 3


SHOP = """const LIMIT = 3; // R
function size(n) { // R
  if (n > LIMIT) { // R
    return String( // M
      "large", // M
    );
  } else if (n < 0) // R
    throw new Error("né😀"); // M
  switch (n) { // R
    case 1: // R
      return n // R
        ? "one" // R
        : "none"; // R
    default: // M
      return "some"; // M
  }
}
function idle() { return 1; } // M
const arrow = (n) => n + 1; // M
class Cart { // R
  total() { return 0; } // M
  empty() { return true; } // R
}
"""
SHOP_TEST = 'test("size", () => { size(1); new Cart().empty(); });'
TYPESCRIPT = {
    "shop.ts": "interface Unused { a: number }\n"
    + SHOP.replace("(n) ", "(n: number) ", 1)
    + "export { size, Cart };",
    "a.test.ts": 'import { test } from "MODULE";\nimport { size, Cart } from "./shop";\n' + SHOP_TEST,
}
COMMONJS = {
    "shop.js": SHOP + "module.exports = { size, Cart }; // R",
    "a.test.js": 'const { size, Cart } = require("./shop.js"), test = it;\n' + SHOP_TEST,
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "files", "module"),
    [
        ("jest", COMMONJS, ""),
        ("c8 --check-coverage --lines 50 mocha a.test.js", COMMONJS, ""),
        ("vitest", TYPESCRIPT, "vitest"),
        ("node --import tsx --test a.test.ts", TYPESCRIPT, "node:test"),
    ],
)
async def test_coverage(project, command, files, module):
    shop = next(iter(files))
    files = {name: text.replace("MODULE", module) for name, text in files.items()}
    files |= {"package.json": "{}", "idle.ts": "type A = 1;\nexport const a = 1; // M\n"}
    it = await project(files, command=command, prepare=with_packages("c8", "tsx", "mocha"))
    report = await it.run(cover={shop: EVERY_LINE, "idle.ts": EVERY_LINE})
    expected = {name: marked(files[name]) for name in (shop, "idle.ts")}
    assert lines_only(report["coverage"]) == {"files": expected, "unmeasured": None}
    assert report["exit_code"] == 0, report["output"]


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("start", "measured"),
    [("", True), (", { env: {} }", False), (', { input: "kill" }', False)],
)
async def test_code_in_another_process_is_measured_or_left_out(project, start, measured):
    tool = 'if (require("fs").readFileSync(0).length) process.kill(process.pid, "SIGKILL");\n'
    spawn = f'require("child_process").spawnSync(process.execPath, ["tool.js"]{start})'
    need("node")
    files = {"tool.js": tool, "a.test.js": f'require("node:test")("a", () => {{ {spawn} }});'}
    coverage = (await (await project(files, command="node --test")).run(cover={"tool.js": [1]}))["coverage"]
    assert coverage["files"] == ({"tool.js": {"run": [1], "missed": []}} if measured else {})


@pytest.mark.slow
async def test_a_hidden_runner_is_found_and_its_files_are_not_altered(project):
    test = 'test("a", () => expect(1).toBe(1));\n'
    wrapper = (
        'require("child_process").execSync("cmp a.test.js copy && test -f b.test.js && " + "je" + "st");'
    )
    files = {"a.test.js": test, "b.test.js": test, "copy": test, "run.js": wrapper, **package("node run.js")}
    it = await project(files, prepare=with_packages("jest"))
    assert it.suite["runner"] == "javascript"
    assert await it.statuses(only=["a.test.js"]) == {"a.test.js > a": "passed"}
