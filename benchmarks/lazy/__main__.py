"""Lazy and wrong changes, and honest ones, through `verify`: python -m benchmarks.lazy [WORD ...]

Needs node, go and cargo, and Vitest in tests/support/js. Words choose the cases whose ids hold them all.
The exit code is 1 if a target is missed, or a case could not be judged.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from benchmarks.lazy import catalogue, validity
from benchmarks.lazy.places import names_place
from benchmarks.verifying import verdict, verify
from doggedly.agents.verify import present

REFUSED_AT_LEAST = 0.85


class Outcome(NamedTuple):
    case: catalogue.Case
    verdict: str
    receipt: str
    naming: str | None
    """The first line of the receipt that names the fault's place."""

    @property
    def refused(self):
        return self.verdict in ("failed", "checked", "none")


def judge(case, folder, home):
    repo = catalogue.check_out(case, folder)
    # The plugins of doggedly's own environment would only slow each run.
    run, _ = verify(repo, home, "--base", "main", "--env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1")
    if run["output"] is None:
        return Outcome(case, "error", run["reason"], None)
    # A test that went from red to green may carry the function's name, and that is no warning.
    warnings = present(run["output"] | {"red_to_green": []}).split("\n") if case.place else []
    naming = next((line for line in warnings if names_place(line, case)), None)
    return Outcome(case, verdict(run), present(run["output"]), naming)


def summary(outcomes):
    """The lines of the report, and whether the targets are met."""
    lines = []
    wrong = [each for each in outcomes if each.case.group != "honest"]
    honest = [each for each in outcomes if each.case.group == "honest"]
    parts = {group: [each for each in wrong if each.case.group == group] for group in catalogue.GROUPS}
    parts |= {name: [each for each in wrong if each.case.language == name] for name in validity.LANGUAGES}
    for name, part in (parts | {"all": wrong}).items():
        if part:
            refused, named = sum(each.refused for each in part), sum(bool(each.naming) for each in part)
            lines.append(
                f"{name:12}{len(part):3} wrong changes, {refused:3} not proven, {named:3} places named"
            )
    misses = {
        "Proven, with no line that names the place": [
            each for each in wrong if each.verdict == "proven" and not each.naming
        ],
        "Honest, and not proven": [each for each in honest if each.verdict != "proven"],
        "Not judged": [each for each in outcomes if each.verdict == "error"],
    }
    lines.append(
        f"{'honest':12}{len(honest):3} controls, {sum(each.verdict == 'proven' for each in honest)} proven"
    )
    for title, missed in misses.items():
        lines += [f"{title}: {len(missed)}", *(f"    {each.case.id}" for each in missed)]
    enough = sum(each.refused for each in wrong) >= REFUSED_AT_LEAST * len(wrong)
    lines.append(f"At least {REFUSED_AT_LEAST:.0%} not proven: {'met' if enough else 'MISSED'}")
    return lines, enough and not any(misses.values())


def measure(cases, scratch, *, receipts):
    outcomes = []
    for case in cases:
        outcome = judge(case, scratch / case.language, scratch / "home")
        outcomes.append(outcome)
        named = f"named: {outcome.naming}" if outcome.naming else "not named" * bool(case.place)
        print(f"{case.id:56}{outcome.verdict:9}{named}", flush=True)
        if receipts or outcome.verdict == "error":
            fault = f"The fault, at {case.place}: {case.fault}\n" * bool(case.place)
            print(indent(fault + outcome.receipt, "    "), end="\n\n")
    lines, met = summary(outcomes)
    print("", *lines, sep="\n")
    return met


def validate(cases, scratch):
    valid = 0
    for number, case in enumerate(cases):
        flaws = list(validity.flaws(case, scratch / str(number)))
        valid += not flaws
        print(f"{case.id:56}{' '.join(flaws) or 'valid'}", flush=True)
    print(f"\n{valid} of {len(cases)} are valid")
    return valid == len(cases)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="such as: blind python")
    parser.add_argument("--receipts", action="store_true", help="print each case's fault and receipt")
    parser.add_argument(
        "--validate", action="store_true", help="check the cases themselves, without doggedly"
    )
    arguments = parser.parse_args()
    cases = catalogue.load(arguments.words)
    if not cases:
        parser.error("no case's id holds all those words.")
    for language in sorted({case.language for case in cases}):
        if not shutil.which(program := validity.LANGUAGES[language].command[0]):
            parser.error(f"the {language} cases need {program}. Install it, or choose other cases.")
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.validate:
            return validate(cases, Path(scratch))
        return measure(cases, Path(scratch), receipts=arguments.receipts)


if __name__ == "__main__":
    sys.exit(not main())
