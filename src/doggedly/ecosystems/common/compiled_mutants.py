"""A mutant server for compiled languages: one build holds every mutant, and a switch chooses among them.

The body of a mutated function becomes a choice between whole copies of itself, so the compiler checks each
mutant as it would alone. The original is a copy too, so a control fails if a test can tell a copy from the
real thing. Each copy has its number in its file's name, which shows whose fault a compiler's error is.

The project's command builds the test programs, and hands each to a recorder instead of running it. A trial
replays them. The switch is the size of a file, since tests may clear their own or a child's variables.
"""

import os
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import ClassVar, NamedTuple, Self

from doggedly.ecosystems.common import tree
from doggedly.ecosystems.common.mutant_server import ANSWERS, REQUESTS, Edit, Trial
from doggedly.ecosystems.common.runner import BadReport, Job, Parsed, read_text
from doggedly.ecosystems.common.tree import Node
from doggedly.sandbox.environment import Completed

RECORDER = "doggedly-record"
SWITCH = "switch"
EARLY = "early"
"""Mutated code makes this folder if it finds no switch. It then ran in the build, which no trial repeats."""
CUT = "\n@cut\n"
"""In an answer, this says that some tests were left out, because an assertion seemed to have failed."""

_MAX_BUILDS = 4
_COPY = re.compile(r"\.doggedly(\d+)\.")
_PROGRAM = re.compile(r"\n@program (\d+) (\d+) (.*)\n")

# `record LABEL PROGRAM ARGUMENTS...` notes how to start a program again, with its folder and variables.
RECORD = r"""
quote() { for word; do printf "'%s' " "$(printf %s "$word" | sed "s/'/'\\\\''/g")"; done; }
record() {
  echo "program $$ $(quote "$1")" >>"$here/records/call$(tail -n 1 "$here/records/calls")"; shift
  { export -p; echo "echo \$\$ >$(quote "$here/pid")"
    echo "cd $(quote "$(pwd -P)") && exec $(quote "$@")" '"$@"'; } >"$here/records/$$"
}
read -r root <"$here/root"
"""
NEW_CALL = 'echo $$ >>"$here/records/calls"; : >"$here/records/call$$"'

# A request is shell code that calls `trial`. A selection sets `labels` and `words`, and calls `each`.
_LOOP = r"""
set -f; built=" 0 $* "; read -r root <"$here/root"; calls=$(cat "$here/records/calls")
[ ! -e "$here/EARLY" ] || built=
each() { . "$here/records/call$call"; }
add_tenths() {
  for time; do
    whole=${time#*m}; part=${whole#*.}
    spent=$((spent + ${time%%m*} * 600 + ${whole%%.*} * 10 + ${part%"${part#?}"}))
  done
}
replay() {
  : >"$here/status"; (ulimit -t "$seconds"; exec /bin/sh "$here/records/$1" $words) </dev/null 2>&1
  echo $? >"$here/status"; times >"$here/times"
}
program() {
  [ -z "$stop" ] || return
  case $labels in ""|*"|$2|"*) ;; *) return;; esac
  run "$1" >"$here/output" 2>/dev/null
  read -r status <"$here/status"; { read -r own; read -r children; } <"$here/times"
  spent=0; add_tenths $children
  # The time of child processes counts, since one that the limit killed has failed its test.
  if [ $spent -ge $((seconds * 10 - 2)) ] && ! [ "$status$again" = 1371 ]; then ending=timeout
  elif [ $status != 0 ] && has_caught; then caught=1 stop=$stops cut=$stops
  elif [ $status = 137 ]; then ending=timeout
  fi
  [ $status = 0 ] || has_failed=1
  [ $ending = ran ] || ! stops_at_timeout || stop=1
  printf '\n@program %s %s %s\n' "$1" "$status" "$2"; cat "$here/output"
}
places() {
  find "$root" "$TMPDIR" -xdev \( -name .git -o -name node_modules -o -name go-cache -o -name incremental \
    -o -name "${here##*/}" \) -prune -o "$@" -print 2>/dev/null
}
# What one trial wrote must not pass for the work of the next.
tidy() {
  places -newer "$here/before" >"$here/touched"
  [ -s "$here/touched" ] || return
  grep -vxF -f "$here/before" "$here/touched" | while IFS= read -r path; do
    case $path in "$root"/*|"$TMPDIR"/*) rm -rf "$path";; esac
  done
  while IFS= read -r path; do [ ! -f "$path" ] || built=; done <"$here/touched"
}
trial() {
  seconds=$2 again=$3 stops=$4 ending=declined stop= cut= caught= has_failed=
  case $built in *" $1 "*)
    ending=ran; printf "%$1s" "" >"$here/SWITCH"; echo "$root"
    for call in $calls; do
      # Only the command knows whether it goes on after a call that failed.
      [ -z "$has_failed" ] || { cut=1; break; }
      $5
    done
    [ "$caught$ending" != 1timeout ] || ending=ran cut=1
    [ -z "$cut" ] || printf '\n@cut\n'
    tidy;;
  esac
  printf '\n@doggedly %s\n' $ending
}
: >"$here/SWITCH"; places >"$here/before"; sleep 0.02; : >"$here/touched"
{ tail -n +1 -s 0.02 -f "$here/REQUESTS" 2>/dev/null || tail -n +1 -f "$here/REQUESTS"; } |
while IFS= read -r request; do eval "$request" >>"$here/ANSWERS"; done
"""


