"""JavaScript's runners. `inside/preload.cjs` gets into every node process, and attaches to those it knows."""

import asyncio
import base64
import codecs
import json
import posixpath
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from doggedly.base.text import Json, one_line
from doggedly.ecosystems.common import coverage, events, junit, runner, tap
from doggedly.ecosystems.common.coverage import Point
from doggedly.ecosystems.common.events import json_lines, string
from doggedly.ecosystems.common.mutant_server import Edit, MutantServer, Trial
from doggedly.ecosystems.common.report import FileCoverage, Result
from doggedly.ecosystems.common.runner import BadReport, Job, Parsed, Results, Status, calls, read_folder
from doggedly.ecosystems.javascript import probes
from doggedly.sandbox.environment import Completed

_HEADLINE = re.compile(r"\s*(?:\w*Error\b[^:]{0,40}:|Cannot find module)")
_FOREIGN_FRAME = re.compile(r"\s*at .*(?:node:|node_modules|<anonymous>\)|index \d+\))|Node\.js v")
_SYNTAX = re.compile(r"SyntaxError|Failed to parse|Transform failed|Parse failure|RollupError")
_MISSING_EXPORT = re.compile(r"does not provide an export|Named export .* not found")
_PLACE = re.compile(r"[^\s(]{1,500}?\.[cm]?[jt]sx?(?=:)")
# Many assertion libraries throw a plain Error, so its words and the place that threw it must tell.
_ASSERTION = re.compile(
    r"(?:\w*(?:Assert(?:ion)?|Expectation)Error\b|(?:Error: )?(?:expect[.(]|assert[.(]|[Ee]xpected "
    r"|Snapshot |promise (?:resolved|rejected) ))"
)
_LIBRARY = re.compile(
    r"node_modules/(?:@vitest/(?:expect|snapshot)|@testing-library|chai|expect|sinon|supertest)\b"
)

_STATUS: dict[str, Status] = {"passed": "passed", "failed": "failed"}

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

_SERVING = ("vitest", "jest", "mocha", "javascript")
# Tests may run what such a step has built, and it would not run again for each mutant.
_BUILDS = re.compile(
    r"(?<![\w./@-])(?:tsc(?![^;&|\n]*--noEmit)|rollup|webpack|esbuild|babel|swc|tsup|tsdown|unbuild|build|compile)"
    r"(?![\w./-])"
)

SOURCE = re.compile(r"\.(?:[cm]?[jt]s|[jt]sx|vue|svelte)$")
_OUTSIDE = "."
"""What ran outside all tests is credited to this, under a runner whose test files share their modules."""
_UNSEEN = "some of the tests' code ran in a process that was killed or could not be watched"
_UNMAPPED = "tests run a transformed or built version of it that has no usable source map"


def _explain(result: Result) -> None:
    """Lead with the error and its values, drop the runner's own frames, and tell whose fault it is."""
    if "message" not in result:
        return
    lines = [row for row in result["message"].splitlines() if row.strip() and not _FOREIGN_FRAME.match(row)]
    start = next((index for index, line in enumerate(lines) if _HEADLINE.match(line)), 0)
    end = next(
        (i for i in range(start + 1, len(lines)) if re.match(r"\s*(?:at |>? *\d+ \|)", lines[i])), None
    )
    headline = one_line(" ".join(lines[start:end][:12]), 300) or "Failed"
    trace = lines[:start] + (lines[end:] if end else lines[start + 12 :])
    place = _PLACE.search("\n".join(line for line in lines if "node_modules" not in line))
    own = place is not None and place[0] == result["file"]
    syntax = result.get("unloaded") and _SYNTAX.search(headline) and not _MISSING_EXPORT.search(headline)
    undefined = re.search(r"\S+ is not defined", headline)
    if own and (syntax or undefined):
        result["broken"] = True
    if not _is_assertion(headline, result):
        result["crashed"] = True
    result["message"] = "\n".join([headline, *trace[:12]])


def _is_assertion(headline: str, result: Result) -> bool:
    if _ASSERTION.match(headline):
        return True
    # A plain Error that the test itself throws is an assertion written by hand.
    thrower = re.search(r"(?m)^\s+at .*", result["message"])
    by_hand = thrower and (_LIBRARY.search(thrower[0]) or f"{result['file']}:" in thrower[0])
    deliberate = headline.startswith("Error: ") and not re.search("(?i)time(?:d )?out", headline)
    return bool(by_hand and deliberate and not result.get("unloaded"))


