"""The old and the new source of a test, found from its id."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import chain

from doggedly.base.encoding import decode, is_binary
from doggedly.base.text import one_line
from doggedly.ecosystems import language_of
from doggedly.git.changes import FileChange
from doggedly.judge.change import ChangedCode
from doggedly.testrun.case_ids import function_of

_ALIKE = 0.75
_KEPT_FILES = 256
_LONG_NAME = 6
_SHOWN = 100
_ONLY_NAMES = re.compile(r"(?:import|use|from \S+ import|class) [^*]*")
_CHECKS = re.compile(r"(?i)assert|expect|want|\.should|raises|equal")


@dataclass(frozen=True)
class Version:
    line: int
    text: str
    name: str
    groups: str = ""

    @property
    def title(self) -> list[str]:
        return re.findall(r"[A-Z]?[a-z\d]+", self.name)

    @cached_property
    def words(self) -> list[str]:
        """Count the words of the test, without its first line, which holds the name."""
        return re.findall(r"\w+", self.text.partition("\n")[2] or self.text)


class TestVersions:
    """The tests in the files that a change touches."""

    def __init__(self, changes: Sequence[FileChange]) -> None:
        self._changes = {change.path: change for change in changes}

    def touches(self, file: str) -> bool:
        return file in self._changes

    def old(self, test: str, file: str) -> Version | None:
        return self._find(test, file, new=False)

    def new(self, test: str, file: str) -> Version | None:
        return self._find(test, file, new=True)

    def same(self, test: str, file: str) -> bool:
        """Whether the test's own source is known to be as it was."""
        if not self.touches(file):
            return bool(file)
        old, new = self.old(test, file), self.new(test, file)
        return bool(old and new and old.text.split() == new.text.split())

    def edited(self, test: str, file: str) -> bool:
        """Whether the test's own source is known to be new or to have changed."""
        return self.new(test, file) is not None and not self.same(test, file)

    def is_same_example(self, test: str, file: str) -> bool:
        """Whether it is an example from a comment, in a file whose examples are as they were."""
        change, language = self._changes.get(file), language_of(file)
        if not change or not language or not language.is_example(test):
            return False
        return language.examples(decode(change.old or b"")) == language.examples(decode(change.new or b""))

    def only_tests_differ(self, file: str) -> bool:
        """Whether the file is as it was around its tests, so that a test with its old text is as it was."""
        change = self._changes.get(file)
        if change is None or change.old is None or change.new is None:
            return True
        old, new = (self._around_tests(file, new=each) for each in (False, True))
        # A new import or class alters nothing that was there.
        known = set(old)
        return [row for row in new if row in known or not _ONLY_NAMES.fullmatch(row)] == old

    def _around_tests(self, file: str, *, new: bool) -> list[str]:
        change, versions = self._changes[file], chain(*self._in_file(file, new=new).values())
        inside = {each.line + at for each in versions for at in range(each.text.count("\n") + 1)}
        rows = decode((change.new if new else change.old) or b"").split("\n")
        return [row for line, row in enumerate(rows, 1) if line not in inside and row.strip()]

    def successor(self, old: Version, candidates: Mapping[str, str], changed: ChangedCode) -> str | None:
        """Find, among new tests with their files, the old one under another name.

        Its text or its long name is nearly the same, or it uses the same changed functions, or it uses a new
        function and reads much like the old test of one that is gone.
        """
        subjects, was_of_gone = changed.names.intersection(old.words), not changed.gone.isdisjoint(old.words)
        scores = {}
        for test, file in candidates.items():
            if new := self.new(test, file):
                score = _likeness(old.words, new.words)
                follows = was_of_gone and not changed.come.isdisjoint(new.words)
                by_name = len(old.title) >= _LONG_NAME and _likeness(old.title, new.title) >= _ALIKE
                is_related = score >= _ALIKE / 2 and (follows or by_name)
                if score >= _ALIKE or is_related or (subjects and subjects.issubset(new.words)):
                    scores[test] = score
        return max(scores, key=scores.__getitem__, default=None)

    def expectations(
        self, test: str, old: Version | None, new: Version | None, others: Sequence[str]
    ) -> tuple[str, str]:
        """Find the lines that differ: in the test, or else in its data among the changed test files."""
        texts = [(old.text, new.text)] if old and new else []
        mentions = f"{test}\n{old.text if old else ''}"
        named = [path for path in others if path.rpartition("/")[2].partition(".")[0] in mentions]
        # Among several files, nothing else shows which one holds this test's expectation.
        likely = others if len(others) == 1 else named
        for change in filter(None, map(self._changes.get, likely)):
            if change.old is not None and not is_binary(change.old):
                sides = [decode(change.old), decode(change.new or b"")]
                # What other tests expect is not this one's. A table of cases lies outside them all.
                for is_new in (False, True):
                    for other in chain(*self._in_file(change.path, new=is_new).values()):
                        sides[is_new] = sides[is_new].replace(other.text, "")
                texts.append((sides[0], sides[1]))
        for before, after in texts:
            gone, come = _differing(before, after)
            if any(map(_code, (gone, come))):
                gone, come = _code(gone), _code(come)
            if gone or (come and old and before == old.text):
                # What a test checks says more than its name, and its name is shown already.
                names = [each.name for each in (old, new) if each]
                gone, come = (_most_telling(lines, names) for lines in (gone, come))
                return _from_first_difference(*(" ".join(dict.fromkeys(each)) for each in (gone, come)))
        return "", ""

    def _find(self, test: str, file: str, *, new: bool) -> Version | None:
        """Runners put files, classes and groups before a test's name, so the longest ending is meant."""
        by_name, whole = self._in_file(file, new=new), function_of(test)
        if not by_name:
            return None
        endings = (whole[start.start() :] for start in re.finditer(r"(?<!\w)", whole))
        if (name := next(filter(by_name.__contains__, endings), None)) is None:
            return None
        around = _words(whole.removeprefix(file).removesuffix(name))
        fitting = [each for each in by_name[name] if around.endswith(each.groups)]
        closest = max((each.groups for each in fitting), key=len, default="")
        # Where the id does not tell them apart, as for an inherited test, tests of one name count as one.
        meant = [each for each in fitting if each.groups == closest] or by_name[name]
        return replace(meant[0], text="\n".join(each.text for each in meant))

    def _in_file(self, file: str, *, new: bool) -> Mapping[str, list[Version]]:
        change = self._changes.get(file)
        return _versions(file, (change.new if new else change.old) or b"") if change else {}


