// Reports the results of `node --test` as events.
"use strict";
const path = require("path");
const job = require("./job.cjs");

const log = process.env.DOGGEDLY_CLAIMED ? () => {} : job.log;

function isFile({ name, file, nesting }) {
  return nesting === 0 && file !== undefined && (path.resolve(name) === file || name === file);
}

const explain = (error) => job.explain(error?.cause ?? error);

function listener() {
  const parents = [];
  const printed = new Map();
  log("begin");
  return ({ type, data }) => {
    const file = data?.file ?? "";
    if (type === "test:stderr") {
      const key = path.resolve(file);
      printed.set(key, ((printed.get(key) ?? "") + data.message).slice(-8000));
    } else if (type === "test:start") {
      parents.splice(data.nesting, Infinity, data.name);
    } else if (type === "test:pass" || type === "test:fail") {
      const { error, type: kind } = data.details;
      const skipped = data.skip !== undefined || data.todo !== undefined;
      const status = skipped ? "skipped" : type === "test:pass" ? "passed" : "failed";
      if (isFile(data)) {
        // A file that merely exits with 0 has shown nothing.
        const message = printed.get(file) || explain(error);
        if (status === "failed") log("result", { id: file, file, status, message, unloaded: true });
      } else if (kind !== "suite" || (status === "failed" && error?.failureType !== "subtestsFailed")) {
        const id = [file, ...parents.slice(0, data.nesting), data.name].join(" > ");
        const expected_failure = type === "test:fail" && data.todo !== undefined;
        log("result", { id, file, status, message: error && explain(error), expected_failure });
      }
    }
  };
}

module.exports = async function* report(source) {
  const listen = listener();
  for await (const event of source) listen(event);
  log("end");
};

// For a program that calls the runner's `run` itself, and so takes no reporter from us.
module.exports.listenToRun = () => {
  const test = require("node:test");
  const run = test.run;
  test.run = (options) => {
    const stream = run(options);
    const listen = listener();
    for (const type of ["stderr", "start", "pass", "fail"].map((kind) => `test:${kind}`)) {
      stream.on(type, (data) => listen({ type, data }));
    }
    return stream.once("end", () => log("end"));
  };
  require("module").syncBuiltinESMExports();
};

// In a test file's own process, because a test that spins keeps its events from ever reaching the reporter.
module.exports.watchStarts = (file) => {
  const running = new Map();
  const id = (test) => (test.parent ? `${id(test.parent)} > ${test.name}` : file);
  const stop = (test) => running.has(test) && (job.log("stop", { id: running.get(test) }), running.delete(test));
  // Node does not export the class of its tests, but announces each one here.
  const hook = require("async_hooks").createHook({
    init(_id, type, _trigger, root) {
      if (type !== "Test" || !root.run || !root.postRun) return;
      hook.disable();
      const { prototype } = root.constructor;
      const { postRun, run } = prototype;
      prototype.run = function (...parameters) {
        if (!this.parent || this.constructor !== root.constructor) return run.apply(this, parameters);
        running.set(this, id(this));
        job.log("start", { id: id(this) });
        return run.apply(this, parameters);
      };
      prototype.postRun = function (...parameters) {
        stop(this);
        return postRun.apply(this, parameters);
      };
    },
  });
  hook.enable();
  process.on("exit", () => [...running.keys()].forEach(stop));
};
