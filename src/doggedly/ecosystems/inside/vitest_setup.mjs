// Runs in Vitest before each test file. A hook and not a test, so that counts, filters and snapshots stay the same.
import { afterAll, expect } from "vitest";

const bridge = globalThis.process?.[Symbol.for("doggedly")];

afterAll(() => bridge?.afterFile(expect));
