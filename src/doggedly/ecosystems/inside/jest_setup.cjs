// Runs in Jest before each test file. A hook and not a test, so that counts, filters and snapshots stay the same.
"use strict";
const bridge = process[Symbol.for("doggedly")];
const api = typeof afterAll === "function" ? { afterAll, expect } : require("@jest/globals");

api.afterAll(() => bridge?.afterFile(api.expect));
