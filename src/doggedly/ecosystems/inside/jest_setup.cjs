// Runs in Jest before each test file. A hook and not a test, so that counts, filters and snapshots stay the same.
"use strict";
const bridge = process[Symbol.for("doggedly")];
const api = typeof afterAll === "function" ? { afterAll, afterEach, beforeEach, expect } : require("@jest/globals");

const circus = Object.getOwnPropertySymbols(globalThis).find((key) => key.description === "JEST_STATE_SYMBOL");
const titles = (block) => (block.parent ? [...titles(block.parent), block.name] : []);
let stop, test;

bridge?.enterFile(api.expect.getState().testPath ?? globalThis.jasmine?.testPath);
// Before version 27, tests run in Jasmine.
if (!circus && bridge?.job.mutable) {
  jasmine.getEnv().addReporter({
    specStarted: ({ fullName }) => void (stop = bridge.beforeTest("", [fullName])),
    specDone({ failedExpectations: [failure] }) {
      stop();
      if (bridge.endsTrial(failure?.error ?? failure)) jasmine.Spec.prototype.isExecutable = () => false;
    },
  });
}

api.beforeEach(() => {
  test = globalThis[circus]?.currentlyRunningTest;
  if (test) stop = bridge?.beforeTest(api.expect.getState().testPath, titles(test), test.failing);
});
api.afterEach(() => {
  if (!test) return;
  stop?.();
  const isFinal = !test.failing && !globalThis[Symbol.for("RETRY_TIMES")];
  if (isFinal && bridge?.endsTrial([test.errors[0]].flat()[0])) globalThis[circus].testNamePattern = /(?!)/;
});
// Jasmine runs these hooks backwards, so there ours is the last.
const isLast = () =>
  !circus || globalThis[circus].rootDescribeBlock.hooks.filter(({ type }) => type === "afterAll").length === 1;
api.afterAll(() => bridge?.afterFile(api.expect, isLast()));
