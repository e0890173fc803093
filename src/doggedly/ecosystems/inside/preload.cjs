// Loaded into every node process of a test command. It acts in test runners, however they were started.
"use strict";
const fs = require("fs");
const path = require("path");
const { isMainThread, workerData } = require("worker_threads");
const { append, bridge, claim, exitOnceFailed, explain, isWanted, job, measure, place, root, tryAssert } = require("./job.cjs");

const JEST = /(bin\/jest(\.js)?|react-scripts\/scripts\/test\.js)$/;
const VITEST = /(bin\/vitest|vitest\/vitest\.mjs)$/;
const MOCHA = /bin\/_?mocha(\.js)?$/;

let program = process.argv[1] || "";
const ours = (script) => path.join(__dirname, script);

function withoutOptions(pattern, withValue) {
  const isValue = (argument, before = "") =>
    withValue?.test(before) || (/^(--bail|-b)$/.test(before) && /^(\d+|true)$/.test(argument));
  return process.argv.filter((argument, index, all) => !pattern.test(argument) && !isValue(argument, all[index - 1]));
}

function steerJsonReport(options) {
  append("reports", "{}"); // stays so if the runner dies
  const replaced = /^(--bail|-b|--watch(All)?|--json|--outputFile(\.json)?|--passWithNoTests|--run|--(no-)?cache)(=|$)/;
  process.argv = [...withoutOptions(replaced, /^--outputFile(\.json)?$/), "--bail=0", "--passWithNoTests", ...options];
}

function jest(report) {
  steerJsonReport(["--json", `--outputFile=${report}`, "--ci", "--watchAll=false"]);
  require("./jest.cjs");
  if (!job.mutable) exitOnceFailed(() => fs.readFileSync(report, "utf8").includes('"success":false'));
}

function vitest(report) {
  const reporters = ["default", "json", ours("vitest_reporter.mjs")].map((reporter) => `--reporter=${reporter}`);
  steerJsonReport(["--run", "--no-cache", ...reporters, `--outputFile.json=${report}`]);
  if (job.mutable) {
    process.argv = [...withoutOptions(/^--(typecheck(\.\w+)?(=|$)|reporter=default$)/), "--typecheck.enabled=false"];
    bridge.serve = require("./vitest_trials.cjs").serve;
  }
  if (job.only.length || job.mutable) {
    process.argv = [...withoutOptions(/^--coverage(\.enabled)?(=|$)/), "--coverage.enabled=false"];
  }
  // Vite bundles its configuration into node_modules, which is read-only. On EACCES it uses the tree instead.
  const mkdir = fs.promises.mkdir;
  fs.promises.mkdir = (folder, ...rest) =>
    String(folder).endsWith(".vite-temp")
      ? Promise.reject(Object.assign(new Error("read-only"), { code: "EACCES" }))
      : mkdir(folder, ...rest);
}

// Mocha may start itself again with options for node, so it is our plugin that claims the process.
function mocha() {
  const [node, script, ...rest] = withoutOptions(/^(--bail|-b|--parallel|-p|--watch|-w)(=|$)/);
  // Mocha 5 refuses an option that it does not know.
  const serial = fs.existsSync(path.join(fs.realpathSync(script), "../../lib/cli")) ? ["--no-parallel"] : [];
  process.argv = [node, script, "--require", ours("mocha.cjs"), ...serial, ...rest];
}

function nodeTapFile() {
  if (!isWanted(program)) {
    fs.writeSync(1, "TAP version 13\n1..0 # not selected\n");
    process.exit(0);
  }
  claim();
  append("tap", `${program}\n`);
  process.on("uncaughtExceptionMonitor", (error) => append("tap", `\n${explain(error)}\n`));
  const write = process.stdout.write;
  process.stdout.write = function (text) {
    append("tap", text);
    return write.apply(this, arguments);
  };
}

function nodeTestFile() {
  if (!isWanted(program)) process.exit(0);
  claim();
  bridge.enterFile(program);
  require("./node_reporter.cjs").watchStarts(program);
  process.on("exit", tryAssert);
}

const isCompiler = () => /node_modules.*\/(vue-)?tsc(\.js)?$/.test(program);

// A wrong version of the code that only offends a linter has not been caught by a test.
function isChecker() {
  const linter = /\/(eslint|prettier|standard|xo|tsd|biome|oxlint|stylelint|size-limit|attw|publint)(\.[cm]?js)?$/;
  return (program.includes("node_modules") && linter.test(program)) || (isCompiler() && process.argv.includes("--noEmit"));
}

// Before version 15, nyc starts a script of its own, which then turns into the real program.
function attachAfterWrapper() {
  const Module = require("module");
  const runMain = Module.runMain;
  Module.runMain = function () {
    Module.runMain = runMain;
    program = process.argv[1] || "";
    attach();
    return Module.runMain(...arguments);
  };
}

function attach() {
  const report = place("reports");
  if (job.mutable && !process.env.DOGGEDLY_SCRATCH && [JEST, VITEST, MOCHA].some((each) => each.test(program))) {
    require("module").runMain = require("./mutant_server.cjs").run;
  } else if (JEST.test(program)) {
    claim();
    jest(report);
  } else if (VITEST.test(program)) {
    claim();
    vitest(report);
  } else if (MOCHA.test(program)) {
    mocha();
  } else if (/(bin\/ava|\/ava\/(entrypoints\/)?cli\.m?js)$/.test(program)) {
    claim();
    process.argv = [...withoutOptions(/^(--fail-fast|--watch|-w)(=|$)/), "--no-fail-fast"];
    require("./ava.cjs").steer();
  } else if (/(bin\/borp|\/borp\/borp\.js)$/.test(program)) {
    require("./node_reporter.cjs").listenToRun();
  } else if (/bin\/turbo$/.test(program) && !process.argv.some((word) => word.startsWith("--continue"))) {
    const end = process.argv.indexOf("--");
    process.argv.splice(end < 0 ? process.argv.length : end, 0, "--continue");
  } else if (/node-spawn-wrap|\/nyc\/bin\/wrap\.js$/.test(program)) {
    attachAfterWrapper();
  } else if (process.env.TAP_CHILD_ID !== undefined) {
    nodeTapFile();
  } else if (process.env.NODE_TEST_CONTEXT) {
    nodeTestFile();
  } else if ((job.select.length || job.is_mutant) && isChecker()) {
    process.exit(0);
  } else if (/bin\/tape$/.test(program) || (program.startsWith(root) && !program.includes("node_modules"))) {
    measure(); // from the start, and kept only if the program turns out to hold tests
    require("./tape.cjs");
  }
}

process[Symbol.for("doggedly")] = bridge;
if (process.env.DOGGEDLY_CLAIMED) isCompiler() || measure();
else if (isMainThread) attach();
if (process.env.DOGGEDLY_LENT && isMainThread) {
  delete process.env.DOGGEDLY_LENT;
  require("./vitest_trials.cjs").prepareWorker();
}
if (process.env.DOGGEDLY_AVA_EMITTER && workerData?.options?.file) require("./ava.cjs").watchStarts(workerData.options.file);
