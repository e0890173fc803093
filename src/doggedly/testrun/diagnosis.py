"""Telling a suite that cannot run here from one that is merely red, and naming the cure."""

import re
from collections import Counter

from doggedly.base.text import clip, one_line, plural, printable
from doggedly.ecosystems import ECOSYSTEMS, any_of
from doggedly.ecosystems.common.report import Report
from doggedly.sandbox.environment import SERVICE_FAILED
from doggedly.testrun.reports import nothing_loaded, with_status

_GENERAL_ADVICE = (
    "Mend the project's environment, or start again with --test COMMAND, --setup COMMAND or --readable PATH."
)
_IMPORT = re.compile(
    r"""(?:No module named|Cannot find (?:module|package)|cannot load such file --) ['"]?([\w@][\w@./-]*)"""
)
# The first that fits is the cause. `{}` stands for the pattern's group.
_CAUSES = {
    # A Gemfile is a program, and often chooses its gems by a variable.
    r"Bundler::GemNotFound|Could not find gem": (
        "a gem is missing, and tests have no network. Run `bundle install`, or give that command with "
        "--setup COMMAND. If the tests run in your shell and the Gemfile reads a variable, pass it on "
        "with --env NAME."
    ),
    r"/\.tools/(?:pnpm|@pnpm\+[\w-]+)/(\d[\w.-]{0,40}?)_tmp_": (
        "the project asks for pnpm {}, which is not on this machine, and tests have no network. Run "
        "`pnpm install` in the checkout, which downloads it, or name another command with --test."
    ),
    any_of(each.offline_errors for each in ECOSYSTEMS): (
        "the project's dependencies are not all on this machine, and tests have no network. Run the "
        "tests once yourself, which downloads them, or give the command that does with --setup COMMAND."
    ),
    r"Temporary failure in name resolution|Name or service not known|EAI_AGAIN|ENOTFOUND"
    r"|Network is unreachable|Could not resolve host|UnknownHostException|no such host": (
        "they need another host, and tests have no network. Download what they need with --setup "
        "COMMAND, start a local server with --service COMMAND, or choose other tests with --test."
    ),
    r"[Cc]onnection refused|ECONNREFUSED|Is the server running"
    r"|Can't connect to (?:local )?\w* ?server": (
        "they need a server, and the sandbox cannot reach those on your machine. Start one inside it "
        "with --service COMMAND."
    ),
    r"(?:KeyError: ['\"]|environment variable ['\"`]?|Set the )([A-Z][A-Z0-9]*_[A-Z0-9_]+)\b": (
        "they need the variable {0}, and tests get none of yours. Pass it on with --env {0}."
    ),
    r"not a git repository|unable to detect version|No names found, cannot describe": (
        "they ask git for something that the sandbox does not have. It has only the base commit's "
        "history and tags: fetch those (git fetch --tags --unshallow), or give the version with --env."
    ),
    r"Read-only file system|EROFS|no such file or directory, mkdir '/(?!tmp/)": (
        "they write outside the repository, where the sandbox is read-only. Point them at /tmp with "
        "--env NAME=value, or use --sandbox none."
    ),
    r"([\w.+-]{1,100}\.so[.\d]*): cannot open shared object": (
        "the library {} is not in the sandbox. Name its folder with --readable PATH, and pass on "
        "--env LD_LIBRARY_PATH if you set it."
    ),
    r"(?:No such file or directory: |no such file or directory, \w+ )['\"](/(?!tmp/)[^'\"]{1,300})": (
        "{} is not in the sandbox. If it is on your machine, name it with --readable PATH."
    ),
}


def cannot_run(report: Report, *, goal: str = "") -> str | None:
    """Name the cause and the fix, if a report on untouched code shows that the environment is at fault.

    A missing module that `goal` names is what is to be built, and no fault.
    """
    output = printable(report["output"])
    tail = clip(output.strip(), 1500)
    if report["exit_code"] == SERVICE_FAILED and not report["results"]:
        return f"The tests cannot run, because a service did not start. Correct --service.\n{tail}"
    if report["problem"]:
        if found := _cause(f"{report['problem']}\n{output}"):
            return f"The tests cannot run. {report['problem']} It seems that {found[0]}\n{tail}"
        return f"The tests cannot run. {report['problem']} {_GENERAL_ADVICE}\n{tail}"
    if with_status(report, "passed") or not report["exit_code"]:
        return None
    causes = [_cause(text) or _missing_import(text, goal) for text in _failures(report)] or [_cause(output)]
    # One test that is red for a reason of its own shows that the suite does run.
    if (first := causes[0]) and all(causes):
        return f"No test can run, because {first[0]}\n{first[1]}"
    if nothing_loaded(report) and not goal:
        return f"No test file can be loaded. {_GENERAL_ADVICE}\n{clip(_failures(report)[0], 1500)}"
    return None


def fails_unnamed(report: Report) -> str:
    return (
        "The test command fails with and without the change, and names no test, so nothing can be told. "
        f"{_GENERAL_ADVICE}\n{clip(printable(report['output']).strip(), 1500)}"
    )


def partly_blocked(report: Report) -> str | None:
    """Give advice for a suite that runs, if the environment keeps some of its tests from passing."""
    causes = Counter(found[0] for text in _failures(report) if (found := _cause(text)))
    for advice, count in causes.most_common(1):
        return f"{plural(count, 'test')} cannot pass here, and will show nothing. It seems that {advice}"
    return None


def _failures(report: Report) -> list[str]:
    return [report["results"][test].get("message", "") for test in with_status(report, "failed")]


def _cause(text: str) -> tuple[str, str] | None:
    """Return the advice, and the line that it rests on."""
    for pattern, cause in _CAUSES.items():
        if found := re.search(pattern, text):
            return cause.format(*found.groups()), _line(found)
    return None


def _missing_import(text: str, goal: str) -> tuple[str, str] | None:
    found = _IMPORT.search(text)
    if not found or any(part in goal.lower() for part in re.findall(r"[\w-]{2,}", found[1].lower())):
        return None
    advice = (
        f"`{found[1]}` cannot be imported. Install it in the project's environment, or start "
        "again with --setup COMMAND. If it is a file that git ignores, name it with --readable PATH."
    )
    return advice, _line(found)


def _line(found: re.Match[str]) -> str:
    start = found.string.rfind("\n", 0, found.start()) + 1
    return one_line(found.string[max(start, found.start() - 150) :].partition("\n")[0], 300)
