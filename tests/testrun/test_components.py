"""Vue and Svelte components are source like any other."""

import json

import pytest

import doggedly
from doggedly.ecosystems import language_of
from tests.support.coverage import EVERY_LINE, lines_only
from tests.support.javascript import installed, package
from tests.support.repos import commit_files, make_repo
from tests.support.sandbox import sandbox_name

FUNCTIONS = """
function fee(total) {
  return total > 50 ? 0 : 5;
}
function idle() {
  return "né😀";
}
</script>
"""
VUE = f"""<script setup>
const props = defineProps(["total"]);{FUNCTIONS}<template>
  <p v-if="total > 0">{{{{ fee(total) }}}}</p>
  <p v-else>
    {{{{ idle() }}}}
  </p>
</template>
<!-- <script>not code</script> -->
<style scoped>p {{ color: red }}</style>
"""
SVELTE = f"""<script>
let {{ total }} = $props();{FUNCTIONS}{{#if total > 0}}
  <p>{{fee(total)}}</p>
{{:else}}
  <p>{{idle()}}</p>
{{/if}}
"""
KINDS = {
    "vue": (
        VUE,
        'import plugin from "@vitejs/plugin-vue";',
        'import { mount } from "@vue/test-utils";'
        "const shown = (total) => mount(Fee, { props: { total } }).text();",
    ),
    "svelte": (
        SVELTE,
        'import { svelte as plugin } from "@sveltejs/vite-plugin-svelte";',
        'import { mount } from "svelte"; const target = document.createElement("div");'
        "const shown = (total) => (mount(Fee, { target, props: { total } }), target.textContent);",
    ),
}
CONFIG = """export default {
  plugins: [plugin()], resolve: { conditions: ["browser"] }, test: { globals: true, environment: "jsdom" },
};"""


def typed(source):
    return source.replace(">", ' lang="ts">', 1).replace("fee(total) {", "fee(total: number): number {")


def files_for(kind, source):
    _, plugin, head = KINDS[kind]
    test = f'import Fee from "./Fee.{kind}"; {head}\ntest("fifty", () => expect(shown(50)).toBe("5"));'
    settings = {**package("vitest", "module"), "vite.config.js": plugin + CONFIG}
    return {**settings, f"Fee.{kind}": source, "fee.test.js": test}


@pytest.mark.parametrize("source", [VUE, SVELTE, typed(VUE), typed(SVELTE)], ids=range(4))
def test_scripts_are_read_where_they_stand(source):
    language = language_of("Fee.vue")
    functions = language.functions(source)
    assert [(each.name, each.line, each.body) for each in functions] == [("fee", 3, {4}), ("idle", 6, {7})]
    assert source[functions[1].start : functions[1].end].endswith('😀";\n}')
    wrong = [mutant.applied(source) for mutant in language.mutants(source, EVERY_LINE)]
    assert wrong and all(language.parses(each) and language.changed_lines(source, each) for each in wrong)
    assert any(": any" in each for each in wrong) == ('lang="ts"' in source)


@pytest.mark.parametrize(
    ("old", "new", "lines", "differs"),
    [
        ("> 50", ">= 50", {4}, True),
        ("total > 0", "total > 1", {11}, True),
        ("red", "blue", set(), True),
        ("not code", "nor this", set(), False),
        ("  <p v-else>", "\n<p  v-else>", set(), False),
    ],
)
def test_what_counts_as_changed(old, new, lines, differs):
    language, changed = language_of("Fee.vue"), VUE.replace(old, new)
    assert language.changed_lines(VUE, changed) == lines
    assert (language.shape(VUE) != language.shape(changed)) == differs


@pytest.mark.parametrize("source", ["", "<p>Hi</p>", "<script>let a</script><script>let b // c</script>"])
def test_any_number_of_scripts(source):
    assert language_of("Fee.svelte").parses(source)


@pytest.mark.slow
@pytest.mark.parametrize("written", [str, typed])
@pytest.mark.parametrize("kind", KINDS)
async def test_coverage(project, monkeypatch, kind, written):
    files = files_for(kind, written(KINDS[kind][0])) | {f"Unused.{kind}": KINDS[kind][0]}
    it = await project(files, prepare=installed("newest", monkeypatch))
    lines = [4, 7, 11, 13]
    report = await it.run(cover={f"Fee.{kind}": lines, f"Unused.{kind}": lines})
    assert report["exit_code"] == 0, report["output"]
    assert lines_only(report["coverage"]) == {
        "files": {
            f"Fee.{kind}": {"run": [4, 11], "missed": [7, 13]},
            f"Unused.{kind}": {"run": [], "missed": lines},
        },
        "unmeasured": None,
    }


@pytest.mark.slow
def test_an_untested_function_is_not_proven(tmp_path, monkeypatch):
    files = files_for("vue", VUE)
    repo = make_repo(tmp_path / "repo", files | {".gitignore": "node_modules"})
    installed("newest", monkeypatch)(repo)
    fixed = VUE.replace("> 50", ">= 50").replace("né", "new")
    commit_files(repo, {"Fee.vue": fixed, "fee.test.js": files["fee.test.js"].replace('"5"', '"0"')})
    verdict = doggedly.verify(repo, "HEAD~1", sandbox=sandbox_name(), mutants=1)
    assert verdict.proof == "checked"
    assert [each["name"] for each in verdict.coverage["untested_functions"]] == ["idle"]
    assert verdict.mutants["caught"] > 0


OPTIONS = """<template>
  <p>{{ fee(1) }} 😀</p>
</template>
<script>
export default {
  methods: {
    fee(total) {
      if (total > 50)
        return 0
      else if (total < 0)
        return -1
      const twice = (n) => n * 2
      const never = (n) =>
        n * 3
      outer:
      for (const n of [1]) continue outer
      switch (total) {
        case 1:
          return twice(1)
        default:
          return 5
      }
    },
    idle() {},
  },
}
</script>
"""
SETUP = """<script setup>
const props = defineProps(["total"])
function idle() {
  return 1
}
</script>
<template><p>{{ idle() }}</p></template>
"""


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", "--coverage"])
async def test_coverage_under_vue_jest(project, monkeypatch, options):
    settings = {"transform": {"vue$": "@vue/vue3-jest"}, "moduleFileExtensions": ["js", "vue"]}
    test = """test("fee", () => {
      expect(require("./Fee.vue").default.methods.fee(1)).toBe(2);
      require("./Setup.vue").default.setup({}, { expose() {} });
    });"""
    files = {"Fee.vue": OPTIONS, "Setup.vue": SETUP, "Unused.vue": SETUP, "fee.test.js": test}
    files |= package(f"jest {options}") | {"jest.config.json": json.dumps(settings)}
    files[".babelrc"] = '{"presets": [["@babel/preset-env", {"targets": {"node": "current"}}]]}'
    it = await project(files, prepare=installed("vue-jest", monkeypatch))
    report = await it.run(cover={"Fee.vue": range(1, 28), "Setup.vue": [2, 4], "Unused.vue": [4]})
    assert report["exit_code"] == 0, report["output"]
    assert lines_only(report["coverage"])["files"] == {
        "Fee.vue": {"run": [5, 6, 7, 8, 10, 12, 15, 16, 17, 18, 19], "missed": [9, 11, 13, 14, 20, 21, 24]},
        "Setup.vue": {"run": [2], "missed": [4]},
        "Unused.vue": {"run": [], "missed": [4]},
    }