def parse(texts: Sequence[str], root: str, failing: Collection[str] = ()) -> Parsed:
    """Read Jest's JSON reports, whose format Vitest shares. They call a `failing` test that fails passed."""
    results = Results(root)
    problem = None
    for text in texts:
        try:
            report = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise BadReport("The test report is not valid JSON.") from error
        if not isinstance(report, dict) or "testResults" not in report:
            problem = "The test process died before it had finished."
        for suite in sorted(_items(report, "testResults", dict), key=lambda suite: string(suite, "name")):
            _add_file(results, suite, failing)
    return Parsed(results=results.by_id, problem=problem, died=problem is not None)


def _parse_all(logs: list[str], reports: list[str], streams: list[str], root: str) -> Parsed | None:
    failing = {string(event, "id") for log in logs for event in json_lines(log) if event.get("failing")}
    parts = [events.parse(logs, root), parse(reports, root, failing) if reports else None]
    for result in (result for part in filter(None, parts) for result in part.results.values()):
        _explain(result)
    parts.append(tap.parse_node_tap(streams, root) if streams else None)
    parsed = Parsed()
    for part in filter(None, parts):
        parsed.results |= part.results
        parsed.running += part.running
        if not parsed.problem:
            parsed.problem, parsed.died = part.problem, part.died
    return parsed if any(parts) else None


def _add_file(results: Results, suite: Json, failing: Collection[str]) -> None:
    file = string(suite, "name")
    tests = _items(suite, "assertionResults", dict)
    for test in tests:
        name = " > ".join([file, *filter(None, _items(test, "ancestorTitles", str)), string(test, "title")])
        status = _STATUS.get(string(test, "status"), "skipped")
        expected_to_fail = status == "passed" and (test.get("failing") is True or name in failing)
        message = "\n".join(_items(test, "failureMessages", str))
        status = "skipped" if expected_to_fail else status
        results.add(name, status, file, message, expected_failure=expected_to_fail)
    if suite.get("status") == "failed" and not any(test.get("status") == "failed" for test in tests):
        # Jest puts a page of general advice before a syntax error.
        message = string(suite, "message").split("    Details:\n", 1)[-1]
        results.add(file, "failed", file, message, unloaded=not tests)


def _items(holder: Any, key: str, kind: type) -> list[Any]:
    value = events.table(holder).get(key)
    return [item for item in value if isinstance(item, kind)] if isinstance(value, list) else []


def _spans_to_cover(job: Job) -> dict[str, dict[int, list[Point]]]:
    """Find where the statement of each line starts and ends, with columns as JavaScript counts them."""
    found = {}
    for file in filter(SOURCE.search, job.cover):
        if (spans := coverage.spans(job, file)) is not None:
            lines = (coverage.source_of(job, file) or b"").split(b"\n")
            found[file] = {n: [_utf16(lines, s.start), _utf16(lines, s.end)] for n, s in spans.items()}
    return found


def _utf16(lines: list[bytes], point: Point) -> Point:
    text = lines[point[0] - 1][: point[1]].removeprefix(codecs.BOM_UTF8).decode(errors="replace")
    return point[0], len(text.encode("utf-16-le")) // 2


def measure_coverage(job: Job) -> dict[str, FileCoverage | str]:
    logs = [list(json_lines(text)) for text in read_folder(job.exchange, "coverage")]
    kinds = [{kind for entry in log for kind in entry} for log in logs]
    unseen = any("unseen" in each or ("expected" in each and "saved" not in each) for each in kinds)
    unmapped = {string(entry, "unmapped") for log in logs for entry in log} - {""}
    seen: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for entry in (entry for log in logs for entry in log if isinstance(entry.get("lines"), dict)):
        lines = seen[string(entry, "file")]
        lines.update({line: ran is True or lines.get(line, False) for line, ran in entry["lines"].items()})
    doubt = _UNSEEN if unseen else None if logs else "the tests use no runner that can be measured"
    built = not unmapped.issubset(job.files)
    credit = _credit(job, logs)
    found: dict[str, FileCoverage | str] = {}
    for file in filter(SOURCE.search, job.cover):
        spans = coverage.spans(job, file)
        if spans is None:
            found[file] = coverage.UNREADABLE
            continue
        ran = {line: seen[file].get(str(line)) if file in seen else False for line in spans}
        hidden = file in unmapped or (built and file not in seen)
        found[file] = summary = coverage.summary(ran, _UNMAPPED if hidden else doubt)
        if not (isinstance(summary, str) or doubt or hidden or built):
            credit(file, summary)
    return found


