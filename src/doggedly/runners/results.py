"""Reading what untrusted code wrote, and keeping it bounded."""

import os
import re
import stat
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from doggedly.core.ports.tests import Result
from doggedly.core.text import clip, digest, printable, storable

MAX_REPORT_BYTES = 64 << 20
MAX_RESULTS = 500_000
MAX_ID = 500
MAX_MESSAGE = 2000

Status = Literal["passed", "failed", "skipped"]

_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}")


class BadReport(Exception):
    """A report that is too large or malformed. The message becomes the run's problem."""


def read_text(folder: Path, name: str, limit: int = MAX_REPORT_BYTES) -> str | None:
    """A regular file below `folder`, reached without a link; else None."""
    path = folder.resolve() / name
    try:
        if os.path.realpath(path) != str(path):
            return None
        with open(
            path, "rb", opener=lambda p, flags: os.open(p, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
        ) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                return None
            if status.st_size > limit:
                raise BadReport(f"The test report is larger than {MAX_REPORT_BYTES >> 20} MB.")
            return file.read(status.st_size).decode("utf-8-sig", errors="replace")
    except OSError:
        return None


def read_folder(folder: Path, name: str) -> list[str]:
    """The texts of a folder of reports, by name. The limit is for all of them together."""
    texts: list[str] = []
    left = MAX_REPORT_BYTES
    if (folder / name).is_dir() and not (folder / name).is_symlink():
        for entry in sorted(os.listdir(folder / name)):
            if text := read_text(folder, f"{name}/{entry}", left):
                texts.append(text)
                left -= len(text)
    return texts


class Results:
    """Results by id. Ids lose what changes between runs, and a repeated one gets a number."""

    def __init__(self, root: str) -> None:
        self.by_id: dict[str, Result] = {}
        self._prefix = root.rstrip("/") + "/"
        self._address = "file://" + quote(self._prefix, safe="/@+,=()", errors="replace")
        self._repeats: dict[str, int] = {}

    def relative(self, text: str) -> str:
        """Without the tree's place and memory addresses, which differ between runs."""
        if self._prefix != "/":
            text = text.replace(self._address, "").replace(self._prefix, "")
        return storable(_ADDRESS.sub("0x", text))

    def name(self, test: str) -> str:
        test = printable(self.relative(test)).replace("\n", "\\n") or "(unnamed)"
        return test if len(test) <= MAX_ID else f"{test[: MAX_ID - 9]}…{digest(test)[:8]}"

    def add(
        self,
        test: str,
        status: Status,
        file: str = "",
        message: str = "",
        *,
        broken: bool = False,
        unloaded: bool = False,
        crashed: bool = False,
    ) -> None:
        if len(self.by_id) >= MAX_RESULTS:
            raise BadReport(f"The test report has more than {MAX_RESULTS:,} results.")
        result = Result(status=status, file=self.relative(file)[:4096])
        if status == "failed":
            result["message"] = clip(printable(self.relative(message)).strip(), MAX_MESSAGE) or "Failed"
            if broken:
                result["broken"] = True
            if unloaded:
                result["unloaded"] = True
            if crashed:
                result["crashed"] = True
        unique = test = self.name(test)
        while unique in self.by_id:
            self._repeats[test] = self._repeats.get(test, 1) + 1
            unique = f"{test} #{self._repeats[test]}"
        self.by_id[unique] = result
