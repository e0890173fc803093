// Runs in Vitest before each test file. A hook and not a test, so that counts, filters and snapshots stay the same.
import { afterAll, afterEach, beforeEach, expect, vi } from "vitest";

const bridge = globalThis.process?.[Symbol.for("doggedly")];
// Vitest 5 gives V8 a module's source map only if it expects a debugger.
const inspector = globalThis.__vitest_worker__?.config.inspector;
if (inspector && Object.keys(bridge?.job.cover ?? {}).length) inspector.openInMainProcess = true;

bridge?.enterFile(globalThis.__vitest_worker__?.filepath);
bridge?.beforeFile?.(vi, expect, globalThis.__vitest_worker__);

const titles = (task) => (task && !task.filepath ? [...titles(task.suite), task.name] : []);
const skipRest = (task) => (task.tasks?.forEach(skipRest), task.result || (task.mode = "skip"));
const stops = new Map();

beforeEach(({ task }) => void stops.set(task.id, bridge?.beforeTest(task.file.filepath, titles(task), task.fails)));
afterEach(({ task }) => {
  stops.get(task.id)?.();
  if (!task.fails && !(task.retry?.count ?? task.retry) && bridge?.endsTrial(task.result?.errors?.[0])) skipRest(task.file);
});
afterAll(() => bridge?.afterFile(expect));
