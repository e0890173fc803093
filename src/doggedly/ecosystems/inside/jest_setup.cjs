// Runs in Jest before each test file. A hook and not a test, so that counts, filters and snapshots stay the same.
"use strict";
const bridge = process[Symbol.for("doggedly")];
const api = typeof afterAll === "function" ? { afterAll, afterEach, beforeEach, expect } : require("@jest/globals");

const circus = Object.getOwnPropertySymbols(globalThis).find((key) => key.description === "JEST_STATE_SYMBOL");
const titles = (block) => (block.parent ? [...titles(block.parent), block.name] : []);
let stop;

api.beforeEach(() => {
  const test = globalThis[circus]?.currentlyRunningTest;
  stop = test && bridge?.beforeTest(api.expect.getState().testPath, titles(test), test.failing);
});
api.afterEach(() => void stop?.());
api.afterAll(() => bridge?.afterFile(api.expect));
