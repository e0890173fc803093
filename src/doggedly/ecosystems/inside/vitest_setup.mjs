// Runs in Vitest before each test file. A hook and not a test, so that counts, filters and snapshots stay the same.
import { afterAll, afterEach, beforeEach, expect, vi } from "vitest";

const bridge = globalThis.process?.[Symbol.for("doggedly")];
const state = globalThis.__vitest_worker__;
// Vitest 5 gives V8 a module's source map only if it expects a debugger.
const inspector = state?.config.inspector;
if (inspector && Object.keys(bridge?.job.cover ?? {}).length) inspector.openInMainProcess = true;

// Vitest's own call of `resetConfig` is all that comes between a file's last hook and the end of its window.
function atTheEnd(action) {
  const { resetConfig } = vi;
  vi.resetConfig = () => {
    resetConfig();
    if (!/\/vitest\/dist\/(chunks\/[\w-]*base|workers\/)/i.test(new Error().stack.split("\n")[2])) return;
    vi.resetConfig = resetConfig;
    action();
  };
}

bridge?.enterFile(state?.filepath);
if (bridge?.beforeFile) atTheEnd(bridge.beforeFile(vi, expect, state));
// Only in a stack is our hook the last to run.
else if (bridge && state?.config.sequence.hooks !== "stack") atTheEnd(() => bridge.flush());

const titles = (task) => (task && !task.filepath ? [...titles(task.suite), task.name] : []);
const skipRest = (task) => (task.tasks?.forEach(skipRest), task.result || (task.mode = "skip"));
const stops = new Map();

beforeEach(({ task }) => void stops.set(task.id, bridge?.beforeTest(task.file.filepath, titles(task), task.fails)));
afterEach(({ task }) => {
  stops.get(task.id)?.();
  if (!task.fails && !(task.retry?.count ?? task.retry) && bridge?.endsTrial(task.result?.errors?.[0]))
    skipRest(task.file);
});
afterAll(() => bridge?.afterFile(expect));
