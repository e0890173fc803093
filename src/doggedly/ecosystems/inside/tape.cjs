// Reports tape's results as events, if this program turns out to use it. Its TAP output does not name files.
"use strict";
const path = require("path");
const { claim, explain, isWanted, log, onRequire, root } = require("./job.cjs");

const running = new Map();
let begun = false;
let uncaught;

function begin() {
  if (begun) return;
  begun = true;
  claim();
  log("begin");
  process.on("uncaughtExceptionMonitor", (error) => (uncaught = error));
  process.prependListener("exit", end);
}

function end() {
  for (const result of running.values()) {
    log("result", { ...result, status: "failed", message: explain(uncaught ?? "The test never ended") });
  }
  running.clear();
  log("end");
}

function caller() {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 30;
  const files = new Error().stack.match(/\/[^\n()]*(?=:\d+:\d+)/g) ?? [];
  Error.stackTraceLimit = limit;
  const paths = files.map((file) => (file.startsWith("///") ? decodeURIComponent(file.slice(2)) : file));
  return paths.find((file) => file.startsWith(root) && !file.includes("node_modules")) ?? "";
}

function follow(test, file, parent = file) {
  const result = { id: `${parent} > ${test.name}`, file, status: test._skip || test._todo ? "skipped" : "passed" };
  test.on("test", (inner) => follow(inner, file, result.id));
  test.once("prerun", () => (running.set(test, result), log("start", { id: result.id })));
  test.once("end", () => running.delete(test) && log("result", result));
  test.on("result", (point) => {
    if (typeof point !== "object" || point.ok || point.todo || point.skip || result.status === "failed") return;
    const values = require("util").format("expected %O, got %O", point.expected, point.actual);
    const thrown = point.operator === "error" && point.error?.stack;
    Object.assign(result, { status: "failed", message: thrown || `AssertionError: ${point.name}: ${values}\n    at ${point.at}` });
    if (!running.has(test)) log("result", result);
  });
  // An exception would end the process, and hide the other tests.
  const body = test._cb;
  test._cb &&= function () {
    try {
      return body.apply(this, arguments);
    } catch (error) {
      test.error(error instanceof Error ? error : new Error(String(error)));
      if (!test.ended && !test.calledEnd) test.end();
    }
  };
}

function watchResults(Results) {
  const push = Results.prototype.push;
  Results.prototype.push = function (test) {
    begin();
    follow(test, caller());
    return push.apply(this, arguments);
  };
  return Results;
}

function loadEach(load) {
  begin();
  return async (file) => {
    try {
      if (isWanted(file)) await load(file);
    } catch (error) {
      console.error(error);
      process.exitCode = 1;
      log("result", { id: file, file, status: "failed", message: explain(error), unloaded: true });
    }
  };
}

// tape 4 requires the test files itself, after the modules that `--require` names.
let preloads = process.argv.filter((word) => /^(-r|--require)/.test(word)).length;
const Module = require("module");
const load = Module._load;
Module._load = function (request, parent, ...rest) {
  const isTest = parent?.filename?.endsWith("/tape/bin/tape") && path.isAbsolute(request) && preloads-- <= 0;
  const loadIt = () => load.call(this, request, parent, ...rest);
  return isTest ? loadEach(loadIt)(request) : loadIt();
};

const inTape = (request, parent, name) => request === name && parent.includes(`${path.sep}tape${path.sep}`);
onRequire((request, parent) => inTape(request, parent, "./lib/results"), watchResults);
onRequire((request, parent) => inTape(request, parent, "./import-or-require"), loadEach);
