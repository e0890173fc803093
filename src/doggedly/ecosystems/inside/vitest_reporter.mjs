// Adds our set-up file and the job's narrowing to the configuration that Vitest has read.
// It is a reporter because that is the one extension which the command line can add.
import { fileURLToPath } from "node:url";

const { isWanted, job, serve } = process[Symbol.for("doggedly")];
const setup = fileURLToPath(new URL("vitest_setup.mjs", import.meta.url));

function narrow(project) {
  const glob = project.globTestFiles.bind(project);
  project.globTestFiles = async (...filters) => {
    const found = await glob(...filters);
    if (Array.isArray(found)) return found.filter(isWanted);
    return Object.fromEntries(Object.entries(found).map(([kind, files]) => [kind, files.filter(isWanted)]));
  };
}

export default class {
  onInit(vitest) {
    for (const project of vitest.projects) {
      const { config } = project;
      // A browser or another runtime cannot reach our files.
      const inNode = !config.browser?.enabled && /^((vm)?(forks|threads))?$/i.test(config.pool ?? "");
      if (inNode) config.setupFiles = [setup, ...config.setupFiles];
      // For an environment such as jsdom, Vite serves only the files that it would give a browser.
      (project.vite ?? project.server).config.server.fs.allow.push(setup);
      if (job.names) vitest.config.testNamePattern = config.testNamePattern = new RegExp(job.names);
      if (job.only.length) narrow(project);
    }
    serve?.(vitest);
  }
}
