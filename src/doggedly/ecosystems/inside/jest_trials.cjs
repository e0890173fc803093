// Jest as a mutant server. It runs in one process, and gives each test file its own globals and modules as ever.
"use strict";
const { readFileSync } = require("fs");
const path = require("path");
const { bridge, job, onRequire, root } = require("./job.cjs");
const { watchTimers } = require("./isolation.cjs");
const { UNFIT, eachFile, holdsMutable, serve } = require("./trials.cjs");

const originals = new Map(Object.entries(job.mutable).map(([file, text]) => [path.join(root, file), text]));
const signatures = [];
let read, wanted;

// ts-jest checks a file's types only when it is not in Jest's cache. So the files that import a mutant are not
// checked again, which is right only as long as the types that it exports stay the same.
function watchTypes(typescript) {
  const createLanguageService = (host, ...rest) => {
    const shown = new Map();
    const text = (file) => shown.get(file) ?? readFileSync(file, "utf8");
    const current = {
      getProjectVersion: host.getProjectVersion && (() => host.getProjectVersion() + [...originals.keys()].map(text)),
      getScriptVersion: (file) => (originals.has(file) ? text(file) : host.getScriptVersion(file)),
      getScriptSnapshot: (file) =>
        originals.has(file) ? typescript.ScriptSnapshot.fromString(text(file)) : host.getScriptSnapshot(file),
    };
    const service = typescript.createLanguageService({ ...host, ...current }, ...rest);
    const declared = (file) =>
      service.getProgram().getSourceFile(file) && (service.getEmitOutput(file, true, true).outputFiles[0]?.text ?? NaN);
    const before = new Map();
    signatures.push((file) => {
      const now = declared(file);
      if (now && !before.has(file)) before.set(file, (shown.set(file, originals.get(file)), declared(file)));
      shown.clear();
      return now === before.get(file);
    });
    return service;
  };
  return { ...typescript, createLanguageService };
}

async function trial(runFile, order) {
  let isClean = true;
  await eachFile(order, async (file, names) => {
    wanted = { nonFlagArgs: [file], testNamePattern: names };
    await runFile();
    isClean = (await bridge.restore?.()) !== false && isClean;
    bridge.restore = undefined;
  });
  const { configs, globalConfig } = await read;
  if ([globalConfig, ...configs].some((each) => each.globalSetup) || holdsMutable(Object.keys(require.cache)))
    return UNFIT;
  const mutants = order.isProbe
    ? []
    : order.edited.filter((file) => readFileSync(file, "utf8").trim() !== originals.get(file).trim());
  return { isSpent: !isClean, ending: signatures.every((isSame) => mutants.every(isSame)) ? "ran" : "declined" };
}

// Reads the configuration once. Only its global part differs by file, since transformers are kept for the rest.
exports.readOnce = (readConfigs) => {
  const alone = { runTestsByPath: true, runInBand: true, maxWorkers: 1, workerIdleMemoryLimit: undefined };
  const forFile = (all) => {
    process.env.TMPDIR = process.env.DOGGEDLY_SCRATCH; // once the place of Jest's cache is settled
    return {
      ...all,
      globalConfig: { ...all.globalConfig, ...alone, collectCoverage: false, reporters: [], ...wanted },
    };
  };
  read ??= readConfigs();
  return read.then ? read.then(forFile) : forFile(read);
};

watchTimers();
let wrapped;
onRequire(
  (request, parent) => parent.includes("/ts-jest/") && /(^|\/)typescript(\.js)?$/.test(request),
  (typescript) => (wrapped ??= watchTypes(typescript)),
);
// No file comes or goes between trials, so the list of them is made once.
const lists = new Map();
onRequire(
  (request, parent) => request === "jest-runtime" && parent.includes("/@jest/core/"),
  (exports) => {
    const Runtime = exports.default ?? exports;
    const { createHasteMap } = Runtime;
    Runtime.createHasteMap = (config, options) =>
      lists.get(config) ?? lists.set(config, createHasteMap.call(Runtime, config, options)).get(config);
    return exports;
  },
);
onRequire(
  (request) => request === "@jest/core",
  (exports) => ({ ...exports, runCLI: (...given) => serve((order) => trial(() => exports.runCLI(...given), order)) }),
);
