"""Ruby, the JVM, PHP, CMake and Perl, whose tests doggedly can run, and whose source it cannot read."""

import re

from doggedly.ecosystems.common import programs, shell, tap
from doggedly.ecosystems.common.ecosystem import Cache, Ecosystem, Evidence, matching_lines
from doggedly.ecosystems.common.provision import Provision
from doggedly.ecosystems.others import ctest, jvm, phpunit, ruby

_MINITEST = ruby.Minitest()
_CMAKE_FILES = ["*CMakeLists.txt", "*.cmake"]  # CMake remembers an option's first default for ever


def _test_command(provision: Provision) -> str | None:
    return next(filter(None, (tool.default_command(provision) for tool in (jvm, phpunit, ruby, ctest))), None)


def _make_test(provision: Provision) -> str | None:
    return "make test" if re.search(r"(?m)^test *:", provision.texts.get("Makefile", "")) else None


def _provide(provision: Provision, script: str) -> None:
    if shell.names_program(script, "mvnw?|gradlew?|java"):
        jvm.provide(provision, script)
    if shell.names_program(script, "ruby|rspec|rake|bundle|rails"):
        ruby.provide(provision)
    if shell.names_program(script, "php|phpunit|composer|pest"):
        programs.provide(provision, "php", needed=True)
        phpunit.provide_vendor(provision)
    if shell.names_program(script, "cmake|make|meson"):
        ctest.provide_compilers(provision)


ECOSYSTEM = Ecosystem(
    name="others",
    runners=[
        tap.Prove(),
        ctest.CTest(),
        jvm.Maven(),
        jvm.Gradle(),
        ruby.RSpec(),
        _MINITEST,
        phpunit.PhpUnit(),
    ],
    guessed_runners=[_MINITEST],
    project_files=["pom.xml", "Gemfile", "composer.json", *jvm.GRADLE_FILES],
    files_to_read=["Makefile", "*CMakeLists.txt"],
    default_commands={Evidence.BUILD_TOOL: _test_command, Evidence.PROJECT_FILES: _make_test},
    adapt_command=jvm.bypass_wrapper,
    offline_errors="in offline mode|No cached version",
    provide=_provide,
    provide_for_image=phpunit.provide_vendor,
    installed=["vendor/autoload.php"],
    lock_files=["Gemfile.lock", "composer.lock"],
    caches=[
        Cache("gradle", r"(?<![\w.-])gradlew? ", "{tmp}/gradle-cache", "GRADLE_USER_HOME"),
        Cache("cmake", re.escape(ctest.BUILD_FOLDER), "{tmp}/build", dated=True, settings=_CMAKE_FILES),
    ],
    online_variables={"GRADLE_USER_HOME": "{}/gradle"},
    installer_variables=r"(?:bundle|composer)_\w+",
    test_files=r"test_.*\.(?:c|cc|cpp|sh|rb|lua)|.*_tests?\.(?:c|cc|cpp|sh|rb|exs|dart)|.*_spec\.(?:rb|lua)"
    r"|.*Tests?\.(?:java|kt|cs|php|swift|scala)|.*\.bats",
    settings_files=[".rspec", "phpunit.xml*"],
    settings_readers={
        "pom.xml": matching_lines(r"<(?:skipTests|maven\.test\.\w+|testFailureIgnore|excludes?|groups)>[^<]*")
    },
)
