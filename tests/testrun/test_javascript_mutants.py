"""A mutant meets the same fate in a JavaScript runner that starts once as in a run of its own."""

import json
from contextlib import aclosing

import pytest

from doggedly.ecosystems.common.language import Mutant
from doggedly.ecosystems.common.mutant_server import Edit, Trial
from doggedly.ecosystems.javascript.mutants import JavaScriptMutator
from doggedly.judge.change import SourceFile, encoded_like
from doggedly.judge.mutant_runs import SeparateRuns, ServedRuns
from doggedly.testrun import reports
from doggedly.testrun.session import Session
from doggedly.testrun.trials import OUT_OF_TIME, TrialRunner
from tests.support.coverage import EVERY_LINE
from tests.support.javascript import installed, package

pytestmark = pytest.mark.slow

# Each line but `idle` would hide its mutant behind what an earlier trial has left.
CODE = """const LIMIT = 10;
const limit = () => LIMIT;
const inGlobal = () => (globalThis.kept ??= "global");
const inPackage = (store) => (store.kept ??= "package");
const inVariable = () => (process.env.KEPT ??= "variable");
const save = (fs, file) => { fs.writeFileSync(file, ""); };
const inChild = () => "child";
const idle = () => "idle";
"""
NAMES = "{ limit, inGlobal, inPackage, inVariable, save, inChild, idle }"
TESTS = """
it("limit", () => { assert.strictEqual(limit().toFixed(), "10"); });
it("global", () => { assert.strictEqual(inGlobal(), "global"); });
it("package", () => { assert.strictEqual(inPackage(store), "package"); });
it("variable", () => { assert.strictEqual(inVariable(), "variable"); });
it("files", () => {
  const files = ["saved", os.tmpdir() + "/saved"];
  files.forEach((file) => save(fs, file));
  assert.strictEqual(files.some((file) => fs.existsSync(file)), true);
});
it("idle", () => { idle(); });
"""
CHILD = """it("child", () => {
  const script = 'import("./code.js").then((code) => process.stdout.write(code.inChild()))';
  assert.strictEqual(String(child_process.execFileSync("node", ["-e", script])), "child");
});"""
FATES = {
    ("10", "11"): "caught",
    ('"global"', '"X"'): "caught",
    ('"package"', '"X"'): "caught",
    ('"variable"', '"X"'): "caught",
    ('fs.writeFileSync(file, "");', ""): "caught",
    ('"child"', '"X"'): "caught",
    ("=> LIMIT", "=> null"): "discarded",
    ("= 10", "= missing"): "discarded",
    ('"idle"', '"X"'): "survived",
}


def files_for(script, kind):
    def load(names, module):
        return (
            f'import {names} from "{module}";'
            if kind == "module"
            else f'const {names} = require("{module}");'
        )

    head = "".join(load(name, name) for name in ("assert", "fs", "os", "child_process"))
    tests = head + load("store", "../lib/node_modules/store/index.js") + load(NAMES, "../code.js") + TESTS
    export = f"export {NAMES};" if kind == "module" else f"module.exports = {NAMES};"
    return {
        **package(script, kind),
        "code.js": (CODE + export).replace("\n", "\r\n"),
        "lib/node_modules/store/package.json": json.dumps({"type": kind}),
        "lib/node_modules/store/index.js": "export default {};"
        if kind == "module"
        else "module.exports = {};",
        "test/a.test.js": tests,
        "test/b.test.js": head + CHILD,
    }


