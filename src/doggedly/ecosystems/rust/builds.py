"""Choosing how little Cargo has to build for a job."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from doggedly.ecosystems.common.runner import BadReport, Job, read_text
from doggedly.ecosystems.rust.report import exact_names, integration_test, target_option

DEBUG_INFO, OFF = "CARGO_PROFILE_DEV_DEBUG", "false"

# Debug information shows in backtraces, to debuggers and build scripts, and in the size of stack frames.
_SEES_DEBUG_INFO = re.compile(
    r"backtrace|stack[ _]?(?:trace|size)|stack[ _]overflow|debug.?info|dwarf|addr2line|gdb|lldb|valgrind"
    r'|\("debug"\)'
)
# Such a command runs every kind of target, and has no filter that ours would widen.
_PLAIN_COMMAND = re.compile(
    r"(?:cd [\w./-]+ && )?cargo t(?:est)?(?: --(?:workspace|all|all-features|no-default-features|locked"
    r"|offline|release|quiet|verbose|no-fail-fast)| -[qv]| (?:--features|--package|--exclude|-[Fp])[ =]\S+)*"
)
# Cargo tests a target that an option names, even if the manifest turns its tests off.
_UNUSUAL_TARGETS = re.compile(
    r"(?<![\w-])(?:(?:doc)?test|crate[-_]type|autolib)\s*="
    r"""|(?m:^)\s*path\s*=\s*["'](?!(?:tests|examples|benches|src/bin)/|src/(?:lib|main)\.rs).*\.rs"""
)
_DOCUMENTATION_TEST = re.compile(r"(\S+) -(?: (\w[\w:]*)| |$)")


class Targets(NamedTuple):
    options: str = ""
    """Cargo's options for the targets. Without any, it takes them all."""
    names: str = ""
    """The exact names of the tests to run, or "" for all."""
    documentation: str = ""
    """Filters for documentation tests. They get a call of their own, as `--doc` goes with no other target."""


ALL_TESTS = Targets("--tests", documentation="line")
"""This leaves out only the examples. The name of every documentation test ends with its line."""


def is_one_call(command: str) -> bool:
    """Tell whether the command does nothing but have Cargo run tests."""
    return bool(
        re.fullmatch(r"(?:cd [\w./-]+ && )?cargo (?:t|test|nextest r|nextest run)\b[^;&|\n]*", command)
    )


def may_see_debug_info(text: str, tree: Path, files: Iterable[str]) -> bool:
    """Tell whether this text of a command, or the code, gives a reason to build with debug information."""
    with suppress(BadReport):
        code = (read_text(tree, file) or "" for file in files if file.endswith(".rs"))
        return any(_SEES_DEBUG_INFO.search(each.lower()) for part in ([text], code) for each in part)
    return True


def targets(job: Job) -> Targets:
    """Choose the targets that hold the job's tests, or all of them where that is not sure."""
    plain, tests = is_plain(job), list(job.select)
    options, filters = set[str](), set[str]()
    for test in job.select:
        if plain and (found := _DOCUMENTATION_TEST.match(test)):
            filters.add(found[2] or found[1])
            tests.remove(test)
        else:
            options.add(target_option(test))
    for file in () if job.select else job.only:
        package, in_source, _ = f"/{file}".rpartition("/src/")
        has_manifest = f"{package}/Cargo.toml"[1:] in job.files
        if (option := integration_test(file)) or not (plain and in_source and has_manifest):
            options.add(option)
        elif f"{package}/src/lib.rs"[1:] in job.files:
            options |= {"--lib", "--bins"}
            filters.add(posixpath.basename(file))
        else:
            options.add("--bins")
    if "" in options or ("--doc" in options and len(options) + len(filters) > 1):
        return Targets(names=exact_names(job.select))
    if not all(re.fullmatch(r"\w[\w:./-]*", each) for each in filters):  # rustdoc splits them at spaces
        return Targets()
    return Targets(" ".join(sorted(options)), exact_names(tests), " ".join(sorted(filters)))


def is_plain(job: Job) -> bool:
    """Tell whether the command tests every target, and each is where Cargo looks by default."""
    for file in job.files:
        if posixpath.basename(file) == "Cargo.toml":
            try:
                manifest = read_text(job.tree, file) or ""
            except BadReport:
                return False
            is_above = f"{job.folder}/".startswith(file.removesuffix("Cargo.toml"))
            # A workspace of its own, as for fuzzing, is no part of this build.
            if _UNUSUAL_TARGETS.search(manifest) and (is_above or "\n[workspace]" not in f"\n{manifest}"):
                return False
    return bool(_PLAIN_COMMAND.fullmatch(job.command))
