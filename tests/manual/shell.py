"""A real bash, in which every program is a Python function. Quoting, variables and `cd` are bash's own."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support.needs import need

_PRELUDE = """\
set -eu
PATH=/nowhere
hand_over() {{
  printf '%s\\0' "$PWD" "$@" > {folder}/words
  {env} -0 > {folder}/variables
  echo >&{asking}
  read -r -u {answering}
  printf %s "$(< {folder}/output)"
}}
trap '[[ $BASH_COMMAND != /* ]] || {{ echo "$BASH_COMMAND: not found here" >&2; exit 127; }}' DEBUG
"""


@dataclass(frozen=True)
class Command:
    words: list[str]
    folder: Path
    variables: dict[str, str]

    def __str__(self):
        return shlex.join(self.words)


def run_script(script, programs, *, start, variables, scratch):
    """`programs` maps a name to a function, which gets a Command and returns its output, or raises."""
    asked, asking = os.pipe()
    answering, answers = os.pipe()
    prelude = _PRELUDE.format(
        folder=shlex.quote(str(scratch)), env=need("env"), asking=asking, answering=answering
    )
    prelude += "".join(f'{name}() {{ hand_over {name} "$@"; }}\n' for name in programs)
    with (
        (scratch / "errors").open("w+") as errors,
        subprocess.Popen(
            [need("bash"), "-c", prelude + script],
            cwd=start,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            pass_fds=(asking, answering),
        ) as bash,
        open(asked, "rb") as questions,
        open(answers, "wb", buffering=0) as replies,
    ):
        os.close(asking)
        os.close(answering)
        for _ in questions:
            folder, *words = _fields(scratch / "words")
            exported = dict(each.split("=", 1) for each in _fields(scratch / "variables"))
            command = Command(words, Path(folder), exported | {"PATH": variables["PATH"]})
            (scratch / "output").write_text(programs[words[0]](command) or "")
            replies.write(b"\n")
        advice = "A program that is not found needs a place in tests/manual/reader.py."
        assert bash.wait() == 0, f"{(scratch / 'errors').read_text()}{advice}"


def _fields(file):
    return file.read_text().split("\0")[:-1]
