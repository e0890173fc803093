// Mocha as a mutant server. Each trial loads the test files, and all that they import, into an emptied root suite.
"use strict";
const { existsSync } = require("fs");
const { root } = require("./job.cjs");
const { checkpoint, watchTimers } = require("./isolation.cjs");
const { serve } = require("./trials.cjs");

// `runOnce` loads and runs the tests that `isKept` accepts, and tells whether every file loaded.
exports.serve = (mocha, runOnce) => {
  const { files, suite } = mocha;
  const lists = Object.entries(suite).filter(([, value]) => Array.isArray(value)).map(([key, value]) => [key, [...value]]);
  // What was loaded before the tests cannot be loaded again, so a project's own set-up needs a new process.
  const isOwn = (file) => file.startsWith(root) && !/\/node_modules\/|\/\.mocharc\./.test(file);
  const hasSetup = Object.keys(require.cache).some(isOwn) || [mocha.options.require ?? []].flat().some((name) => existsSync(name) || /^[./]/.test(name));
  const isPreloaded = process.execArgv.length > 0 || /--(import|loader|experimental-loader)/.test(process.env.NODE_OPTIONS);
  mocha.cleanReferencesAfterRun?.(false);
  watchTimers();
  serve(async (tests) => {
    const patterns = new Map([...tests].map(([file, names]) => [file, new RegExp(names)]));
    for (const [key, value] of lists) suite[key] = [...value];
    mocha.files = files;
    const restore = checkpoint();
    const hasLoaded = await runOnce((test) => !test.file || patterns.get(test.file)?.test(test.titlePath().join(" > ")));
    return { isSpent: !(await restore()) || !hasLoaded || hasSetup || isPreloaded };
  });
};
