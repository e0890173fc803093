// Answers the requests of javascript/mutant_server.py. It takes the place of the test runner, and starts the
// real one as a child, so that it can end an endless loop and go on.
//
// Each mutant is written to its file, where a child process or a test that reads the source finds it too.
"use strict";
const { spawn } = require("child_process");
const { createHash } = require("crypto");
const fs = require("fs");
const os = require("os");
const path = require("path");
const { setTimeout: sleep } = require("timers/promises");
const { FAILED, here, lineReader, root } = require("./job.cjs");

const LOADING_SECONDS = 10;
const MAX_COMPARED = 1 << 20;
const UNWATCHED = new Set(["node_modules", ".git", ".nyc_output"]);
const at = (...names) => path.join(here, ...names);
const list = (folder) => fs.readdirSync(folder).map((name) => path.join(folder, name));
const remove = (file) => fs.rmSync(file, { recursive: true, force: true });
const read = (file) => (fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "");
const stamp = (status) => (status.isDirectory() ? 0 : status.ctimeMs);

// When each file in the tree last changed.
function survey(folder = root, found = new Map()) {
  for (const file of list(folder).filter((each) => !UNWATCHED.has(path.basename(each)))) {
    const status = fs.lstatSync(file);
    found.set(file, stamp(status));
    if (status.isDirectory()) survey(file, found);
  }
  return found;
}

// Jest writes a file of snapshots anew, with the same text, when it has not compared them all.
function content(file) {
  const status = fs.lstatSync(file, { throwIfNoEntry: false });
  if (!status?.isFile() || status.size > MAX_COMPARED) return NaN;
  return status.mode + createHash("sha1").update(fs.readFileSync(file)).digest("hex");
}

// The processor time of a process group. Without /proc, only the host's time limit ends a loop.
function secondsOf(group) {
  let ticks = 0;
  for (const folder of fs.existsSync("/proc") ? list("/proc").filter((each) => /\d$/.test(each)) : []) {
    try {
      const fields = read(`${folder}/stat`)
        .replace(/^.*\) /s, "")
        .split(" ")
        .map(Number);
      if (fields[2] === group) ticks += fields[11] + fields[12] + fields[13] + fields[14];
    } catch {} // it has just ended
  }
  return ticks / 100;
}

class Server {
  known = survey();
  contents = new Map([...this.known.keys()].map((file) => [file, content(file)]));
  scratch = fs.mkdtempSync(path.join(os.tmpdir(), "trial-"));
  runner = undefined;
  probed = new Set();
  // What an earlier step of the command has built would not hold the mutant.
  isSound = [...this.known.values()].every((changed) => changed <= fs.statSync(at("root")).ctimeMs);

  start() {
    fs.writeFileSync(at("orders"), "");
    const env = { ...process.env, DOGGEDLY_SCRATCH: this.scratch, NODE_V8_COVERAGE: "" };
    // The runner has a process group of its own, which must not outlive us however we end.
    const guard = '(read line <&3; kill -9 0) & exec "$@" 3<&-';
    const words = ["-c", guard, "sh", process.execPath, ...process.execArgv, ...process.argv.slice(1)];
    const runner = spawn("sh", words, { env, detached: true, stdio: ["ignore", "ignore", "ignore", "pipe"] });
    this.runner = runner.on("exit", () => (runner.hasEnded = true));
  }

  stop() {
    try {
      process.kill(-this.runner.pid, "SIGKILL");
    } catch {} // it has ended by itself
    this.runner = undefined;
  }

  write(file, data) {
    fs.writeFileSync(file, data);
    this.known.set(file, stamp(fs.lstatSync(file)));
  }

  // Removes what the tests have written. A file that they have changed cannot be put back.
  sweep() {
    const now = survey();
    const isSame = ([file, changed]) => now.get(file) === changed || content(file) === this.contents.get(file);
    this.isSound &&= [...this.known].every(isSame);
    [...now.keys()].filter((file) => !this.known.has(file)).forEach(remove);
    [...[this.scratch, at("events"), at("reports")].flatMap(list), process.env.DOGGEDLY_ALTERED].forEach(remove);
  }

  // The limit is for each test, so that a long suite is not taken for a loop and started all over again.
  async ending(seconds) {
    let progress, since;
    for (let round = 1; ; round++) {
      await sleep(Math.min(2 + round / 4, 50));
      if (fs.existsSync(at("done"))) return JSON.parse(read(at("done")));
      if (this.runner.hasEnded) return { ending: "declined", isSpent: true };
      if (round % 10) continue;
      const events = list(at("events")).map(read).join("");
      const used = secondsOf(this.runner.pid);
      if (events.length !== progress) [progress, since] = [events.length, used];
      const inTest = events.split('"event":"start"').length > events.split('"event":"stop"').length;
      if (used - since > seconds + (inTest ? 0 : LOADING_SECONDS)) return { ending: "timeout", isSpent: true };
    }
  }

  async trial({ edits, tests, seconds, isProbe }) {
    if (!this.isSound) return { ending: "declined" };
    const files = Object.entries(edits).map(([file, data]) => [path.join(root, file), Buffer.from(data, "base64")]);
    const originals = files.map(([file]) => [file, fs.readFileSync(file)]);
    files.forEach((each) => this.write(...each));
    if (!this.runner) this.start();
    fs.appendFileSync(at("orders"), JSON.stringify({ tests, isProbe, edited: files.map(([file]) => file) }) + "\n");
    const { ending, isSpent, isUnfit } = await this.ending(seconds);
    if (isSpent) this.stop();
    if (isUnfit) this.isSound = false;
    const [events, reports] = ["events", "reports"].map((folder) => list(at(folder)).sort().map(read));
    const answer = JSON.stringify({ root, events, reports, altered: read(process.env.DOGGEDLY_ALTERED) });
    remove(at("done"));
    this.sweep();
    originals.forEach((each) => this.write(...each));
    return { ending, answer, hasFailed: [...events, ...reports].some((text) => text.includes(FAILED)) };
  }

  // A cache or a copy may keep a mutant from the tests. So before the first one in a file is said to survive,
  // the same tests must fail on nonsense in that file.
  async answer(request) {
    const { ending, answer = "", hasFailed } = await this.trial(request);
    const { mutated } = request;
    if (mutated && ending === "ran" && !hasFailed && !this.probed.has(mutated)) {
      const probe = await this.trial({ ...request, edits: { [mutated]: btoa("<{)") }, isProbe: true });
      if (!probe.hasFailed) return "@doggedly declined\n";
      this.probed.add(mutated);
    }
    return `${answer}\n@doggedly ${ending}\n`;
  }
}

exports.run = async () => {
  // A command may start several runners at once. The tests of the others are left to separate runs.
  try {
    fs.mkdirSync(at("serving"));
  } catch {
    return;
  }
  const server = new Server();
  const next = lineReader(at("requests"));
  for (;;) {
    const request = next();
    if (request) fs.appendFileSync(at("answers"), await server.answer(request));
    else await sleep(5);
  }
};
