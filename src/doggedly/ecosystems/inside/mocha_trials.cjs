// Mocha as a mutant server. Each trial loads the test files, and all that they import, into an emptied root suite.
"use strict";
const { checkpoint, watchTimers } = require("./isolation.cjs");
const { serve } = require("./trials.cjs");

const STATELESS = /^(@babel\/register|should|chai\/register-\w+|source-map-support\/register)$|\/_doggedly\//;

// What was loaded before the tests cannot be loaded again, so then each trial needs a new process.
function hasNoSetup({ options }) {
  const isNamed = (word, index) =>
    /^(-r|--require|--compilers)$/.test(process.argv[index - 1]) || word.startsWith("--require=");
  const required = [options.require ?? process.argv.filter(isNamed)].flat();
  const preloaded = [...process.execArgv, ...process.env.NODE_OPTIONS.split(" ")].filter((word) =>
    /^-(r$|-require|-import|-.*loader)/.test(word),
  );
  return required.every((name) => STATELESS.test(name)) && preloaded.length === 1;
}

// `runOnce` loads and runs the tests that `isKept` accepts, and tells whether every file loaded.
exports.serve = (mocha, runOnce) => {
  const { files, suite } = mocha;
  const lists = Object.entries(suite)
    .filter(([, value]) => Array.isArray(value))
    .map(([key, value]) => [key, [...value]]);
  const isReusable = hasNoSetup(mocha);
  mocha.cleanReferencesAfterRun?.(false);
  watchTimers();
  serve(async ({ tests }) => {
    const patterns = new Map([...tests].map(([file, names]) => [file, new RegExp(names)]));
    for (const [key, value] of lists) suite[key] = [...value];
    mocha.files = files;
    const restore = checkpoint();
    const hasLoaded = await runOnce(
      (test) => !test.file || patterns.get(test.file)?.test(test.titlePath().join(" > ")),
    );
    return { isSpent: !(await restore()) || !hasLoaded || !isReusable };
  });
};
