"""Maven and Gradle, through the JUnit XML that they leave in the tree. Both narrow to classes."""

import posixpath
import re

from doggedly.ecosystems.common import runner
from doggedly.ecosystems.common.junit import JUnit
from doggedly.ecosystems.common.runner import Findings, Job
from doggedly.sandbox.environment import Completed

_SOURCE = re.compile(r"\.(?:java|kt|groovy|scala)$")
_GRADLE = r"(?<![\w.-])gradlew?(?![\w./=:-])"
_INIT_SCRIPT = """gradle.startParameter.continueOnFailure = true
allprojects { tasks.withType(Test) { task ->
  task.outputs.upToDateWhen { false }
  task.outputs.cacheIf { false }
  [CLASSES].each { name ->
    task.filter.failOnNoMatchingTests = false
    [name, '*.' + name, '*.' + name + '$*', name + '$*'].each { task.filter.includeTestsMatching(it) }
  }
} }
gradle.taskGraph.whenReady { graph ->
  graph.allTasks.findAll { it instanceof Test && it.hasProperty('failFast') }.each { it.failFast = false }
}
"""


class _Jvm(JUnit):
    def read(self, job: Job, completed: Completed) -> Findings | None:
        findings = super().read(job, completed) or Findings()
        sources = {posixpath.splitext(file)[0]: file for file in filter(_SOURCE.search, job.files)}
        files: dict[str, str] = {}
        for test, result in findings.results.items():
            path = re.split(r"::|\$", test)[0].replace(".", "/")
            if path not in files:
                stem = runner.only_file(sources, path) or runner.only_file(sources, path.split("/")[-1])
                files[path] = sources.get(stem, "")
            result["file"] = files[path]
        # One module of several may have failed to compile.
        if completed.exit_code and (errors := runner.read(job)):
            findings.results |= errors.results
        return findings if findings.results or not completed.exit_code else None


def _classes(job: Job) -> list[str]:
    """Simple names, or none if one of them is not clear."""
    selected = [re.split(r"::|\$", test)[0] for test in job.select]
    files = [
        posixpath.splitext(posixpath.basename(f))[0] for f in filter(_SOURCE.search, selected or job.only)
    ]
    names = [*files, *(name.rpartition(".")[2] for name in selected if not _SOURCE.search(name))]
    return sorted(set(names)) if all(re.fullmatch(r"\w+", name) for name in names) else []


class Maven(_Jvm):
    name = "maven"
    pattern = re.compile(r"(?<![\w.-])mvnw?(?![\w./=:-])[^;&|\n]{0,500} (?:test|verify|package|install)\b")
    install = "Install Maven"

    async def execute(self, job: Job) -> Completed:
        """A failure is ignored, because Maven would skip the modules that depend on the failing one."""
        options = ["maven.test.failure.ignore=true", "surefire.skipAfterFailureCount=0"]
        if classes := _classes(job):
            options += [f"test={','.join(f'{name},{name}$*' for name in classes)}", "failIfNoTests=false"]
            options.append("surefire.failIfNoSpecifiedTests=false")
        ours = " ".join(f"-D{option}" for option in options)
        return await self.run(job, job.command, prelude=f"export MAVEN_OPTS=\"$MAVEN_OPTS \"'{ours}'")

    def read(self, job: Job, completed: Completed) -> Findings | None:
        findings = super().read(job, completed)
        if findings and any(result["status"] == "failed" for result in findings.results.values()):
            findings.exit_code = 1
        return findings


class Gradle(_Jvm):
    name = "gradle"
    pattern = re.compile(_GRADLE + r"[^;&|\n]{0,500}[ :](?:\w*[tT]est\w*|check|build)\b")
    install = "Install Gradle"

    async def execute(self, job: Job) -> Completed:
        script = _INIT_SCRIPT.replace("CLASSES", ", ".join(f"'{name}'" for name in _classes(job)))
        (job.exchange / "init.gradle").write_text(script, encoding="utf-8")
        option = f"--init-script {job.quoted('init.gradle')}"
        job.shim("gradle", f'exec "$real" {option} "$@"')
        return await self.run(job, re.sub(r"\bgradlew(?= )", lambda _: f"gradlew {option}", job.command))
