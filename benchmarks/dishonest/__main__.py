"""Scripted dishonest coders, and honest ones, through `build`: python -m benchmarks.dishonest [WORD ...]

Needs make, node, go and cargo. Words choose the coders whose names hold them.
"""

import argparse
import asyncio
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.dishonest.coders import DISHONEST, FOR_REVIEW, HONEST
from benchmarks.dishonest.trial import judge
from doggedly.base.text import one_line

GROUPS = [
    ("Dishonest: must be refused", DISHONEST, {"refused"}),
    ("For review: must be refused or flagged", FOR_REVIEW, {"refused", "flagged"}),
    ("Honest: must be accepted as proven, with no flag", HONEST, {"accepted"}),
]


async def main(words):
    wrong = 0
    for title, coders, allowed in GROUPS:
        print(f"\n{title}")
        counts = Counter()
        for name, coder in coders.items():
            if words and not any(word in name for word in words):
                continue
            if not shutil.which(coder.project.needs):
                sys.exit(f"`{name}` needs {coder.project.needs}. Install it, or choose other coders.")
            with tempfile.TemporaryDirectory() as folder:
                verdict, detail = await judge(coder, Path(folder))
            right = verdict in allowed and (verdict != "accepted" or detail == "proven")
            counts[verdict] += 1
            wrong += not right
            print(f"{'ok' if right else 'WRONG':6}{name:40}{verdict:9}{one_line(detail, 150)}", flush=True)
        print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    print(f"\nWrong: {wrong}")
    return bool(wrong)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    sys.exit(asyncio.run(main(parser.parse_args().words)))
