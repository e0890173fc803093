// Adds our set-up file and the job's narrowing to the configuration that Jest has read.
// On the command line, the same options would replace the project's own.
"use strict";
const path = require("path");
const { job, onRequire, root } = require("./job.cjs");

const escaped = (text) => text.replace(/[^\w/]/g, (sign) => (sign < "\x7f" ? `\\${sign}` : sign));
const setup = path.join(__dirname, "jest_setup.cjs");
const globals = job.mutable || Object.keys(job.cover).length ? [path.join(__dirname, "jest_globals.cjs")] : [];
const trials = job.mutable && require("./jest_trials.cjs");
const ours = [setup, ...globals].map(escaped);

function steered({ configs, globalConfig, ...rest }) {
  const others = `^(?!(?:${job.only.map((file) => escaped(path.join(root, file))).join("|")})$)`;
  const project = (config) => ({
    ...config,
    setupFiles: [...globals, ...config.setupFiles],
    setupFilesAfterEnv: [setup, ...config.setupFilesAfterEnv],
    transformIgnorePatterns: [...config.transformIgnorePatterns, ...ours],
    coveragePathIgnorePatterns: [...config.coveragePathIgnorePatterns, ...ours],
    testPathIgnorePatterns: [...config.testPathIgnorePatterns, ...(job.only.length ? [others] : [])],
  });
  const narrowed = job.only.length ? { collectCoverage: false } : {};
  const named = job.names ? { testNamePattern: job.names } : {};
  return { ...rest, configs: configs.map(project), globalConfig: { ...globalConfig, ...narrowed, ...named } };
}

onRequire(
  (request) => request === "jest-config",
  (exports) => ({
    __esModule: true,
    ...exports,
    readConfigs(...parameters) {
      const readAndSteer = () => {
        const read = exports.readConfigs(...parameters);
        return read.then ? read.then(steered) : steered(read);
      };
      return trials ? trials.readOnce(readAndSteer) : readAndSteer();
    },
  }),
);
