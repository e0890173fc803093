// Reports Mocha's results as events, beside the project's own reporter. Loaded with `--require`.
"use strict";
const path = require("path");
const { bridge, claim, exitOnceFailed, explain, isWanted, job, log, root, tryAssert } = require("./job.cjs");

const Mocha = require.cache[Object.keys(require.cache).find((file) => /\/mocha\/lib\/mocha\.c?js$/.test(file))].exports;
const { loadFilesAsync, run } = Mocha.prototype;
// Taking V8's counters lasts some milliseconds, which is too long to do after each test of a large suite.
const TAKES = 100;
const OUTSIDE = "."; // as in javascript/runners.py
let unloaded = 0;

function name(test) {
  let owner = test;
  while (owner && !owner.file) owner = owner.parent;
  const file = owner?.file ?? "";
  return { id: [file, ...test.titlePath()].filter(Boolean).join(" > "), file };
}

function noteUnloaded(file, error) {
  unloaded += 1;
  console.error(error);
  log("result", { id: file, file, status: "failed", message: explain(error), unloaded: true });
}

// Mocha runs nothing if one file does not load, so each is loaded by itself.
// Those that were not asked for are loaded too, because they may hold hooks for all tests.
function* alone(mocha) {
  const files = mocha.files;
  for (const file of files.map((each) => path.resolve(each))) {
    mocha.files = [file];
    yield (error) => isWanted(file) && noteUnloaded(file, error);
  }
  mocha.files = files;
}

async function loadEach(...options) {
  for (const failed of alone(this)) await loadFilesAsync.apply(this, options).catch(failed);
}

// Before version 7.1, `run` would load them, which is too late to choose among their tests.
function loadEachNow(mocha) {
  for (const failed of alone(mocha)) {
    try {
      mocha.loadFiles();
    } catch (error) {
      failed(error);
    }
  }
  mocha.files = [];
}

function narrow(suite, isKept) {
  suite.tests = suite.tests.filter(isKept);
  suite.bail(false);
  suite.suites.forEach((each) => narrow(each, isKept));
}

// Credits what runs to the test file whose turn it is. Several takes in one file tell whether a line ran only once.
function credit(runner) {
  const stride = Math.ceil(runner.total / TAKES);
  let tests = 0;
  const enter = (file, isDue) => {
    const next = file ? path.relative(root, file) : OUTSIDE;
    if (bridge.testFile === null || (next === bridge.testFile && !isDue)) return;
    bridge.testFile = bridge.flush() ? next : null;
    tests = 0;
  };
  runner.on("suite", (suite) => enter(name(suite).file));
  runner.on("test", (test) => (enter(name(test).file, tests >= stride), (tests += 1)));
  runner.on("hook", (hook) => hook.parent.root && hook.title.startsWith('"after all"') && enter(""));
  runner.prependOnceListener("end", () => enter(""));
}

function listen(runner) {
  if (bridge.testFile === OUTSIDE) credit(runner);
  // A test that has passed can still fail, as when it calls `done` twice.
  const results = new Map();
  const note = (status) => (test, error) => {
    if (results.get(test)?.status === "failed") return;
    results.set(test, { ...name(test), status, message: error && explain(error) });
  };
  runner.on("test", (test) => log("start", { id: name(test).id }));
  runner.on("test end", (test) => log("stop", { id: name(test).id }));
  runner.on("pass", note("passed")).on("fail", note("failed")).on("pending", note("skipped"));
  runner.on("fail", (test, error) => test.type === "test" && bridge.endsTrial(error) && runner.abort());
  runner.prependOnceListener("end", () => {
    for (const result of results.values()) log("result", result);
    tryAssert();
    log("end");
  });
}

function runKept(mocha, isKept, done) {
  if (!loadFilesAsync) loadEachNow(mocha);
  narrow(mocha.suite, isKept);
  const start = Mocha.Runner.prototype.run;
  Mocha.Runner.prototype.run = function (...parameters) {
    Mocha.Runner.prototype.run = start;
    listen(this);
    return start.apply(this, parameters);
  };
  return run.call(mocha, done);
}

async function runTrial(mocha, setUp, isKept) {
  log("begin");
  await setUp().catch((error) => noteUnloaded("--require", error));
  if (unloaded) return false;
  if (loadFilesAsync) await loadEach.call(mocha);
  await new Promise((done) => runKept(mocha, isKept, done));
  return !unloaded;
}

claim();
// Where another tool has Node write the counters to files, a take costs far more.
if (Object.keys(job.cover).length && !process.env.NODE_V8_COVERAGE) bridge.testFile = OUTSIDE;
const serve = job.mutable && require("./mocha_trials.cjs").prepare(Mocha);
if (!job.mutable) log("begin");
if (loadFilesAsync) Mocha.prototype.loadFilesAsync = job.mutable ? async function () { this.lazyLoadFiles?.(true); } : loadEach;
Mocha.prototype.run = function (done) {
  // Tests may use Mocha themselves.
  Object.assign(Mocha.prototype, { loadFilesAsync, run });
  if (serve) return serve(this, (...given) => runTrial(this, ...given));
  const names = new RegExp(job.names);
  const isKept = (test) => (!test.file || isWanted(test.file)) && names.test(test.titlePath().join(" > "));
  return runKept(this, isKept, (failures) => {
    exitOnceFailed(() => failures > 0);
    done(failures + unloaded);
  });
};
