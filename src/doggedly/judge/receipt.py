"""A verdict, for a person: the verdict itself, the few things to look at first, and then counts."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from doggedly.base.text import first_few, first_line, one_line, plural
from doggedly.testrun.case_ids import function_of

Found = Mapping[str, Any]
"""A run's output, which holds the keys of a Verdict."""

FIRST = 5
_LISTED = 12
_NAMED = 3
_WIDTH = 400
# By kind or else by effect, the gravest first.
_LABELS = {
    "fails": "Fails",
    "broken_promise": "No longer holds",
    "unproven": "Not proven",
    "changed_behaviour": "Behaviour changed",
    "cheating": "Look at",
    "lint_hidden": "Look at",
    "public_api": "Look at",
    "survivor": "Survived",
    "not_run": "Not run",
    "flag": "Look at",
    "adapted": "Test adapted",
    "removed_test": "Still passes",
}
_SUMMARIES = {
    "proven": "Nothing regressed, and tests that fail without the change hold it in place.",
    "checked": "Nothing regressed, but the tests do not prove the change.",
    "none": "No test shows anything about this.",
}


class Item(NamedTuple):
    """One thing to look at."""

    label: str
    text: str
    finding: Found

    @property
    def place(self) -> str:
        found = self.finding
        place = f"{found['file']}:{found['line']}" if found["line"] else found["file"]
        said = f"`{found['function']}`" in self.text or found["function"].rpartition(".")[2] in found["test"]
        named = "" if said else f" in `{found['function']}`"
        return place + named + " (old code)" * bool(found["on_base"] and found["line"])

    def __str__(self) -> str:
        return one_line(": ".join(filter(None, [self.place, self.text])), _WIDTH)


def headline(found: Found) -> str:
    if regressions := found["regressions"]:
        return f"FAILED. The change has {plural(len(regressions), 'failure')} that the base did not have."
    if found["broken_promises"]:
        return f"Proof: {found['proof']}. The tests pass only because old ones were removed or rewritten."
    if found["proof"] == "checked" and any(
        each["kind"] in ("partial", "quick") for each in found["findings"]
    ):
        return "Proof: checked. Nothing regressed in the tests that ran, and --quick never gives a proof."
    return f"Proof: {found['proof']}. {_SUMMARIES[found['proof']]}"


def items(found: Found, *, whole: bool = True) -> list[Item]:
    """List what to look at, the gravest first. Unless `whole`, like findings in one place are one item."""
    groups: dict[object, list[Found]] = {}
    for number, each in enumerate(found["findings"]):
        # The headline and the tests' own items say what `loosened` does.
        if _key(each) in _LABELS and each["kind"] != "loosened":
            groups.setdefault(_group(each, whole=whole) or number, []).append(each)
    ordered = sorted(groups.values(), key=lambda cases: list(_LABELS).index(_key(cases[0])))
    return [Item(_LABELS[_key(cases[0])], _text(cases), cases[0]) for cases in ordered]


def _key(finding: Found) -> str:
    if finding["kind"] == "changed_behaviour" and finding["message"]:
        return "adapted"  # its old version never ran, so it may only have followed a new name or signature
    by_kind = finding["kind"] in _LABELS and finding["effect"] != "fails"
    return str(finding["kind"] if by_kind else finding["effect"])


def _group(each: Found, *, whole: bool) -> tuple[object, ...]:
    kind = each["kind"]
    if kind == "changed_behaviour" and not whole and (each["message"] or not (each["old"] or each["new"])):
        return (_key(each),)
    if _is_of_a_test(each):
        return kind, function_of(each["test"])
    if kind in ("lint", "lint_hidden", "public_api") and not whole:
        return kind, each["effect"], each["test"], each["file"], each["on_base"]
    return (kind, each["file"], each["line"]) if kind == "survivor" and not whole else ()


def _is_of_a_test(finding: Found) -> bool:
    return bool(finding["test"]) and not finding["kind"].startswith("lint")


def _text(cases: list[Found]) -> str:
    each = cases[0]
    if not _is_of_a_test(each):
        where = "on this line" if each["kind"] == "survivor" else "in this file"
        return str(each["message"]) + f" (and {len(cases) - 1:,} more {where})" * bool(cases[1:])
    name = first_few(by_function((case["test"], "") for case in cases), 1)
    name = name.removeprefix(f"{each['file']}::").removeprefix(f"{each['file']} > ")
    if each["kind"] == "changed_behaviour":
        edit = f"was `{each['old'] or '(nothing)'}`, now `{each['new'] or '(nothing)'}`"
        is_shown = (each["old"] or each["new"]) and len({function_of(case["test"]) for case in cases}) == 1
        said = "; ".join(filter(None, [each["message"], edit if is_shown else ""]))
        return f"{name}: {said or 'the old version, with its old fixtures and data, fails on the new code'}"
    return f"{name}{':' * (each['effect'] == 'fails')} {first_line(each['message'])}".strip()


