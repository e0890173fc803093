// Reports AVA's results as events. It takes no reporters, and its TAP output does not name files.
"use strict";
const fs = require("fs");
const path = require("path");
const { pathToFileURL } = require("url");
const { job, log, root } = require("./job.cjs");

function explain(error = {}) {
  const details = (error.formattedDetails ?? error.values ?? []).map(({ label, formatted }) => `${label} ${formatted}`);
  const stack = String(error.stack ?? error.formattedError ?? "");
  // AVA wraps what a test throws in an assertion error that names no assertion.
  if (!error.assertion) return stack.includes("Error") ? stack : [error.message, ...details, stack].join("\n");
  const frames = stack.split("\n").filter((line) => /^\s*at /.test(line));
  return [`AssertionError: ${error.message || error.assertion}`, ...details, ...frames].join("\n");
}

const started = new Set();
const ended = new Set();
let finished = false;

function listen({ type, testFile: file, title, err, ...event }) {
  const id = title === undefined ? file : `${file} > ${title}`;
  const result = (status, fields) => log("result", { id, file, status, ...fields });
  if (type === "selected-test") {
    started.add(file);
    if (event.skip || event.todo) result("skipped");
  } else if (type === "test-passed") {
    result(event.knownFailing ? "skipped" : "passed", { expected_failure: event.knownFailing });
  } else if (type === "test-failed" || type === "hook-failed") {
    result("failed", { message: explain(err) });
  } else if (/^(uncaught-exception|unhandled-rejection|worker-failed|process-exit)$/.test(type) && !ended.has(file)) {
    ended.add(file);
    result("failed", { message: err ? explain(err) : "The file exited early", unloaded: !started.has(file) });
  } else if (type === "timeout") {
    for (const [late, titles] of event.pendingTests ?? []) {
      for (const each of titles) log("result", { id: `${late} > ${each}`, file: late, status: "failed", message: "Timed out" });
    }
  } else if (type === "end") {
    finished = true;
    log("end");
  }
}

function onEmit(listener) {
  import(pathToFileURL(process.env.DOGGEDLY_AVA_EMITTER)).then(({ default: Emittery }) => {
    const emit = Emittery.prototype.emit;
    Emittery.prototype.emit = function (name, event) {
      listener(name === "stateChange" ? this.constructor.name : name, event);
      return emit.apply(this, arguments);
    };
  });
}

// In a test file's own thread, because a test that spins keeps its start from being passed on.
exports.watchStarts = (file) =>
  onEmit((source, event) => {
    const kind = { "test-register-log-reference": "start", "test-passed": "stop", "test-failed": "stop" }[event?.type];
    if (source === "Runner" && kind) log(kind, { id: `${file} > ${event.title}` });
  });

exports.steer = () => {
  const paths = [path.dirname(fs.realpathSync(process.argv[1]))];
  process.env.DOGGEDLY_AVA_EMITTER = require.resolve("emittery", { paths });
  onEmit((source, event) => {
    if (source === "RunStatus") listen(event);
    if (source !== "run") return;
    log("begin");
    process.once("beforeExit", () => finished || log("end")); // AVA 4 has no event for the end
  });

  // node_modules is read-only, and AVA does without its cache once the folder seems to be there.
  const mkdirSync = fs.mkdirSync;
  fs.mkdirSync = (folder, ...rest) => (String(folder).endsWith("/.cache/ava") ? undefined : mkdirSync(folder, ...rest));

  const files = job.only.map((file) => path.relative(".", path.join(root, file))).filter((file) => fs.existsSync(file));
  const titles = job.names ? job.select.map((test) => test.split(" > ").slice(1).join(" > ")) : [];
  process.argv.push(...files, ...(titles.some((title) => /^!|\\/.test(title)) ? [] : titles.map((title) => `--match=${title}`)));
};