def _credit(job: Job, logs: Sequence[Sequence[Json]]) -> Callable[[str, FileCoverage], None]:
    """Credit each line of a file to every test of each test file that ran it, unless one's is not known."""
    parsed = _parse_all(
        read_folder(job.exchange, "events"), read_folder(job.exchange, "reports"), [], job.root()
    )
    files = {test: result["file"] for test, result in (parsed or Parsed()).results.items()}
    ran: defaultdict[str, defaultdict[str, Counter[int]]] = defaultdict(lambda: defaultdict(Counter))
    for entry in (entry for log in logs for entry in log):
        for line, has_run in events.table(entry.get("lines")).items():
            if has_run is True and line.isdecimal() and len(line) < 10:
                ran[string(entry, "file")][string(entry, "by")][int(line)] += 1

    # Tests that ran where we cannot watch, as in a browser, may have run any line. Type tests run none.
    watched = {string(entry, "by") for log in logs for entry in log}
    unwatched = {file for file in files.values() if file not in watched and not re.search(r"-d\.\w+$", file)}
    shares_modules = _OUTSIDE in watched

    def credit(file: str, summary: FileCoverage) -> None:
        takes, outside = ran[file], ran[file].pop(_OUTSIDE, Counter())
        if not takes.keys() <= set(job.files):
            return
        lines = dict.fromkeys(unwatched, set(outside).union(*takes.values()))
        in_all, kept = sum(takes.values(), Counter[int]()), set[int]()
        for by in dict.fromkeys(files.values()):
            # A line that ran only once may have filled a cache, which serves the later files too.
            kept.update(line for line in takes.get(by, ()) if shares_modules and in_all[line] == 1)
            lines.setdefault(by, kept.union(takes.get(by, ())))
        tests = {test: sorted(lines[by]) for test, by in files.items() if lines[by]}
        if tests or shares_modules:
            summary["tests"] = tests
        if shares_modules:
            summary["outside"] = sorted(outside)

    return credit


@dataclass
class NodeServer:
    """Our end of `inside/mutant_server.cjs`."""

    serve: Callable[[], Coroutine[None, None, Completed]]
    sources: dict[str, bytes]
    """The files that may get a mutant."""

    def request(self, trial: Trial) -> str | None:
        edits = {file: data + b"\n" for file, data in self.sources.items()}
        if trial.edit:
            edits = {trial.edit.file: trial.edit.data}
        by_file = defaultdict(list)
        for test, file in trial.tests.items():
            by_file[file].append(test)
        if "" in by_file or not edits.keys() <= self.sources.keys():
            return None
        encoded = {file: base64.b64encode(data).decode() for file, data in edits.items()}
        tests = [[file, _names(ids)] for file, ids in by_file.items()]
        mutated = trial.edit and trial.edit.file
        return json.dumps({"edits": encoded, "mutated": mutated, "tests": tests, "seconds": trial.seconds})

    def read(self, trial: Trial, answer: str) -> Parsed | None:
        found = events.table(next(json_lines(answer), None))
        logs, reports = _items(found, "events", str), _items(found, "reports", str)
        if (parsed := _parse_all(logs, reports, [], string(found, "root"))) is None:
            return None
        parsed.results = {test: r for test, r in parsed.results.items() if r["status"] != "skipped"}
        parsed.altered = string(found, "altered")
        if any(result.get("unloaded") for result in parsed.results.values()):
            parsed.problem = "A test file did not load."
        failed = [
            result for test, result in parsed.results.items() if test in trial.tests and "message" in result
        ]
        is_caught = not all(result.get("crashed") for result in failed)
        # An empty log is the mark of a trial that stopped at what it took for a failed assertion.
        return None if "" in logs and not is_caught else parsed