class Bench:
    """Tries replacements of text in one file of a project."""

    def __init__(self, it, after, file, text):
        self.file, self.data, self.source = file, text.encode(), text.replace("\r\n", "\n")
        self.tests = reports.with_status(after, "passed")
        assert self.tests, after["output"]
        assert not after["exit_code"], after["output"]
        runner = Session(repository=it.repository, suites=it.tests).runner(it.suite, "check")
        self.server = TrialRunner(runner, it.base, [self.edit("", "")], [])
        self.served = ServedRuns(server=self.server, after=after)
        source = SourceFile(
            path=file, language=None, data=self.data, source=self.source, lines=(), functions=[]
        )
        self.separate = SeparateRuns(runner=runner, head=it.base, files=[source], after=after)

    def edit(self, old, new):
        start = self.source.index(old)
        mutant = Mutant(line=1, start=start, end=start + len(old), text=new, kind="value", description="")
        return Edit(
            self.file, self.source, mutant, encoded_like(self.data, mutant.applied(self.source)), True
        )

    async def outcome(self, old, new):
        fate = await self.served.fate(self.edit(old, new), self.tests)
        return fate and fate.outcome

    async def compare(self, fates):
        assert {each: await self.outcome(*each) for each in fates} == fates
        assert await self.served.still_sound()
        for each, outcome in fates.items():
            if outcome:
                fate = await self.separate.fate(self.edit(*each), self.tests, self.tests, "suite")
                assert fate.outcome == outcome, each

    async def aclose(self):
        await self.server.close()


@pytest.fixture
def bench(project, monkeypatch):
    async def make(files, file="code.js", age="newest"):
        it = await project(files, prepare=installed(age, monkeypatch))
        return aclosing(Bench(it, await it.run(), file, files[file]))

    return make


@pytest.mark.parametrize(
    ("script", "kind", "age"),
    [
        *[("vitest --globals", "module", age) for age in ("oldest", ".", "newest")],
        *[(script, "commonjs", age) for script in ("jest", "mocha") for age in ("oldest", "newest")],
        *[("mocha", "module", age) for age in (".", "newest")],
    ],
)
async def test_each_mutant_meets_the_fate_of_its_separate_run(bench, script, kind, age):
    async with await bench(files_for(script, kind), age=age) as it:
        await it.compare(FATES)


@pytest.mark.parametrize(
    ("script", "kind"), [("vitest --globals", "module"), ("jest", "commonjs"), ("mocha", "commonjs")]
)
async def test_the_server_goes_on_after_an_endless_loop_and_tells_what_was_altered(bench, script, kind):
    async with await bench(files_for(script, kind)) as it:
        tests = dict.fromkeys(it.tests[:-1], "test/a.test.js")
        looped = await it.server.run(Trial(it.edit('"idle"', "{ for (;;); }"), tests, 1))
        assert looped["problem"] == OUT_OF_TIME
        wrong = it.edit("=> LIMIT", f"=> {JavaScriptMutator.wrapper}(LIMIT)")
        report = await it.server.run(Trial(wrong, tests, 1))
        assert list(report["results"]) == ["test/a.test.js > limit"]
        assert report["altered"] == ["10", "11"]


@pytest.mark.parametrize(
    ("script", "more"),
    [
        ("cp code.js built.js && vitest --globals", {}),
        ("vitest --globals --no-isolate", {}),
        ("vitest --globals", {"vitest.config.js": 'import "./code.js"; export default {};'}),
        ("jest --globalSetup ./setup.js", {"setup.js": "module.exports = () => {};"}),
    ],
)
async def test_what_runs_only_once_is_left_to_separate_runs(bench, script, more):
    async with await bench(files_for(script, "module" if "vitest" in script else "commonjs") | more) as it:
        assert await it.outcome("10", "11") is None


async def test_a_mutant_that_a_copy_keeps_from_the_tests_is_not_said_to_survive(bench):
    files = {
        **package("mkdir .nyc_output && cp code.js .nyc_output/copy.js && jest"),
        "code.js": "module.exports = 1;",
        "a.test.js": 'it("is one", () => { expect(require("./.nyc_output/copy.js")).toBe(1); });',
    }
    async with await bench(files) as it:
        assert await it.outcome("1", "2") is None


