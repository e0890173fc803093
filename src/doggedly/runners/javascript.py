"""JavaScript's runners. `inside/preload.cjs` gets into every node process, and attaches to those it knows."""

import asyncio
import json
import posixpath
import re
import shlex
from dataclasses import dataclass

from doggedly.core.ports.sandbox import Completed
from doggedly.runners import build_errors, events, jest, junit, tap
from doggedly.runners.coverage import v8
from doggedly.runners.exit_code import ExitCode
from doggedly.runners.javascript_errors import explain
from doggedly.runners.results import read_folder
from doggedly.runners.runner import Findings, Job, calls

_NODE_TEST = re.compile(r"\b(?:node|tsx)\b[^;&|\n]{0,500} --test(?![\w-])")
# No tool may answer from a cache that could be stale, or stop at the first failure.
_VARIABLES = {
    "BABEL_DISABLE_CACHE": "1",
    "TURBO_FORCE": "true",
    "NX_SKIP_NX_CACHE": "true",
    "NX_DAEMON": "false",
    "TAP_BAIL": "0",
}
# What the report did to an id, so that a runner would not know it.
_ALTERED = re.compile(r"…\w{8}$| at 0x|\\n|\ufffd|\(unnamed\)")


@dataclass(frozen=True, eq=False)
class JavaScript:
    name: str
    pattern: re.Pattern[str]
    install: str = "Install the project's packages in the checkout, as with `npm install`"
    measure = staticmethod(v8.measure)

    async def execute(self, job: Job) -> Completed:
        await asyncio.to_thread(self._prepare, job)
        reporter = _reporter_options(job)
        known = _NODE_TEST.search(job.script) is not None
        ours = shlex.quote(f"--require {_quoted(job, 'preload.cjs')} {reporter if known else ''}")
        extend = (
            f'case "$NODE_OPTIONS" in *_doggedly*) ;; *) export NODE_OPTIONS={ours}" $NODE_OPTIONS";; esac'
        )
        unforeseen = (
            f'case " $* $NODE_OPTIONS" in *node_reporter.cjs*) ;; *" --test "*) '
            f'[ -n "$DOGGEDLY_CLAIMED" ] || NODE_OPTIONS="$NODE_OPTIONS "{shlex.quote(reporter)};; esac'
        )
        # The shim puts NODE_OPTIONS back when a package's script has replaced it.
        job.shim("node", f'{extend}\n{unforeseen}\nexec "$real" "$@"')
        variables = {
            **_VARIABLES,
            "JUNIT_XML": str(job.exchange / junit.REPORT),
            **job.environment.get("variables", {}),
        }
        if re.search(r"\bpnpm\b.* (?:-r|--recursive|--filter|-F)\b", job.script):
            variables["npm_config_bail"] = "false"
        return await job.execute(job.recorded(job.command), variables=variables, prelude=extend)

    def read(self, job: Job, completed: Completed) -> Findings | None:
        reports, streams = read_folder(job.exchange, "reports"), read_folder(job.exchange, "tap")
        parts = [
            events.read(job),
            jest.parse(reports, job.root()) if reports else None,
        ]
        for result in (result for part in filter(None, parts) for result in part.results.values()):
            explain(result)
        parts.append(tap.parse_node_tap(streams, job.root()) if streams else None)
        if not any(parts):
            return ExitCode().read(job, completed)
        findings = Findings()
        for part in filter(None, parts):
            findings.results |= part.results
            findings.running += part.running
            findings.problem = findings.problem or part.problem
        _point_at_sources(job, findings)
        if job.select:
            # A filter by name reports the other tests as skipped.
            kept = {*job.select, *(test for test, r in findings.results.items() if r["status"] != "skipped")}
            findings.results = {test: result for test, result in findings.results.items() if test in kept}
        return findings

    def _prepare(self, job: Job) -> None:
        events.install(job, self.name, only=job.test_files(), names=_names(job), cover=v8.asked(job))
        junit.backdate(job)


def _point_at_sources(job: Job, findings: Findings) -> None:
    """A test that ran as a compiled file belongs to the TypeScript file of that name."""
    built = {result["file"] for result in findings.results.values()}.difference(job.files)
    names = {file: re.sub(r"js$", "ts", posixpath.basename(file)) for file in built if file.endswith("js")}
    sources = {file: build_errors.only_file(job.files, name) for file, name in names.items()}
    for result in findings.results.values():
        result["file"] = sources.get(result["file"]) or result["file"]


def _word(program: str) -> str:
    return rf"(?<![\w.@-]){program}(?![\w./=:-])"


RUNNERS = [
    JavaScript("node", _NODE_TEST, "Install node 20 or later"),
    JavaScript("vitest", re.compile(_word(r"vitest(?:\.mjs)?"))),
    JavaScript("jest", re.compile(_word(r"jest(?:\.js)?") + "|react-scripts test")),
    JavaScript("mocha", re.compile(_word(r"_?mocha(?:\.js)?"))),
    JavaScript("ava", calls("ava")),
    JavaScript("tape", calls("tape")),
    JavaScript("node-tap", calls("tap")),
]
ANY = JavaScript("javascript", re.compile(_word("(?:node|npm|npx|pnpm|yarn|turbo|nx|lerna|nyc|c8|borp)")))
"""For a wrapper whose runner shows only when it runs."""


def _quoted(job: Job, script: str) -> str:
    """One of our scripts, as NODE_OPTIONS wants it."""
    return json.dumps(str(job.exchange / "_doggedly" / script), ensure_ascii=False)


def _reporter_options(job: Job) -> str:
    """Node wants a destination for each reporter as soon as there are two."""
    options = f"--test-reporter={_quoted(job, 'node_reporter.cjs')} --test-reporter-destination=stdout"
    if "--test-reporter" not in job.script:
        options += " --test-reporter=spec"
    if "--test-reporter-destination" not in job.script:
        options += " --test-reporter-destination=stdout"
    return options


def _names(job: Job) -> str:
    """A regular expression for the full names of the selected tests, or "" for all in their files."""
    titles = [re.sub(r" #\d+$", "", test).split(" > ")[1:] for test in job.select]
    if not job.select or not all(titles) or any(map(_ALTERED.search, job.select)):
        return ""
    names = [
        "(?: > | +)".join(re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", part) for part in each)
        for each in titles
    ]
    return f"(?:^| )(?:{'|'.join(dict.fromkeys(names))})(?: #\\d+)?$"
