// What the scripts that run inside node share: the job, the event log and the canary.
"use strict";
const path = require("path");
// Bound now, because tests replace them.
const { appendFileSync, openSync, readFileSync, readSync, writeFileSync } = require("fs");
const { stringify } = JSON;
const { setInterval } = require("timers");

const here = path.dirname(__dirname);
const job = JSON.parse(readFileSync(path.join(here, "job.json"), "utf8"));
const root = readFileSync(path.join(here, "root"), "utf8").replace(/\n$/, "");
const FAILED = '"status":"failed"'; // in a report or an event
const name = `${Date.now()}-${process.pid}-${require("worker_threads").threadId}`;
const place = (folder) => path.join(here, folder, name);
const append = (folder, text) => appendFileSync(place(folder), text);
const log = (event, fields) => append("events", stringify({ event, ...fields }) + "\n");

// A test in TypeScript may run as a compiled file in another folder.
const compiled = job.only.filter((file) => /\.[cm]?tsx?$/.test(file)).map((file) => path.parse(file).name);
const isWanted = (file) =>
  !job.only.length ||
  job.only.includes(path.relative(root, file)) ||
  (/\.[cm]?js$/.test(file) && compiled.includes(path.parse(file).name));
const explain = (error) => {
  const { stack, message } = error ?? {};
  return String(stack && message && !String(stack).includes(message) ? `${message}\n${stack}` : stack || message || error);
};

// Marks this process as a test runner. A test that starts a runner itself must not add to the report.
function claim() {
  process.env.DOGGEDLY_CLAIMED = "1";
  bridge.inTests = true;
  measure();
}

function measure() {
  if (Object.keys(job.cover).length) bridge.flush = require("./v8_coverage.cjs").start();
}

function canary(checks) {
  for (const check of checks) {
    try {
      check();
    } catch {
      continue;
    }
    log("canary", { passed: true });
  }
}

function tryAssert() {
  const assert = require("assert");
  const comparisons = ["equal", "strictEqual", "deepEqual", "deepStrictEqual"];
  for (const each of [assert, assert.strict]) {
    canary(comparisons.map((comparison) => () => each[comparison](1, 2)));
    canary([() => each.ok(false, "canary"), () => each.throws(() => {})]);
  }
}

// A test that fails may leave a server open, which would keep the process until its time is up.
function exitOnceFailed(hasFailed) {
  let seen = false;
  setInterval(() => (seen ? process.exit(1) : (seen = hasFailed())), 500).unref();
}

// Calls `change` with the exports of a CommonJS module whenever it is required, and hands out what it returns.
function onRequire(matches, change) {
  const Module = require("module");
  const load = Module._load;
  Module._load = function (request, parent) {
    const exports = load.apply(this, arguments);
    return matches(request, parent?.filename ?? "") ? change(exports) : exports;
  };
}

// Returns the function that gives the next line of a growing file of JSON lines, if there is one yet.
function lineReader(file) {
  const [descriptor, buffer] = [openSync(file, "r"), Buffer.alloc(1 << 16)];
  let text = "";
  return () => {
    for (let size; (size = readSync(descriptor, buffer)); ) text += buffer.latin1Slice(0, size);
    const line = text.slice(0, text.indexOf("\n") + 1);
    text = text.slice(line.length);
    return line && JSON.parse(Buffer.from(line, "latin1"));
  };
}

// For the scripts that Jest and Vitest load in their own ways, and which cannot require this module.
const bridge = {
  inTests: Boolean(process.env.DOGGEDLY_CLAIMED),
  isWanted,
  job,
  flush() {},
  // Coverage is credited to the test file that is running. Null stands for several.
  testFile: undefined,
  enterFile(file) {
    bridge.testFile = bridge.testFile === undefined && file ? path.relative(root, file) : null;
  },
  leaveFile() {
    if (bridge.testFile !== undefined && !bridge.isFlushed) bridge.flush();
    Object.assign(bridge, { testFile: undefined, isFlushed: false });
  },
  // Their reports are written only at the end, and do not say which tests were expected to fail.
  beforeTest(file, titles, failing) {
    const id = [file, ...titles.filter(Boolean)].join(" > ");
    log("start", { id, failing });
    return () => log("stop", { id });
  },
  // In a mutant server, a failed assertion ends the trial. Only the plainest are known here.
  endsTrial(error) {
    const ends = job.mutable && error && new RegExp(`^${job.assertion}`).test(explain(error).replace(/\x1b\[\d+m/g, ""));
    if (ends) writeFileSync(path.join(here, "events", "caught"), "");
    return ends;
  },
  afterFile(expect, isLastHook) {
    canary(["toBe", "toEqual", "toStrictEqual"].map((matcher) => () => expect(1)[matcher](2)));
    bridge.flush();
    bridge.isFlushed = isLastHook;
  },
};

module.exports = {
  FAILED, append, bridge, claim, exitOnceFailed, explain, here, isWanted, job, lineReader, log, measure, onRequire, place,
  root, tryAssert,
};
