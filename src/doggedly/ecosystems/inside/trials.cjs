// The runner's side of mutant_server.cjs: it runs the tests of one order after another.
"use strict";
const { existsSync, readFileSync, realpathSync, renameSync, writeFileSync } = require("fs");
const path = require("path");
const { FAILED, here, job, lineReader, place, root } = require("./job.cjs");

const MAX_HEAP = 1 << 30;
const caught = path.join(here, "events", "caught");
const mutable = Object.keys(job.mutable).map((file) => path.join(root, file));

function finish(outcome) {
  writeFileSync(path.join(here, "finishing"), JSON.stringify(outcome));
  renameSync(path.join(here, "finishing"), path.join(here, "done"));
}

// `run` gets the order: its `tests` are the pattern of the wanted names by file, and `changed` lists the files
// that differ from the last one. It may return another `ending`, `isSpent` to be started anew, or UNFIT.
async function serve(run) {
  const next = lineReader(path.join(here, "orders"));
  const idle = new Int32Array(new SharedArrayBuffer(4));
  for (let order, before = []; ; before = order.edited) {
    while (!(order = next())) Atomics.wait(idle, 0, 0, 3);
    const tests = new Map(order.tests.map(([file, names]) => [path.join(root, file), names]));
    const outcome = await run({ ...order, tests, changed: [...before, ...order.edited] }).catch(() => UNFIT);
    finish({ ending: "ran", ...outcome, isSpent: outcome?.isSpent || process.memoryUsage().heapUsed > MAX_HEAP });
  }
}

// Runs one file after another until a test has caught the mutant, and keeps the JSON report of each.
async function eachFile({ tests, isProbe }, run) {
  for (const [index, [file, names]] of [...tests].entries()) {
    await run(file, names);
    const report = `${place("reports")}-${index}`;
    if (!existsSync(place("reports"))) continue;
    renameSync(place("reports"), report);
    if (existsSync(caught) || (isProbe && readFileSync(report, "utf8").includes(FAILED))) break;
  }
}

const UNFIT = { ending: "declined", isSpent: true, isUnfit: true };
// The runner's own process keeps what its configuration has imported, so a mutant would not reach that.
const holdsMutable = (files) => files.some((file) => existsSync(file) && mutable.includes(realpathSync(file)));

module.exports = { UNFIT, eachFile, holdsMutable, serve };
