"""Any command that writes JUnit XML: to `{junit}`, to `$JUNIT_XML`, or to a new file in the tree."""

import asyncio
import os
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from doggedly.base.text import one_line, printable
from doggedly.ecosystems.common import runner, tap
from doggedly.ecosystems.common.provision import peek
from doggedly.ecosystems.common.runner import BadReport, Job, Parsed, Results, read_folder, read_text
from doggedly.sandbox.environment import Completed

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

REPORT = "junit.xml"
_LONG_AGO = 1_000_000_000
# Some tools report every exception as a <failure>.
_EXCEPTION = re.compile(r"[\w.$\\:]{0,200}(?:Error|Exception)\b")
_ASSERTION = re.compile("Assert|Expectation|Comparison|Failure")
_LOOKS_LIKE_JUNIT = re.compile(r"\s*(?:<[?!][^>]*>\s*)*<testsuites?[\s>/]")


class JUnit:
    name = "junit"
    pattern = re.compile(r"\{junit\}|\bJUNIT_XML\b")
    install = "Install the program that the command names"
    measure = None

    async def execute(self, job: Job) -> Completed:
        return await self.run(job, job.command)

    async def run(self, job: Job, command: str, prelude: str = "") -> Completed:
        path = str(job.exchange / REPORT)
        given = job.environment.get("variables", {})
        variables = {name: value.replace("{junit}", path) for name, value in given.items()}
        command = re.sub(r"""(["']?)\{junit\}\1""", '"$JUNIT_XML"', command)
        await asyncio.to_thread(backdate, job)
        variables["JUNIT_XML"] = path
        return await job.execute(job.recorded(command), variables=variables, prelude=prelude)

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        # Some tools take the path for a folder, and write a file for each class.
        texts = read_folder(job.exchange, REPORT) or list(filter(None, [read_text(job.exchange, REPORT)]))
        texts = list(filter(None, texts or _fresh_reports(job.tree)))
        parsed = parse(texts, job.root()) if texts else None
        files = frozenset(job.files)
        for result in parsed.results.values() if parsed and job.folder else []:
            if (file := posixpath.normpath(f"{job.folder}/{result['file']}")) in files:
                result["file"] = file
        return parsed


def backdate(job: Job) -> None:
    """A committed report proves nothing. This tells it from one that the command writes over it."""
    for path in (job.tree / file for file in job.files if file.endswith(".xml")):
        if os.path.lexists(path):
            os.utime(path, (_LONG_AGO, _LONG_AGO), follow_symlinks=False)


def _fresh_reports(tree: Path) -> list[str]:
    texts = []
    left = runner.MAX_REPORT_BYTES
    for folder, folders, names in os.walk(tree):
        folders[:] = sorted(name for name in folders if name != "node_modules")
        for path in (Path(folder, name) for name in sorted(names) if name.endswith(".xml")):
            is_fresh = path.lstat().st_mtime != _LONG_AGO and not path.is_symlink()
            if is_fresh and _LOOKS_LIKE_JUNIT.match(peek(path).lstrip("\ufeff")[:4096]):
                texts.append(read_text(tree, str(path.relative_to(tree)), left) or "")
                left -= len(texts[-1])
    return texts


def parse(texts: Sequence[str], root: str) -> Parsed:
    from defusedxml import ElementTree

    results = Results(root)
    for text in texts:
        try:
            top = ElementTree.fromstring(text, forbid_dtd=True)
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise BadReport(f"The JUnit report is not valid: {one_line(printable(str(error)))}") from error
        if top.tag not in ("testsuite", "testsuites"):
            raise BadReport("The JUnit report has no <testsuite> at its top.")
        stack = [(top, "", "")]
        while stack:
            element, suite, file = stack.pop()
            file = element.get("file", file)
            if element.tag == "testcase":
                _add(results, element, suite, file)
            else:
                suite = element.get("name", suite) if element.tag == "testsuite" else suite
                stack += [(child, suite, file) for child in reversed(element)]
    return Parsed(results=results.by_id)


def _add(results: Results, case: "Element", suite: str, file: str) -> None:
    test = "::".join(filter(None, [case.get("classname") or suite, case.get("name")]))
    fault = next((child for child in case if child.tag in ("failure", "error")), None)
    if fault is not None:
        # JUnit has no word for a file that did not load. pytest writes an error with an empty class.
        unloaded = fault.tag == "error" and case.get("classname") == ""
        message = f"{fault.get('message', '')}\n{(fault.text or '').strip()}"
        kind = _EXCEPTION.match(fault.get("type") or message.strip())
        crashed = fault.tag == "error" or bool(kind and not _ASSERTION.search(kind[0]))
        test = case.get("name", test) if unloaded else test
        results.add(test, "failed", file, message, crashed=crashed, unloaded=unloaded)
    elif case.get("status") in ("fail", "failed"):
        results.add(test, "failed", file)
    elif case.find("skipped") is not None or case.get("status") in ("notrun", "skipped", "disabled"):
        results.add(test, "skipped", file)
    else:
        results.add(test, "passed", file)


class ExitCode(JUnit):
    """Any other command still gets named results if it leaves a new JUnit file, or prints TAP."""

    name = "exit-code"

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        parsed = super().read(job, completed)
        with suppress(BadReport):  # a command may print as much as it likes
            parsed = parsed or tap.parse(read_text(job.exchange, "printed") or "", job.root())
        return parsed
