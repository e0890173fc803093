// V8's own coverage, traced back to the asked statements through the text that ran and its source map.
"use strict";
const childProcess = require("child_process");
const { readFileSync, readdirSync } = require("fs");
const { Session } = require("inspector");
const path = require("path");
const vm = require("vm");
const { isMainThread, threadId } = require("worker_threads");
const { append, bridge, here, job, onRequire, root } = require("./job.cjs");
const { isOwn, locate, pathOf } = require("./source_positions.cjs");

const { post } = Session.prototype;
const session = new Session();
const irrelevant = new Set();
const compiled = new Map();
const located = new Map();
const plainName = (url) => (url.startsWith("file:") ? pathOf(url) : url);
const note = (entry) => bridge.inTests && append("coverage", JSON.stringify({ ...entry, by: bridge.testFile }) + "\n");
// Taking V8's counters resets them, so another tool that uses them does the taking, and we read along.
let shared = false;
let started = false;
let isDebugging = false;

function ask(method, parameters) {
  let answer;
  post.call(session, method, parameters, (error, result) => (answer = result));
  return answer;
}

function ran(functions, offset) {
  let innermost;
  for (const { ranges } of functions) {
    if (offset < ranges[0].startOffset || offset >= ranges[0].endOffset) continue;
    for (const range of ranges) {
      const size = range.endOffset - range.startOffset;
      const inside = range.startOffset <= offset && offset < range.endOffset;
      if (inside && (!innermost || size <= innermost.size)) innermost = { size, count: range.count };
    }
  }
  return innermost?.count > 0;
}

// The debugger knows every script's text, but starting it reads all that are loaded. Runners compile through `vm`.
function watchCompiling() {
  const keep = (given) => {
    const file = given.map((each) => each?.filename).find((each) => typeof each === "string") ?? "";
    if (isOwn(pathOf(file))) compiled.set(plainName(file), given[0]);
    return given;
  };
  const traps = {
    apply: (target, self, given) => Reflect.apply(target, self, keep(given)),
    construct: (target, given, kind) => Reflect.construct(target, keep(given), kind),
  };
  for (const name of ["Script", "runInThisContext", "compileFunction"]) vm[name] = new Proxy(vm[name], traps);
}

function textOf({ url, scriptId, functions }) {
  const text = compiled.get(plainName(url));
  // Another script may have the same name. Only the first report of each tells its length.
  if (text?.length === functions[0].ranges[0].endOffset) return text;
  isDebugging ||= Boolean(ask("Debugger.enable"));
  return ask("Debugger.getScriptSource", { scriptId })?.scriptSource ?? "";
}

function record(scripts) {
  const own = scripts.filter(({ url }) => !irrelevant.has(url) && !irrelevant.has(pathOf(url)) && isOwn(pathOf(url)));
  for (const script of own) {
    const { url, scriptId, functions } = script;
    if (!located.has(scriptId)) located.set(scriptId, locate(pathOf(url), textOf(script)));
    const { files, unmapped } = located.get(scriptId);
    if (unmapped) note({ unmapped });
    if (!files.length) irrelevant.add(url);
    for (const { file, offsets } of files) {
      const lines = [...offsets].map(([line, places]) => [line, places.some((offset) => ran(functions, offset))]);
      note({ file, lines: Object.fromEntries(lines) });
    }
  }
  if (isDebugging) ask("Debugger.disable");
  isDebugging = false;
  note({ saved: true });
}

function takeThroughNode(folder) {
  require("v8").takeCoverage();
  const ours = new RegExp(`^coverage-${process.pid}-\\d+-${threadId}\\.json$`);
  const latest = readdirSync(folder).filter((name) => ours.test(name)).sort().pop();
  return JSON.parse(readFileSync(`${folder}/${latest}`, "utf8"));
}

function guarded(action) {
  try {
    action();
    return true;
  } catch {
    note({ unseen: true });
    return false;
  }
}

function readAlong() {
  Session.prototype.post = function (method, ...rest) {
    shared ||= method === "Profiler.startPreciseCoverage";
    const callback = rest[rest.length - 1];
    if (method === "Profiler.takePreciseCoverage" && typeof callback === "function") {
      rest[rest.length - 1] = (error, taken) => {
        if (taken) guarded(() => record(taken.result));
        callback(error, taken);
      };
    }
    return post.call(this, method, ...rest);
  };
}

// A child that is given other variables runs without this script.
function watchChildren() {
  const watch = (original) =>
    new Proxy(original, {
      apply(target, self, parameters) {
        guarded(() => {
          const options = parameters.find((each) => each?.env || each?.envPairs);
          const variables = String(options?.envPairs ?? (options?.env ?? process.env).NODE_OPTIONS);
          const words = String(options?.args ?? parameters.slice(0, 2).flat().filter((each) => typeof each === "string"));
          if (!variables.includes(here) && /\b(node|tsx)\b|\.[cm]?[jt]s\b/.test(words)) note({ unseen: true });
        });
        return Reflect.apply(target, self, parameters);
      },
    });
  childProcess.ChildProcess.prototype.spawn = watch(childProcess.ChildProcess.prototype.spawn);
  for (const name of ["spawnSync", "execSync", "execFileSync"]) childProcess[name] = watch(childProcess[name]);
  require("module").syncBuiltinESMExports();
}

// Gives vue-jest each asked component with probes, which then answer for it. See javascript/probes.py.
function probeComponents() {
  const noted = new Set();
  const mark = (file, lines, value) => note({ file, lines: Object.fromEntries(lines.map((line) => [line, value])) });
  bridge.ran = (file, lines) => {
    const key = `${bridge.testFile}:${file}:${lines}`;
    if (!noted.has(key)) mark(file, lines, true);
    noted.add(key);
  };
  const withProbes = (transformer) => (source, script, ...rest) => {
    const file = path.relative(root, script);
    const asked = job.probes[file];
    const fits = asked?.source.trim() === source.trim();
    if (fits) mark(file, asked.lines, false);
    else if (asked) note({ unmapped: file });
    return transformer.process(fits ? asked.text : source, script, ...rest);
  };
  onRequire(
    (request) => /(^|\/)vue[23]?-jest(\/vue-jest\.js|\/lib\/index\.js)?$/.test(request),
    (exports) => {
      // Not only once transformed, since another worker may have put it in Jest's cache.
      for (const file of Object.keys(job.probes)) irrelevant.add(path.join(root, file));
      return { ...exports, process: withProbes(exports) };
    },
  );
}

// Returns the function that saves what has run so far, and tells whether it could.
exports.start = () => {
  const folder = process.env.NODE_V8_COVERAGE;
  const take = () => (folder ? takeThroughNode(folder) : ask("Profiler.takePreciseCoverage"));
  const flush = () => !shared && bridge.inTests && guarded(() => record(take().result));
  if (started) return flush;
  started = true;
  guarded(() => {
    // A program that is killed saves nothing. The idle workers of a runner's own pool are of no concern.
    const program = process.argv[1] ?? "";
    if (isMainThread ? !/\/node_modules\/(vitest|tinypool|jest-worker)\//.test(program) : /\/ava\//.test(program)) {
      note({ expected: true });
    }
    session.connect();
    if (!folder) ask("Profiler.enable");
    if (!folder) ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
    readAlong();
    watchCompiling();
    watchChildren();
    if (Object.keys(job.probes).length) probeComponents();
    process.prependListener("exit", flush); // tape ends the process from its own listener
  });
  return flush;
};
