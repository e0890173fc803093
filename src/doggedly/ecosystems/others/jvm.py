"""Maven and Gradle, through the JUnit XML that they leave in the tree. Both narrow to classes."""

import os
import posixpath
import re
from pathlib import Path

from doggedly.ecosystems.common import programs, runner
from doggedly.ecosystems.common.junit import JUnit
from doggedly.ecosystems.common.provision import Provision, peek, user_folder
from doggedly.ecosystems.common.runner import Job, Parsed
from doggedly.ecosystems.others import compile_errors
from doggedly.sandbox.environment import Completed

GRADLE_FILES = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")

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
    def read(self, job: Job, completed: Completed) -> Parsed | None:
        parsed = super().read(job, completed) or Parsed()
        sources = {posixpath.splitext(file)[0]: file for file in filter(_SOURCE.search, job.files)}
        files: dict[str, str] = {}
        for test, result in parsed.results.items():
            path = re.split(r"::|\$", test)[0].replace(".", "/")
            if path not in files:
                stem = runner.only_file(sources, path) or runner.only_file(sources, path.split("/")[-1])
                files[path] = sources.get(stem, "")
            result["file"] = files[path]
        # One module of several may have failed to compile.
        if completed.exit_code and (errors := compile_errors.read(job)):
            parsed.results |= errors.results
        return parsed if parsed.results or not completed.exit_code else None


def _classes(job: Job) -> list[str]:
    """List the simple names of the classes to run, or none if one of them is not clear."""
    selected = [re.split(r"::|\$", test)[0] for test in job.select]
    files = [Path(file).stem for file in filter(_SOURCE.search, selected or job.only)]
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

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        parsed = super().read(job, completed)
        if parsed and any(result["status"] == "failed" for result in parsed.results.values()):
            parsed.exit_code = 1
        return parsed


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


def default_command(provision: Provision) -> str | None:
    if "pom.xml" in provision.files:
        return "mvn -B -o test"
    return "gradle --offline --no-daemon test" if provision.files.intersection(GRADLE_FILES) else None


def bypass_wrapper(provision: Provision) -> None:
    """./mvnw and ./gradlew give way to what they have downloaded, which `provide` puts on PATH."""
    for tool in ("mvn", "gradle"):
        if provision.on_host and _downloaded(provision, tool):
            provision.command = re.sub(rf"(?<![\w./])\./{tool}w(?= |$)", tool, provision.command)


def provide(provision: Provision, script: str) -> None:
    programs.provide(provision, "java", needed=True)
    if (java := Path(os.environ.get("JAVA_HOME", ""), "bin/java")).is_absolute() and java.exists():
        programs.share(provision, java)
        provision.variables["JAVA_HOME"] = str(java.parent.parent)
    if "mvn" in script:
        named = re.search(r"<localRepository>\s*(/[^<]*?)\s*<", peek(Path.home() / ".m2/settings.xml"))
        repository = provision.store("maven", Path(named[1]) if named else Path.home() / ".m2/repository")
        provision.share(repository)
        provision.watch_downloads([repository])
        # Maven notes which mirror each file came from, and settings.xml, which names mirrors, is hidden.
        untracked = "-Daether.enhancedLocalRepository.trackingFilename=doggedly.repositories"
        provision.variables["MAVEN_OPTS"] = f"-Dmaven.repo.local={repository} {untracked}"
    if "gradle" in script:
        gradle = provision.store("gradle", user_folder("GRADLE_USER_HOME", ".gradle"))
        if (gradle / "caches/modules-2").is_dir():
            provision.share(gradle / "caches/modules-2")
            provision.watch_downloads(gradle.glob("caches/modules-2/files-*"))
            provision.variables["GRADLE_RO_DEP_CACHE"] = str(gradle / "caches")
    for tool in ("mvn", "gradle"):
        if tool in script and (unpacked := _downloaded(provision, tool)):
            programs.share(provision, unpacked)
            provision.path.append(str(unpacked.parent))


def _downloaded(provision: Provision, tool: str) -> Path | None:
    """Find the program that ./mvnw or ./gradlew has downloaded. The wrapper itself would want to write."""
    if tool == "mvn":
        settings, home = ".mvn/wrapper/maven-wrapper.properties", user_folder("MAVEN_USER_HOME", ".m2")
    else:
        settings = "gradle/wrapper/gradle-wrapper.properties"
        home = provision.store("gradle", user_folder("GRADLE_USER_HOME", ".gradle"))
    top = provision.nearest(settings)
    text = peek(provision.origin / top / settings) if provision.origin and top is not None else ""
    named = re.search(r"(?m)^distributionUrl *=.*/(\w[\w.-]*?)(-bin|-all)?\.zip", text)
    folders = [f"{named[1]}{end}" for end in (named[2] or "", "")] if named else []
    places = [f"wrapper/dists/{name}/{depth}/bin/{tool}" for name in folders for depth in ("*", "*/*")]
    return next((path for place in places for path in sorted(home.glob(place))), None)
