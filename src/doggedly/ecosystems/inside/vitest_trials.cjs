// Vitest as a mutant server. It isolates test files as ever, but is lent a used worker in place of a new one.
"use strict";
const childProcess = require("child_process");
const { EventEmitter } = require("events");
const { existsSync, rmSync, writeFileSync } = require("fs");
const path = require("path");
const { bridge, here } = require("./job.cjs");

const MAX_HEAP = 1 << 29;
const cleanMark = (pid) => path.join(here, `clean-${pid}`);

// A worker that Vitest kills is kept, if it has left word that it is as good as new.
function lendWorkers(mayKeep) {
  const { fork } = childProcess;
  const idle = [];
  childProcess.fork = (script, words, options) => {
    if (!/\/(tinypool|vitest)\/dist\//.test(script)) return fork(script, words, options);
    const env = { ...options.env, TMPDIR: process.env.DOGGEDLY_SCRATCH, DOGGEDLY_LENT: mayKeep ? "1" : "" };
    const worker = idle.pop() ?? fork(script, words, { ...options, env, stdio: "ignore" });
    const loan = Object.assign(new EventEmitter(), { pid: worker.pid, exitCode: null, ref() {}, unref() {} });
    for (const name of ["message", "error", "exit"]) {
      worker.removeAllListeners(name).on(name, (...values) => loan.emit(name, ...values));
    }
    loan.send = (...message) => worker.send(...message);
    loan.kill = () => {
      if (!existsSync(cleanMark(worker.pid)) || !worker.connected) return worker.kill("SIGKILL");
      rmSync(cleanMark(worker.pid));
      idle.push(worker.removeAllListeners("message"));
      queueMicrotask(() => loan.emit("exit", 0));
    };
    return loan;
  };
  require("module").syncBuiltinESMExports();
}

function isFit({ config, vite, server }) {
  const isolates = [config, config.poolOptions?.forks, config.poolOptions?.threads].every(
    (each) => each?.isolate !== false,
  );
  const imported = (vite ?? server).config.configFileDependencies;
  const isPlain = /^(forks|threads)$/.test(config.pool) && !config.browser?.enabled && !config.poolMatchGlobs?.length;
  const usesVite = config.experimental?.viteModuleRunner !== false;
  return (
    isPlain && isolates && usesVite && !config.globalSetup?.length && !require("./trials.cjs").holdsMutable(imported)
  );
}

function invalidate(vitest, file) {
  for (const { environments = {}, moduleGraph } of vitest.projects.map((each) => each.vite ?? each.server)) {
    for (const graph of [moduleGraph, ...Object.values(environments).map((each) => each.moduleGraph)]) {
      // A worker of Vitest 5 goes on reading the copy that it was first told of.
      for (const { transformResult } of graph.getModulesByFile(file) ?? []) {
        if (transformResult?.__vitestTmp) rmSync(transformResult.__vitestTmp, { force: true });
      }
      graph.onFileChange(file);
    }
  }
  vitest.invalidateFile?.(file);
}

exports.serve = (vitest) => {
  const { UNFIT, eachFile, serve } = require("./trials.cjs");
  const { projects, runFiles } = vitest;
  const fits = projects.every(isFit) && !vitest.config.globalSetup?.length;
  // A worker sets some things up only once, from the settings of its first project.
  lendWorkers(projects.length === 1);
  for (const { config } of [vitest, ...projects]) Object.assign(config, { pool: "forks", fileParallelism: false });
  vitest.runFiles = (specs) =>
    serve(async (order) => {
      if (!fits) return UNFIT;
      order.changed.forEach((file) => invalidate(vitest, file));
      await eachFile(order, async (file, names) => {
        const own = specs.filter((spec) => (spec.moduleId ?? spec[1]) === file);
        for (const { config } of [vitest, ...projects]) config.testNamePattern = new RegExp(names);
        if (own.length) await runFiles.call(vitest, own, false);
      });
    });
};

// In a worker that is lent: vitest_setup.mjs calls `beforeFile`, and at the end what that returns.
exports.prepareWorker = () => {
  const { checkpoint, watchTimers } = require("./isolation.cjs");
  const { removeAllListeners } = process;
  process.removeAllListeners = (...names) =>
    names[0] === "message" ? process : removeAllListeners.apply(process, names);
  watchTimers();
  bridge.beforeFile = (vi, expect, state) => {
    // Before version 3, each file leaves a listener behind.
    for (const listener of process.listeners("message").slice(1, -1)) process.off("message", listener);
    const { name, transformMode, viteEnvironment = name } = state.environment;
    process.env.SSR = transformMode === "web" || viteEnvironment === "client" ? "" : "1";
    let isClean = true;
    // Vitest has no way to take back what these add.
    const { addEqualityTesters, addSnapshotSerializer } = expect;
    const lasting = { addEqualityTesters, addSnapshotSerializer };
    for (const key in lasting) expect[key] = (...values) => ((isClean = false), lasting[key](...values));
    const restore = checkpoint({ inVitest: true });
    return () => {
      vi.useRealTimers().restoreAllMocks().unstubAllGlobals().unstubAllEnvs();
      Object.assign(expect, lasting);
      // It would ask the server whether the text that it holds is the newest, and be told of another's.
      for (const each of state.evaluatedModules?.idToModuleMap.values() ?? []) {
        if (!/\/node_modules\/@?vitest\//.test(each.id)) state.evaluatedModules.invalidateModule(each);
      }
      restore().then((isRestored) => {
        if (isRestored && isClean && process.memoryUsage().heapUsed < MAX_HEAP)
          writeFileSync(cleanMark(process.pid), "");
      });
    };
  };
};