SETUP = """const code = require("./code.js");
globalThis.setUp = [...(globalThis.setUp ?? []), code.limit()];
exports.mochaHooks = { beforeEach() { this.limit ??= code.limit(); } };
"""
SET_UP = """const assert = require("assert");
it("is set up once", function () { assert.deepStrictEqual([...setUp, this.limit ?? 10], [10, 10]); });
"""


@pytest.mark.parametrize(
    ("age", "more", "starts_once"),
    [
        *[(age, "", True) for age in ("oldest", ".", "newest")],
        (".", 'require("module").register("data:text/javascript,");', False),
        (".", 'require.extensions[".x"] = () => {};', False),
    ],
)
async def test_mocha_loads_the_projects_set_up_anew_for_each_trial(bench, age, more, starts_once):
    where = 'it("where", () => { if (process.env.DOGGEDLY_SCRATCH) throw new Error(`in ${process.pid}`); });'
    files = files_for("mocha --require setup", "commonjs")
    files |= {"setup.js": SETUP + more, "test/c.test.js": SET_UP + where}
    async with await bench(files, age=age) as it:
        trial = Trial(None, {it.tests.pop(): "test/c.test.js"}, 5)
        first, second = [(await it.server.run(trial, repeat=n))["results"] for n in range(2)]
        assert (first == second) == starts_once
        if starts_once:
            await it.compare(FATES | {("=> LIMIT", "=> null"): "caught"})
            it.tests = it.tests[-1:]
            await it.compare({("10", "12"): "caught", ('"idle"', '"X"'): "survived"})


async def test_a_type_error_under_ts_jest_is_no_catch(bench):
    files = {
        **package("jest --preset ts-jest"),
        "tsconfig.json": '{"compilerOptions": {"types": [], "strict": true, "rootDir": "."}}',
        "code.ts": "export const one = () => 1;\nexport const two = (): number => 2;\n"
        "export const first = ({ a, b }: { a: number; b: number }) => a;",
        "a.test.ts": 'import { expect, it } from "@jest/globals"; import { one, two } from "./code";'
        'it("adds", () => { const n: number = one(); expect(n + two()).toBe(3); });',
    }
    async with await bench(files, "code.ts") as it:
        await it.compare(
            {("2", "3"): "caught", ("2", '"2"'): "discarded", ("1", '"1"'): None, ("1", "0"): "caught"}
            | {("a, b", "a"): "survived"}
        )


@pytest.mark.parametrize(("text", "outcome"), [("same", "survived"), ("other", None)])
async def test_the_server_goes_on_if_tests_write_a_file_again_as_it_was(bench, text, outcome):
    writes = f'it("writes", () => {{ require("fs").writeFileSync("kept.txt", "{text}"); }});'
    files = files_for("jest", "commonjs") | {"kept.txt": "same", "test/c.test.js": writes}
    async with await bench(files) as it:
        await it.outcome('"idle"', '"X"')
        assert await it.outcome('"idle"', '"Y"') == outcome


COMPONENTS = {
    "A.vue": (
        '<script setup lang="ts">const n: number = 1; const idle = 5;</script>'
        "<template><p>{{ n }}</p></template>",
        'import vue from "@vitejs/plugin-vue"; const plugin = vue();',
        'import { createApp } from "vue"; const show = (target) => createApp(A).mount(target);',
    ),
    "A.svelte": (
        "<script>const n = 1; const idle = 5;</script><p>{n}</p>",
        'import { svelte } from "@sveltejs/vite-plugin-svelte"; const plugin = svelte();',
        'import { mount } from "svelte"; const show = (target) => mount(A, { target });',
    ),
}


