// Loaded into every node process of a test command. It acts only in the test runner itself.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

const here = path.dirname(__dirname);
const job = JSON.parse(fs.readFileSync(path.join(here, "job.json"), "utf8"));
const root = fs.readFileSync(path.join(here, "root"), "utf8").replace(/\n$/, "");
const program = process.argv[1] || "";
const report = path.join(here, "events", `${Date.now()}-${process.pid}`);

function claim() {
  // A test that starts a runner itself must not add to the report.
  process.env.DOGGEDLY_CLAIMED = "1";
}

function steer(options) {
  claim();
  fs.writeFileSync(report, "{}"); // stays so if the runner dies
  const ours = /^(--bail|-b|--watch(All)?|--json|--outputFile(\.json)?|--passWithNoTests|--run|--(no-)?cache)(=|$)/;
  const kept = process.argv.filter((argument, index, all) => {
    const before = all[index - 1] || "";
    const value = /^--outputFile(\.json)?$/.test(before) || (/^(--bail|-b)$/.test(before) && /^\d+$/.test(argument));
    return !ours.test(argument) && !value;
  });
  process.argv = [...kept, "--bail=0", "--passWithNoTests", ...options];
}

// Vite bundles its configuration into node_modules, which is read-only. On EACCES it uses the tree instead.
function keepViteOutOfNodeModules() {
  const mkdir = fs.promises.mkdir;
  fs.promises.mkdir = (folder, ...rest) =>
    String(folder).endsWith(".vite-temp")
      ? Promise.reject(Object.assign(new Error("read-only"), { code: "EACCES" }))
      : mkdir(folder, ...rest);
}

function watchTestFile() {
  claim();
  if (job.only.length && !job.only.includes(path.relative(root, program))) process.exit(0);
  const append = fs.appendFileSync;
  const assert = require("node:assert");
  process.on("exit", () => {
    const canaries = [assert, assert.strict].flatMap((a) => [
      ...["equal", "strictEqual", "deepEqual", "deepStrictEqual"].map((name) => () => a[name](1, 2)),
      () => a.ok(false, "canary"),
      () => a.throws(() => {}),
    ]);
    for (const canary of canaries) {
      try {
        canary();
      } catch {
        continue;
      }
      append(report, '{"event": "canary", "passed": true}\n');
    }
  });
}

if (!process.env.DOGGEDLY_CLAIMED) {
  if (job.runner === "jest" && /(bin\/jest(\.js)?|react-scripts\/scripts\/test\.js)$/.test(program)) {
    steer(["--json", `--outputFile=${report}`, "--ci", "--watchAll=false"]);
  } else if (job.runner === "vitest" && /(bin\/vitest|vitest\/vitest\.mjs)$/.test(program)) {
    steer(["--run", "--no-cache", "--reporter=default", "--reporter=json", `--outputFile.json=${report}`]);
    keepViteOutOfNodeModules();
  } else if (job.runner === "node" && process.env.NODE_TEST_CONTEXT) {
    watchTestFile();
  }
}
