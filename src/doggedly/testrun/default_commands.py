"""Choosing the project's folder and its test command from a commit's files."""

import re
import shlex
from collections.abc import Callable, Collection, Mapping
from pathlib import PurePosixPath

from doggedly.base.encoding import encoding_of
from doggedly.ecosystems.common import programs
from doggedly.ecosystems.common.provision import Provision, peek
from doggedly.ecosystems.python import task_runners
from doggedly.git.repository import Repository
from doggedly.testrun import toolchains
from doggedly.testrun.build_cache import CMAKE_BUILD
from doggedly.testrun.scripts import package_scripts

PYTEST = "python -m pytest"
PYTHON_PROJECT = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "conftest.py")

_GRADLE = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")
_PHPUNIT = ("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")
_MANIFESTS = (
    *(name for name in PYTHON_PROJECT if name != "conftest.py"),
    *("manage.py", "package.json", "go.mod", "go.work", "Cargo.toml", "pom.xml", "Gemfile", "composer.json"),
    *_GRADLE,
)
_READ = (*PYTHON_PROJECT, *task_runners.FILES, "requirements.txt", "package.json", "Makefile", "go.work")
_PYTHON_TEST = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests)\.py$")
_NODE_TEST = re.compile(r"(?:^|/)test/.*\.[cm]?js$|[._-]test\.[cm]?js$")
_ANY_TEST = re.compile(r"(?i)test|spec|\.rs$")
_CTEST = re.compile(r"(?im)^[^#\n]*\b(?:enable_testing *\(|include *\( *CTest\b|add_test *\()")
_MAX_CMAKE_FILES = 200


def project_folder(files: Collection[str], pointed_at: str) -> str:
    """The nearest project with tests at or above the folder that the user named. "" is the top."""
    start = PurePosixPath(pointed_at)
    for folder in (str(each) for each in (start, *start.parents) if each.name not in ("", "..")):
        own = _below(files, folder)
        above = [f"{parent}/".removeprefix("./") for parent in PurePosixPath(folder).parents]
        # These two are found in every subfolder of one project.
        built = any(
            n in own and not any(top + n in files for top in above) for n in ("CMakeLists.txt", "Makefile")
        )
        modules = [file for file in own if file.endswith(".py") and not _ANY_TEST.search(file)]
        scripts = modules and "__init__.py" not in own and any(map(_PYTHON_TEST.search, own))
        is_project = own.intersection(_MANIFESTS) or built or (scripts and not _ANY_TEST.search(folder))
        if is_project and any(map(_ANY_TEST.search, own)):
            return folder
    return ""


def _below(files: Collection[str], folder: str) -> set[str]:
    prefix = f"{folder}/" if folder else ""
    return {file.removeprefix(prefix) for file in files if file.startswith(prefix)}


async def read_manifests(repository: Repository, commit: str, provision: Provision) -> dict[str, str]:
    """By their names in the project's folder."""
    own = _below(provision.tracked, provision.folder)
    cmake = sorted((file for file in own if file.endswith("CMakeLists.txt")), key=len)[:_MAX_CMAKE_FILES]
    prefix = f"{provision.folder}/" if provision.folder else ""
    found = await repository.read(commit, [prefix + name for name in {*_READ, *cmake} & own])
    return {
        path.removeprefix(prefix): data.decode(encoding_of(data) or "utf-8", "replace")
        for path, data in found.items()
    }