@pytest.mark.parametrize(("file", "window"), [("A.vue", "jsdom"), ("A.svelte", "happy-dom")])
async def test_components_mocks_timers_and_snapshots(bench, file, window):
    component, plugin, show = COMPONENTS[file]
    head = f'import {{ expect, it, vi }} from "vitest"; import A from "./{file}"; {show}'
    files = {
        **package(f"vitest --environment {window}", "module"),
        file: component,
        "vitest.config.js": plugin
        + 'export default { plugins: [plugin], resolve: { conditions: ["browser"] } };',
        "name.js": 'export default "real";',
        "a.test.js": head + 'import name from "./name.js"; vi.mock("./name.js", () => ({ default: "mock" }));'
        'it("leaves", () => { vi.useFakeTimers(); show(document.body); expect(name).toBe("mock");'
        "expect(document.body.textContent).toMatchSnapshot(); });",
        "b.test.js": head + 'import name from "./name.js";'
        'it("shows", async () => { await new Promise((done) => setTimeout(done));'
        'show(document.body); expect(name + document.body.textContent).toBe("real1"); });',
    }
    async with await bench(files, file) as it:
        await it.compare({("= 1", "= 2"): "caught", ("= 5", "= 6"): "survived", ("= 1", "= 3"): "caught"})


@pytest.mark.parametrize("age", ["oldest", "newest"])
@pytest.mark.parametrize(
    "script", ["vitest --globals", "vitest --globals --no-isolate --no-file-parallelism", "jest -i"]
)
async def test_coverage_credits_a_line_to_the_tests_of_each_file_that_ran_it(
    project, monkeypatch, script, age
):
    load = (
        'const code = await import("./code.js");'
        if "vitest" in script
        else 'const code = require("./code.js");'
    )
    export = "export { a, b };" if "vitest" in script else "module.exports = { a, b };"
    files = {
        **package(script, "module" if "vitest" in script else "commonjs"),
        "code.js": f"function a() {{ return 1; }}\nfunction b() {{ return 2; }}\n{export}",
        "a.test.js": load + 'it("calls", () => { code.a(); }); it("does not", () => {});',
        "b.test.js": load + 'it("later", () => {}); afterAll(() => { code.b(); });',
    }
    it = await project(files, prepare=installed(age, monkeypatch))
    found = (await it.run(cover={"code.js": EVERY_LINE[:2]}))["coverage"]["files"]["code.js"]
    credited = {"a.test.js > calls": [1], "a.test.js > does not": [1], "b.test.js > later": [2]}
    assert found.get("tests") == (None if "no-isolate" in script else credited)


@pytest.mark.parametrize("age", ["oldest", "newest"])
async def test_mocha_credits_what_ran_once_to_later_files_too_and_tells_what_ran_outside_tests(
    project, monkeypatch, age
):
    names = ["often", "once", "hook", "load", "last"]
    load = 'const code = require("../code.js");'
    child = 'require("child_process").execFileSync("node", ["-p", "require(\'./other.js\')"]);'
    files = {
        **package("mocha"),
        "code.js": "".join(f"exports.{name} = () => {{\nreturn 1; }};\n" for name in names),
        "other.js": "module.exports = 1;",
        "test/a.js": load + f'code.load(); after(code.last); it("first", () => {{ {child} }});',
        "test/b.js": load + 'describe("b", () => { it("1", code.often); it("2", code.often); });',
        "test/c.js": load + 'describe("c", () => { after(code.hook); it("1", code.once); });',
        "test/d.js": load + 'describe("d", () => { before(code.hook); it("1", () => {}); });',
    }
    it = await project(files, prepare=installed(age, monkeypatch))
    found = (await it.run(cover={"code.js": [2, 4, 6, 8, 10], "other.js": [1]}))["coverage"]["files"]
    credited = {"b.js > b > 1": [2], "b.js > b > 2": [2], "c.js > c > 1": [4, 6], "d.js > d > 1": [4, 6]}
    assert found["code.js"]["tests"] == {f"test/{test}": lines for test, lines in credited.items()}
    assert found["code.js"]["outside"] == [8, 10]
    assert found["other.js"] == {"run": [1], "missed": []}
