// Mocha as a mutant server. Each trial loads the files of `--require`, the test files and all that they import anew.
"use strict";
const { existsSync } = require("fs");
const path = require("path");
const { checkpoint, watchTimers } = require("./isolation.cjs");
const { serve } = require("./trials.cjs");

const STATELESS = /^(@babel\/register|should|chai\/register-\w+|source-map-support\/register)$|\/_doggedly\//;
const compilers = () => Object.values(require.extensions);

// What `--require` names, apart from what keeps no state and may stay. Null if it cannot be loaded again.
function setupOf(mocha, hasCompiler) {
  const isNamed = (word, index) => /^(-r|--require)$/.test(process.argv[index - 1]) || word.startsWith("--require=");
  const named = [mocha.options.require ?? process.argv.filter(isNamed)].flat();
  const required = named.map((name) => name.replace(/^--require=/, ""));
  const preloaded = [...process.execArgv, ...process.env.NODE_OPTIONS.split(" ")].filter((word) =>
    /^-(r$|-require|-import|-.*loader)/.test(word),
  );
  if (preloaded.length > 1 || process.argv.some((word) => word.startsWith("--compilers"))) return null;
  if (required.every((name) => STATELESS.test(name))) return [];
  // A compiler may leave threads behind. Before version 8.2, Mocha gathers root hooks in another way.
  const isLasting = hasCompiler || (mocha.options.rootHooks && !mocha.globalSetup);
  return required[0].startsWith(__dirname) && !isLasting ? required.filter((name) => !name.startsWith(__dirname)) : null;
}

async function loadSetup(mocha, names) {
  const helpers = Object.keys(require.cache).find((file) => /\/mocha\/lib\/cli\/run-helpers\.c?js$/.test(file));
  const located = (name) => (existsSync(name) || existsSync(`${name}.js`) ? path.resolve(name) : name);
  if (!helpers) return names.forEach((name) => require.main.require(located(name)));
  const plugins = await require(helpers).handleRequires(names);
  if (mocha.globalSetup) mocha.rootHooks(plugins.rootHooks).globalSetup(plugins.globalSetup).globalTeardown(plugins.globalTeardown);
}

// Call this before Mocha loads the project's set-up. It returns the function that serves, whose `runOnce` calls
// `setUp`, loads and runs the tests that `isKept` accepts, and tells whether every file loaded.
exports.prepare = ({ Context, Hook, Runnable, Runner, Suite, Test }) => {
  const also = [Context, Hook, Runnable, Runner, Suite, Test].map((each) => each.prototype);
  const plain = compilers();
  watchTimers();
  let restoreSetup = checkpoint({ also });
  return (mocha, runOnce) => {
    const { files, suite } = mocha;
    const setup = setupOf(mocha, compilers().some((each) => !plain.includes(each)));
    mocha.cleanReferencesAfterRun?.(false);
    serve(async ({ tests }) => {
      const patterns = new Map([...tests].map(([file, names]) => [file, new RegExp(names)]));
      // Mocha itself has loaded the set-up for the first trial.
      const restore = (setup?.length && restoreSetup) || checkpoint({ also });
      const setUp = async () => restoreSetup || (setup.length && loadSetup(mocha, setup));
      const isKept = (test) => !test.file || patterns.get(test.file)?.test(test.titlePath().join(" > "));
      const hasLoaded = await runOnce(setUp, isKept);
      restoreSetup = undefined;
      mocha.files = files;
      for (const key of Object.keys(suite)) if (Array.isArray(suite[key])) suite[key] = [];
      for (const key of Object.keys(suite.ctx)) delete suite.ctx[key];
      return { isSpent: !(await restore()) || !hasLoaded || !setup };
    });
  };
};
