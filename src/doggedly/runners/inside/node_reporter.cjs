// Reports the results of `node --test` as events.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

const here = path.dirname(__dirname);

function isFile({ name, file, nesting }) {
  return nesting === 0 && file !== undefined && (path.resolve(name) === file || name === file);
}

function explain(error) {
  const cause = error?.cause ?? error;
  return String(cause?.stack || cause?.message || cause);
}

module.exports = async function* report(source) {
  const nested = process.env.DOGGEDLY_CLAIMED;
  const name = path.join(here, "events", `${Date.now()}-${process.pid}.jsonl`);
  const log = (event, fields) => nested || fs.appendFileSync(name, JSON.stringify({ event, ...fields }) + "\n");
  const parents = [];
  const printed = new Map();
  log("begin");
  for await (const { type, data } of source) {
    const file = data?.file ?? "";
    if (type === "test:stderr") {
      const key = path.resolve(file);
      printed.set(key, ((printed.get(key) ?? "") + data.message).slice(-8000));
    } else if (type === "test:dequeue" || type === "test:complete") {
      log(type === "test:dequeue" ? "start" : "stop", { id: isFile(data) ? file : `${file} > ${data.name}` });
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
        log("result", { id, file, status, message: error && explain(error) });
      }
    }
  }
  log("end");
};