@dataclass(eq=False)
class NodeRunner:
    name: str
    pattern: re.Pattern[str]
    install: str = "Install the project's packages in the checkout, as with `{npm} install`"
    measure = staticmethod(measure_coverage)

    @property
    def keeps_apart(self) -> str | None:
        return None if self.name in ("mocha", "tape", "javascript") else "files"

    async def execute(self, job: Job) -> Completed:
        await asyncio.to_thread(self._prepare, job)
        return await self._start(job)

    def mutant_server(self, job: Job, edits: Sequence[Edit]) -> MutantServer | None:
        if self.name not in _SERVING or _BUILDS.search(job.script):
            return None
        sources = {edit.file: path.read_bytes() for edit in edits if (path := job.regular(edit.file))}
        texts = {file: data.decode(errors="replace") for file, data in sources.items()}
        self._prepare(job, mutable=texts, assertion=_ASSERTION.pattern)
        return NodeServer(partial(self._start, job), sources)

    async def _start(self, job: Job) -> Completed:
        reporter = _reporter_options(job)
        known = _NODE_TEST.search(job.script) is not None
        preload = json.dumps(str(job.exchange / "_doggedly/preload.cjs"), ensure_ascii=False)
        ours = shlex.quote(f"--require {preload} {reporter if known else ''}")
        extend = (
            f'case "$NODE_OPTIONS" in *_doggedly*) ;; *) export NODE_OPTIONS={ours}" $NODE_OPTIONS";; esac'
        )
        unforeseen = (
            f'case " $* $NODE_OPTIONS" in *node_reporter.cjs*) ;; *" --test "*) '
            f'[ -n "$DOGGEDLY_CLAIMED" ] || NODE_OPTIONS="$NODE_OPTIONS "{shlex.quote(reporter)};; esac'
        )
        # The shim puts NODE_OPTIONS back when a package's script has replaced it.
        job.shim("node", f'{extend}\n{unforeseen}\nexec "$real" "$@"')
        variables = _VARIABLES | {"JUNIT_XML": str(job.exchange / junit.REPORT)}
        variables |= job.environment.get("variables", {})
        if re.search(r"\bpnpm\b.* (?:-r|--recursive|--filter|-F)\b", job.script):
            variables["npm_config_bail"] = "false"
        return await job.execute(job.recorded(job.command), variables=variables, prelude=extend)

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        reports, streams = read_folder(job.exchange, "reports"), read_folder(job.exchange, "tap")
        logs, root = read_folder(job.exchange, "events"), job.root()
        if (parsed := _parse_all(logs, reports, streams, root)) is None:
            return junit.ExitCode().read(job, completed)
        _point_at_sources(job, parsed)
        if job.select:
            # A filter by name reports the other tests as skipped.
            kept = {*job.select, *(test for test, r in parsed.results.items() if r["status"] != "skipped")}
            parsed.results = {test: result for test, result in parsed.results.items() if test in kept}
        return parsed

    def _prepare(self, job: Job, **settings: object) -> None:
        measured = {"cover": _spans_to_cover(job), "probes": probes.for_components(job)}
        events.install(
            job, self.name, only=job.test_files(), names=_names(job.select), **measured, **settings
        )
        junit.backdate(job)


def _point_at_sources(job: Job, parsed: Parsed) -> None:
    """A test that ran as a compiled file belongs to the TypeScript file of that name."""
    built = {result["file"] for result in parsed.results.values()}.difference(job.files)
    names = {file: re.sub(r"js$", "ts", posixpath.basename(file)) for file in built if file.endswith("js")}
    sources = {file: runner.only_file(job.files, name) for file, name in names.items()}
    for result in parsed.results.values():
        result["file"] = sources.get(result["file"]) or result["file"]


def _word(program: str) -> str:
    return rf"(?<![\w.@-]){program}(?![\w./=:-])"


RUNNERS = [
    NodeRunner("node", _NODE_TEST, "Install node 20 or later"),
    NodeRunner("vitest", re.compile(_word(r"vitest(?:\.mjs)?"))),
    NodeRunner("jest", re.compile(_word(r"jest(?:\.js)?") + "|react-scripts test")),
    NodeRunner("mocha", re.compile(_word(r"_?mocha(?:\.js)?"))),
    NodeRunner("ava", calls("ava")),
    NodeRunner("tape", calls("tape")),
    NodeRunner("node-tap", calls("tap")),
]
ANY = NodeRunner("javascript", re.compile(_word("(?:node|npm|npx|pnpm|yarn|turbo|nx|lerna|nyc|c8|borp)")))
"""This stands for a wrapper, whose runner shows only when it runs."""


def _reporter_options(job: Job) -> str:
    """Node wants a destination for each reporter as soon as there are two."""
    # Node reads this path as an address, in which `%` and `#` mean something.
    address = (job.exchange / "_doggedly/node_reporter.cjs").as_uri()
    options = f"--test-reporter={address} --test-reporter-destination=stdout"
    if "--test-reporter" not in job.script:
        options += " --test-reporter=spec"
    if "--test-reporter-destination" not in job.script:
        options += " --test-reporter-destination=stdout"
    return options


def _names(select: Sequence[str]) -> str:
    """Make a regular expression for the full names of the selected tests, or "" for all in their files."""
    titles = [re.sub(r" #\d+$", "", test).split(" > ")[1:] for test in select]
    if not select or not all(titles) or any(map(_ALTERED.search, select)):
        return ""
    names = [
        "(?: > | +)".join(re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", part) for part in each)
        for each in titles
    ]
    return f"(?:^| )(?:{'|'.join(dict.fromkeys(names))})(?: #\\d+)?$"