def default_command(provision: Provision, texts: Mapping[str, str], *, on_host: bool) -> str | None:
    """As it is run in the project's folder. Unless `on_host`, an image supplies the programs."""
    files = _below(provision.tracked, provision.folder)
    manifests = [texts[name] for name in (*PYTHON_PROJECT, "requirements.txt", "noxfile.py") if name in texts]
    script = package_scripts(texts.get("package.json", "")).get("test", "")
    python_tests = any(map(_PYTHON_TEST.search, files))
    if "manage.py" in files and not any("pytest" in text for text in manifests):
        return "python manage.py test"
    phpunit = any(name in files for name in _PHPUNIT)
    ruby = any(
        re.match(r"spec/.*_spec\.rb$|test/(?:.*_test|(?:.*/)?test_[^/]*)\.rb$", file) for file in files
    )
    cmake = "CMakeLists.txt" in files and any(_CTEST.search(t) for n, t in texts.items() if "CMake" in n)
    choices: list[tuple[object, Callable[[], str]]] = [
        (python_tests and bool(manifests), lambda: PYTEST),
        ("go.mod" in files, lambda: "go test ./..."),
        ("go.work" in files, lambda: _go_workspace(texts["go.work"])),
        ("Cargo.toml" in files, lambda: "cargo test" if _is_member(provision) else "cargo test --workspace"),
        (bool(script) and "no test specified" not in script, lambda: _package_script(provision, on_host)),
        ("pom.xml" in files, lambda: "mvn -B -o test"),
        (any(name in files for name in _GRADLE), lambda: "gradle --offline --no-daemon test"),
        (phpunit, lambda: _phpunit(provision)),
        (ruby, lambda: _ruby(provision, files)),
        (cmake, lambda: _cmake(provision)),
        (python_tests, lambda: PYTEST),
        (any(map(_NODE_TEST.search, files)), lambda: "node --test"),
        (not manifests and re.search(r"(?m)^test *:", texts.get("Makefile", "")), lambda: "make test"),
        (bool(manifests) or any(file.endswith(".py") for file in files), lambda: PYTEST),
        ("package.json" in files, lambda: "node --test"),
    ]
    return next((command() for fits, command in choices if fits), None)


def without_wrapper(command: str, provision: Provision) -> str:
    """./mvnw and ./gradlew give way to what they have downloaded, which is put on PATH."""
    for tool in ("mvn", "gradle"):
        if toolchains.wrapped(provision, tool):
            command = re.sub(rf"(?<![\w./])\./{tool}w(?= |$)", tool, command)
    return command


def _go_workspace(settings: str) -> str:
    modules = re.findall(r"(?m)^\s*(?:use\s+)?(\.[\w./-]*)\s*(?://.*)?$", settings)
    return " ".join(["go test", *(f"{module.rstrip('/')}/..." for module in modules)])


def _is_member(provision: Provision) -> bool:
    """Of a Cargo workspace higher up, whose other crates the user did not point at."""
    return any(f"{top}/Cargo.toml".lstrip("/") in provision.tracked for top in provision.folders[1:])


def _package_script(provision: Provision, on_host: bool) -> str:
    """npm can run the script of any project, and comes with node."""
    for lock, command in [
        ("pnpm-lock.yaml", "pnpm test"),
        ("yarn.lock", "yarn test"),
        ("bun.lock", "bun run test"),
        ("bun.lockb", "bun run test"),
    ]:
        installed = on_host and programs.locate(command.split()[0], provision.working_folder)
        if installed and provision.nearest(lock) is not None:
            return command
    return "npm test"


def _phpunit(provision: Provision) -> str:
    return "vendor/bin/phpunit" if (provision.working_folder / "vendor/bin/phpunit").exists() else "phpunit"


def _ruby(provision: Provision, files: Collection[str]) -> str:
    command = "rspec" if any(re.match(r"spec/.*_spec\.rb$", file) for file in files) else "rake test"
    if "bin/rails" in files and command != "rspec":
        return "bin/rails test"
    locked = "Gemfile.lock" in files or (provision.working_folder / "Gemfile.lock").exists()
    return f"bundle exec {command}" if locked else command


def _cmake(provision: Provision) -> str:
    """With the switches for tests, and the downloads, of the user's own build folder."""
    options = []
    builds = sorted(provision.working_folder.glob("*/CMakeCache.txt"))
    for build in [path for path in builds if provision.is_untracked(path.parent)][:1]:
        options += [
            f"-D{name}=ON" for name in re.findall(r"(?im)^(\w*test\w*):BOOL=(?:ON|1|TRUE)$", peek(build))
        ]
        for source in sorted(build.parent.glob("_deps/*-src")):
            if not source.is_symlink() and provision.share_untracked(source):
                inside = shlex.quote(str(source.relative_to(provision.working_folder)))
                options.append(
                    f'-DFETCHCONTENT_SOURCE_DIR_{shlex.quote(source.name[:-4].upper())}="$PWD"/{inside}'
                )
    build_folder = f'"{CMAKE_BUILD}"'
    return (
        f"{' '.join(['cmake -S . -B', build_folder, *options])} && cmake --build {build_folder} -j 4 && "
        f"ctest --test-dir {build_folder} --output-on-failure"
    )
