// Jest as a mutant server. It runs in one process, and gives each test file its own globals and modules as ever.
"use strict";
const { readFileSync } = require("fs");
const path = require("path");
const { bridge, job, onRequire, root } = require("./job.cjs");
const { watchTimers } = require("./isolation.cjs");
const { UNFIT, eachFile, holdsMutable, serve } = require("./trials.cjs");

const originals = new Map(Object.entries(job.mutable).map(([file, text]) => [path.join(root, file), text]));
// A declaration lists the names into which a parameter is unpacked, though they are no part of its type.
const UNPACKED = /(?<=\(|, )\{[\w$\s,:.]*\}(?=\??:)/g;
const signatures = [];
let read, wanted;

// ts-jest does not check again a file that is in Jest's cache, nor before version 27 one that it has seen. That is
// right only for a mutant that has the same exported types as the original, and the same errors.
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
    const declared = (file) => {
      if (!service.getProgram().getSourceFile(file)) return undefined;
      const errors = service.getSemanticDiagnostics(file).map(({ code }) => code);
      const [types] = service.getEmitOutput(file, true, true).outputFiles;
      return types ? `${errors} ${types.text.replace(UNPACKED, "_")}` : NaN;
    };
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
  const refused = [];
  await eachFile(order, async (file, names) => {
    wanted = { nonFlagArgs: [file], testNamePattern: names };
    const { results } = await runFile();
    refused.push(/TS\d{4}/.test(results.testResults[0]?.testExecError && results.testResults[0].failureMessage));
    isClean = (await bridge.restore?.()) !== false && isClean;
    bridge.restore = undefined;
  });
  const { configs, globalConfig } = await read;
  if ([globalConfig, ...configs].some((each) => each.globalSetup) || holdsMutable(Object.keys(require.cache)))
    return UNFIT;
  const mutants = order.isProbe || refused.every(Boolean)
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