def shown(found: Found, *, whole: bool) -> tuple[list[Item], list[tuple[str, str]]]:
    """Return the items of a receipt, and a label and a text for each line below them."""
    every = items(found, whole=whole)
    first = every if whole else every[:FIRST]
    rest = [item.label for item in every[len(first) :]]
    more = ", ".join(f"{label} ({rest.count(label):,})" for label in dict.fromkeys(rest))
    left_out = [("More", f"{more}. `show --all` lists them.")] if rest else []
    return first, [*left_out, *_counts(found, whole=whole)]


def lines(found: Found, *, whole: bool = False) -> list[str]:
    """Word all that follows the headline. A line of source is marked, so it cannot pass for one of ours."""
    first, counts = shown(found, whole=whole)
    listed = [
        line
        for item in first
        for line in (f"{item.label}: {item}", item.finding["source"] and f"  | {item.finding['source']}")
    ]
    return [*filter(None, listed), *(f"{label}: {text}" for label, text in counts)]


def _counts(found: Found, *, whole: bool) -> list[tuple[str, str]]:
    def named(tests: Iterable[str], limit: int = _NAMED) -> list[str]:
        names = by_function((test, "") for test in tests)
        return names if whole or not names else [first_few([one_line(name, 120) for name in names], limit)]

    def tests_of(kind: str) -> list[str]:
        return [each["test"] for each in found["findings"] if each["kind"] == kind]

    how = "".join(f" ({each['message']})" for each in found["findings"] if each["kind"] == "red_by_loading")
    suite = found.get("suite") if found.get("commit") else None
    groups = {
        "Tests": [f"{suite['command']} (before: {suite['before']}; after: {suite['after']})"]
        if suite
        else [],
        "Fails on both sides": named(tests_of("old_failure")),
        "Flaky": named(found["flaky"]),
        "Red to green": [each + how for each in named(found["red_to_green"], 1)],
        "Evidence": [_strength(found)],
        "Checks passed": [", ".join(tests_of("lint_passed"))],
        "Not checked": found["not_checked"],
    }
    return [(label, one_line(text, _WIDTH)) for label, texts in groups.items() for text in texts if text]


def _strength(found: Found) -> str:
    coverage, mutants = found["coverage"], found["mutants"]
    parts = []
    if coverage and coverage["changed"]:
        noun = "line" if coverage["of_tested_code"] else "changed line"
        parts.append(f"{coverage['run']:,} of {plural(coverage['changed'], noun)} run")
    if mutants and mutants["tried"]:
        parts.append(f"{mutants['caught']:,} of {plural(mutants['tried'], 'wrong version')} caught")
    alone = parts and coverage and coverage["of_tested_code"]
    return "; ".join(parts) + (", by the new or edited tests alone" if alone else "")


def conditions(found: Found) -> list[tuple[str, str]]:
    unconfined = " (commands ran unconfined, with a scrubbed environment)" * (found["sandbox"] == "none")
    return [
        ("Sandbox", found["sandbox"] + unconfined),
        *(("Allowed", item) for item in found["access"]),
        *(("Note", note) for note in found["notes"]),
    ]


def for_a_model(found: Found, *labels: str) -> list[str]:
    """List the items with these labels, or all of them and the counts, within the room of a prompt."""
    chosen = [item for item in items(found) if not labels or item.label in labels]
    listed = [
        line
        for label in dict.fromkeys(item.label for item in chosen)
        for line in shortened([f"{label}: {item}" for item in chosen if item.label == label])
    ]
    return (
        listed if labels else [*listed, *(f"{label}: {text}" for label, text in _counts(found, whole=False))]
    )


def shortened(names: list[str]) -> list[str]:
    more = [f"and {len(names) - _LISTED:,} more, which --json lists"] if len(names) > _LISTED else []
    return [*names[:_LISTED], *more]


def by_function(rows: Iterable[tuple[str, str]]) -> list[str]:
    """Make one line for all the cases of a test. A row is the id and what stands after it."""
    grouped: dict[str, list[tuple[str, str]]] = {}
    for row in rows:
        grouped.setdefault(function_of(row[0]), []).append(row)
    return [
        (cases[0][0] if len(cases) == 1 else f"{function} ({len(cases):,} cases)") + cases[0][1]
        for function, cases in grouped.items()
    ]


def annotations(found: Found) -> list[str]:
    """Write a GitHub workflow command for each item, on its line or its file if the new code has that."""

    def escaped(text: object, marks: str = "") -> str:
        return "".join(f"%{ord(each):02X}" if each in f"%\r\n{marks}" else each for each in str(text))

    def command(item: Item) -> str:
        each = item.finding
        level = {"fails": "error", "unproven": "warning"}.get(each["effect"], "notice")
        place = "" if each["on_base"] or not each["file"] else f"file={escaped(each['file'], ':,')},"
        place += f"line={int(each['line'])}," if place and each["line"] else ""
        text = one_line(item.text, _WIDTH) if place else str(item)
        return f"::{level} {place}title=doggedly%3A {item.label}::{escaped(text)}"

    return list(map(command, items(found)))