@lru_cache(maxsize=_KEPT_FILES)
def _versions(file: str, data: bytes) -> Mapping[str, list[Version]]:
    source, language = decode(data), language_of(file)
    lines, found = source.split("\n"), dict[str, list[Version]]()
    for case in language.tests(source) if language else []:
        text, groups = "\n".join(lines[case.line - 1 : case.last_line]), _words(" ".join(case.groups))
        found.setdefault(case.name, []).append(Version(case.line, text, case.name, groups))
    return found


def _words(text: str) -> str:
    """Each runner has its own mark between the names in an id."""
    return "".join(f" {word}" for word in re.findall(r"\w+", text))


def _from_first_difference(old: str, new: str) -> tuple[str, str]:
    same = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), 0)
    start = same - _SHOWN // 4 if same > _SHOWN // 2 and max(len(old), len(new)) > _SHOWN else 0
    was, now = (one_line("…" * bool(start) + text[start:], _SHOWN) for text in (old, new))
    return was, now


def _code(lines: list[str]) -> list[str]:
    return [line for line in lines if not line.startswith(("#", "//", '"""'))]


def _most_telling(lines: list[str], names: list[str]) -> list[str]:
    body = [line for line in lines if not any(name in line for name in names)] or lines
    return [line for line in body if _CHECKS.search(line)] or body


def _likeness(one: list[str], other: list[str]) -> float:
    return SequenceMatcher(None, one[:2000], other[:2000], autojunk=False).ratio()


def _differing(before: str, after: str) -> tuple[list[str], list[str]]:
    old, new = ([line.strip() for line in text.split("\n") if line.strip()] for text in (before, after))
    kept = set(old) & set(new)
    return [line for line in old if line not in kept], [line for line in new if line not in kept]
