// Runs in Vitest before each test file. A hook and not a test, so that counts, filters and snapshots stay the same.
import { afterAll, afterEach, beforeEach, expect } from "vitest";

const bridge = globalThis.process?.[Symbol.for("doggedly")];
// Vitest 5 gives V8 a module's source map only if it expects a debugger.
const inspector = globalThis.__vitest_worker__?.config.inspector;
if (inspector && Object.keys(bridge?.job.cover ?? {}).length) inspector.openInMainProcess = true;

const titles = (task) => (task && !task.filepath ? [...titles(task.suite), task.name] : []);
const stops = new Map();

beforeEach(({ task }) => void stops.set(task.id, bridge?.beforeTest(task.file.filepath, titles(task), task.fails)));
afterEach(({ task }) => void stops.get(task.id)?.());
afterAll(() => bridge?.afterFile(expect));
