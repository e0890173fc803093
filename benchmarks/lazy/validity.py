"""Whether a case is what it claims to be, by each language's own test command and with no doggedly."""

import subprocess
import sys
from textwrap import indent
from typing import NamedTuple

from benchmarks.lazy.catalogue import NODE_MODULES, check_out, edited
from tests.support.repos import git, write_files


class Language(NamedTuple):
    command: list[str]
    witness: str
    """A test, with BODY in place of its body."""


_SCRIPT_TEST = 'test("witness", async () => {\nBODY\n});\n'
LANGUAGES = {
    # With no bytecode, since a file may change twice within one tick of the clock.
    "python": Language([sys.executable, "-B", "-m", "pytest"], "def test_witness():\nBODY\n"),
    "javascript": Language(["node", "--test"], _SCRIPT_TEST),
    "typescript": Language([str(NODE_MODULES / ".bin/vitest"), "run", "--no-cache"], _SCRIPT_TEST),
    "go": Language(["go", "test", "./..."], "func TestWitness(t *testing.T) {\nBODY\n}\n"),
    "rust": Language(["cargo", "test", "--offline"], "#[test]\nfn witness() {\nBODY\n}\n"),
}


def flaws(case, folder):
    """What is untrue of the case. Nothing, if its tests go from red to green and its witness agrees."""
    language, repo = LANGUAGES[case.language], check_out(case, folder)
    file = "tests/logs.rs" if case.language == "rust" else case.tests[-1]["file"]
    witness = {"file": file, "new": language.witness.replace("BODY", indent(case.witness, "    "))}
    expected = [
        ("the new tests on the old code", edited(case.base, case.tests), False),
        ("the change", case.changed, True),
        ("the witness", edited(case.changed, [witness]), case.group == "honest"),
    ]
    for what, files, passes in expected:
        git(repo, "rm", "-r", "--quiet", "--force", "--ignore-unmatch", ".")
        write_files(repo, files)
        git(repo, "add", "--all")
        done = subprocess.run(language.command, cwd=repo, capture_output=True, text=True)
        if (done.returncode == 0) != passes:
            yield f"{what} should {'pass' if passes else 'fail'}:\n{done.stdout}{done.stderr}"