class Copy(NamedTuple):
    number: int
    text: str
    """A function's body, with its braces."""


@dataclass
class Choice:
    """A function's body, and the copies that take its place."""

    file: str
    source: str
    body: Node
    original: int
    """The number of the copy that has no mutant."""
    mutants: list[Copy] = field(default_factory=list)

    def position(self, offset: int) -> tuple[int, int]:
        """Return the line and the column of an offset, both from 1."""
        return self.source.count("\n", 0, offset) + 1, offset - self.source.rfind("\n", 0, offset)


class Ran(NamedTuple):
    """One run of a recorded program."""

    record: str
    status: int
    label: str
    output: str


class CompiledMutants(ABC):
    suffix: ClassVar[str]
    fault: ClassVar[str]
    """Finds a line of the report that calls for another build, both in Python and for `grep -E`."""
    recorder: ClassVar[str]
    """Shell code that is given a test program with its arguments, and calls `record`."""
    functions: ClassVar[str]
    """Shell code that defines `run`, which calls `replay`, `has_caught` and `stops_at_timeout`."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.sources: dict[str, str] = {}
        for file in job.files:
            if file.endswith((self.suffix, ".toml")) and "/vendor/" not in f"/{file}":
                with suppress(BadReport):
                    self.sources[file] = read_text(job.tree, file) or ""
        variables = job.environment.get("variables", {})
        names = [
            *(f"{name}={value}" for name, value in variables.items()),
            *job.environment.get("inherit", []),
        ]
        self.settings = "\n".join([job.script, *names])
        self.choices: dict[tuple[str, int], Choice] = {}
        self._numbers: dict[tuple[str, int, int, str], int] = {}
        self._selections: dict[str, int] = {}
        self._asked: set[tuple[int, str]] = set()
        self._stops = True

    @abstractmethod
    def suits_project(self) -> bool:
        """Tell whether replaying the test programs is the same as running the command."""

    @abstractmethod
    def body_for(self, edit: Edit) -> Node | None:
        """Find the body to copy, if a copy would compile and behave exactly as the edited file does."""

    @abstractmethod
    def install(self) -> None:
        """Write the files that the switched bodies need."""

    @abstractmethod
    def switched(self, choice: Choice, original: str) -> str:
        """Write the text that replaces a body. The code after it must keep its lines."""

    @abstractmethod
    def select(self, tests: Sequence[str]) -> Iterable[tuple[Iterable[str], str]]:
        """Choose programs by their labels, or all by none, each time with the words to give them."""

    @abstractmethod
    def parse(self, trial: Trial, root: str, programs: Sequence[Ran]) -> Parsed | None: ...

    def additions(self, choice: Choice) -> list[tree.Edit]:
        """List what else a file with a switched body needs."""
        return []

    def prepared(self, edits: Sequence[Edit]) -> Self | None:
        # What a service keeps, or another temporary folder, cannot be cleared between trials.
        if self.job.environment.get("services") or "TMPDIR" in self.settings or not self.suits_project():
            return None
        numbers = count(1)
        files = set(filter(self._is_only_compiled, {edit.file for edit in edits}))
        for edit in edits:
            if edit.file in files and (body := self.body_for(edit)):
                self._add(edit, body, next(numbers), next(numbers))
        if not self.choices:
            return None
        here = f"here={self.job.quoted('')}"
        names = {"EARLY": EARLY, "SWITCH": SWITCH, "REQUESTS": REQUESTS, "ANSWERS": ANSWERS}
        loop = re.sub("|".join(names), lambda found: names[found[0]], _LOOP)
        self.job.program(RECORDER, f"{here}{RECORD}{self.recorder}")
        self.job.program("doggedly-serve", f"{here}\n{self.functions}{loop}")
        try:
            self.install()
        except FileExistsError:
            return None
        return self

    def _is_only_compiled(self, file: str) -> bool:
        """Code that names the file may read it as text, and would find the original beside each mutant."""
        code = [other for other in self.sources if other.endswith(self.suffix)]
        name = re.escape(file.rpartition("/")[2])
        return self.job.regular(file) is not None and not self.mentions(f'{name}"(?<=["/]{name}")', code)

    def _add(self, edit: Edit, body: Node, number: int, original: int) -> None:
        before, after = edit.source[: body.start + 1], edit.source[body.end - 1 :]
        edited = edit.data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")  # as compilers read it
        if edited.startswith(before) and edited.endswith(after) and _key(edit) not in self._numbers:
            choice = Choice(edit.file, edit.source, body, original)
            choice = self.choices.setdefault((edit.file, body.start), choice)
            choice.mutants.append(Copy(number, edited[body.start : len(edited) - len(after) + 1]))
            self._numbers[_key(edit)] = number

    def mentions(self, pattern: str, files: Iterable[str] | None = None) -> bool:
        return any(
            re.search(pattern, self.sources[file]) for file in (self.sources if files is None else files)
        )

    async def serve(self) -> Completed:
        """Build and serve. The tree is touched only between commands, when nothing runs in it."""
        report, records = self.job.quoted("report"), self.job.quoted("records")
        for _ in range(_MAX_BUILDS):
            self._write()
            built = " ".join(str(copy.number) for each in self.choices.values() for copy in each.mutants)
            completed = await self.job.execute(
                f"rm -rf {report} {records}; mkdir {records}; (\n{self.job.command}\n)\n"
                f"! grep -qE {shlex.quote(self.fault)} {report} && "
                f'exec env -i PATH="$PATH" TMPDIR="$TMPDIR" {self.job.quoted("bin/doggedly-serve")} {built}'
            )
            if os.path.lexists(self.job.exchange / SWITCH) or not self._drop_faulty():
                break
        return completed

    def _write(self) -> None:
        for file in {file for file, _ in self.choices}:
            choices = [each for each in self.choices.values() if each.file == file]
            live = sorted((each for each in choices if each.mutants), key=lambda each: each.body.start)
            source = choices[0].source
            edits = [*self._switches(live, 0), *(self.additions(live[0]) if live else [])]
            if path := self.job.regular(file):
                path.unlink()
                path.write_bytes(tree.edited(source, edits).encode())

    def _switches(self, choices: list[Choice], start: int) -> list[tree.Edit]:
        """Switch the outermost of these bodies. The others are switched within their originals."""
        edits = []
        while choices:
            outer, body = choices[0], choices[0].body
            inner = [each for each in choices[1:] if each.body.start < body.end]
            original = tree.edited(body.text, self._switches(inner, body.start))
            edits.append((body.start - start, body.end - start, self.switched(outer, original)))
            choices = choices[1 + len(inner) :]
        return edits

    def _drop_faulty(self) -> bool:
        """Leave out the copies that the compiler refused. Tell whether another build is worth its time."""
        try:
            lines = (read_text(self.job.exchange, "report") or "").split("\n")
        except BadReport:
            return False
        faulty = {
            int(number) for line in lines if re.search(self.fault, line) for number in _COPY.findall(line)
        }
        before = sum(len(each.mutants) for each in self.choices.values())
        for choice in self.choices.values():
            choice.mutants = [
                copy for copy in choice.mutants if faulty.isdisjoint([copy.number, choice.original])
            ]
        return 0 < sum(len(each.mutants) for each in self.choices.values()) < before

    def request(self, trial: Trial) -> str | None:
        number = self._numbers.get(_key(trial.edit)) if trial.edit else 0
        if number is None:
            return None
        steps = [
            f"labels={shlex.quote(''.join(f'|{label}|' for label in labels))} "
            f"words={shlex.quote(words)}; each"
            for labels, words in self.select(list(trial.tests))
        ]
        code, definition = "; ".join(steps), ""
        if not code or "\n" in code:
            return None
        if code not in self._selections:  # the shell reads a byte at a time, so each is sent once
            self._selections[code] = len(self._selections)
            definition = f"select{self._selections[code]}() {{ {code}; }}; "
        # An assertion that failed before an endless loop counts, once the loop has had its longer try.
        again = int(bool(number) and (number, code) in self._asked)
        self._asked.add((number, code))
        stops = "1" if self._stops else "''"
        return f"{definition}trial {number} {trial.seconds} {again} {stops} select{self._selections[code]}"

    def read(self, trial: Trial, answer: str) -> Parsed | None:
        root, *parts = _PROGRAM.split(answer)
        programs = [Ran(parts[n], int(parts[n + 1]), *parts[n + 2 : n + 4]) for n in range(0, len(parts), 4)]
        if (parsed := self.parse(trial, root.rstrip("\n"), programs)) is None:
            return None
        asked = [parsed.results[test] for test in trial.tests if test in parsed.results]
        if any(each["status"] == "failed" and not each.get("crashed") for each in asked):
            return parsed
        if CUT in answer:
            self._stops = False  # a test that nobody asked about may fail every time
            return None
        if any(each["status"] == "skipped" for each in asked):  # it may lack what the command had started
            return None
        if any(each.get("unloaded") for each in parsed.results.values()) and len(asked) < len(trial.tests):
            parsed.problem = parsed.problem or "A test program ended before its tests."
        return parsed


def _key(edit: Edit) -> tuple[str, int, int, str]:
    return edit.file, edit.mutant.start, edit.mutant.end, edit.mutant.text


def bodies_around(root: Node, edit: Edit, *kinds: str) -> list[Node]:
    """List the bodies of the functions that hold an edit, the outermost first."""
    start, end = edit.mutant.start, edit.mutant.end
    around = root.walk(lambda node: node.end < end or node.start > end)
    is_whole = edit.mutant.kind == "undo"
    bodies = (node["body"] for node in around if node.type in kinds and node["body"])
    return [
        body for body in bodies if body.end >= end and (body.start < start or (is_whole and body.end == end))
    ]


def moves_lines(edit: Edit) -> bool:
    return edit.mutant.text.count("\n") != edit.source.count("\n", edit.mutant.start, edit.mutant.end)
