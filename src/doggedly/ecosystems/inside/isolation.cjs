// Lets one process stand in for a new one: it undoes what a test file has left behind, or says that it cannot.
"use strict";
const Module = require("module");
const timers = require("timers");
const { pathToFileURL } = require("url");
const { isModuleNamespaceObject } = require("util").types;
const { bridge } = require("./job.cjs");

const { defineProperty, deleteProperty, getOwnPropertyDescriptor, ownKeys } = Reflect;
const { clearTimeout, setImmediate } = timers;
const BUILTINS = "assert child_process crypto dns events fs fs/promises http https module net os path timers url util";
// Tests must share these with the runner.
const RUNNERS = /\/node_modules\/(vitest|@vitest\/[^/]+|vite-node|mocha)\/(?!node_modules)|\/_doggedly\//;
const VITEST_CHAI = /\/node_modules\/chai\//;
const generation = new Int32Array(new SharedArrayBuffer(4));
let started = [];
let forgetRequires;
let hasOtherHooks = false;

// Call this before the runner takes its own references to the timers.
function watchTimers() {
  for (const name of ["setTimeout", "setInterval"]) {
    const apply = (...call) => started[started.push(Reflect.apply(...call)) - 1];
    globalThis[name] = timers[name] = new Proxy(timers[name], { apply });
  }
  Module.syncBuiltinESMExports();
}

// Node cannot forget an ES module, so each test file gets it at a new address.
function reloadImports(kept) {
  const hooks = require("./fresh_imports.cjs");
  const data = { generation, kept };
  if (!Module.registerHooks) return Module.register(pathToFileURL(require.resolve("./fresh_imports.cjs")), { data });
  hooks.initialize(data);
  Module.registerHooks({ resolve: hooks.resolve });
}

// Node has no way to take back the module hooks that a project adds.
function watchHooks() {
  const apply = (...call) => ((hasOtherHooks = true), Reflect.apply(...call));
  for (const name of ["register", "registerHooks"]) Module[name] &&= new Proxy(Module[name], { apply });
  Module.syncBuiltinESMExports();
}

// Node remembers which file each `require` led to, and would take that file, prepared anew for an `import`, for
// half of a cycle. It forgets when it is asked again while the file is not loaded.
function watchRequires() {
  const load = Module._load;
  const asked = [];
  Module._load = (...request) => (asked.push(request), load(...request));
  return () => {
    const resolve = Module._resolveFilename;
    Module._resolveFilename = () => {
      throw null;
    };
    for (const request of asked.splice(0)) {
      try {
        load(...request);
      } catch {}
    }
    Module._resolveFilename = resolve;
  };
}

// Returns the function that puts back the properties of these objects, and tells whether it could.
function remember(objects) {
  const same = (a, b) => a && Object.is(a.value, b.value) && a.get === b.get;
  const saved = [...new Set(objects)]
    .filter((object) => Object(object) === object)
    .map((object) => [object, new Map(ownKeys(object).map((key) => [key, getOwnPropertyDescriptor(object, key)]))]);
  // Node adds its own for good when `fetch` is first used.
  const isNodes = (key) => String(key).startsWith("Symbol(undici.");
  return () =>
    saved.every(
      ([object, before]) =>
        ownKeys(object).every((key) => before.has(key) || isNodes(key) || deleteProperty(object, key)) &&
        [...before].every(
          ([key, was]) => same(getOwnPropertyDescriptor(object, key), was) || defineProperty(object, key, was),
        ),
    );
}

const handles = () =>
  process.getActiveResourcesInfo().filter((kind) => /TCP|UDP|Process|FSEvent|StatWatcher|MessagePort/.test(kind));

// For a runner that gives each file its own globals and modules. Node's own are still shared.
function checkpointNode() {
  const builtins = BUILTINS.split(" ").map((name) => require(name));
  const [restore, folder, open] = [remember(builtins), process.cwd(), handles().length];
  started = [];
  return async () => {
    started.splice(0).forEach(clearTimeout);
    const isRestored = restore();
    Module.syncBuiltinESMExports();
    process.chdir(folder);
    // A handle that is being closed is listed until the loop has turned.
    for (let turn = 0; turn < 3 && handles().length > open; turn++) await new Promise(setImmediate);
    return isRestored && handles().length <= open;
  };
}

// For a runner whose tests share its globals. Every module that they load, from packages too, is loaded again.
function checkpoint({ inVitest = false, also = [] } = {}) {
  const kept = inVitest ? new RegExp(`${RUNNERS.source}|${VITEST_CHAI.source}`) : RUNNERS;
  if (!Atomics.add(generation, 0, 1)) {
    reloadImports(kept);
    watchHooks();
  }
  forgetRequires ??= watchRequires();
  // Unlike those of jsdom, the classes of happy-dom serve every window.
  const valueOf = (key) => (globalThis.happyDOM ? globalThis[key] : getOwnPropertyDescriptor(globalThis, key).value);
  const values = Object.getOwnPropertyNames(globalThis)
    .filter((key) => /^[A-Z]/.test(key))
    .map(valueOf);
  const shared = [globalThis, console, process, process.env, process.stdout, process.stderr, Module._extensions];
  const restoreNode = checkpointNode();
  const restore = remember([...shared, Module.prototype, ...also, ...values, ...values.map((value) => value?.prototype)]);
  const listeners = new Map(process.eventNames().map((name) => [name, process.rawListeners(name)]));
  const loaded = new Set(Object.keys(require.cache));
  return () => {
    let isClean = restore() && !hasOtherHooks;
    process.exitCode = undefined;
    for (const name of process.eventNames()) {
      for (const each of process.rawListeners(name)) listeners.get(name)?.includes(each) || process.off(name, each);
    }
    for (const file of Object.keys(require.cache).filter((each) => !loaded.has(each) && !kept.test(each))) {
      const { exports, parent } = require.cache[file];
      // Neither an addon nor an ES module that was required can be loaded again.
      isClean &&= !file.endsWith(".node") && !isModuleNamespaceObject(exports);
      if (parent) parent.children = [];
      delete require.cache[file];
    }
    forgetRequires();
    return restoreNode().then((isRestored) => isRestored && isClean);
  };
}

Object.assign(bridge, { checkpoint, checkpointNode });
module.exports = { checkpoint, watchTimers };
