"""Runs a benchmark, shows its output, and keeps it as benchmarks/results/NAME.txt.

    python -m benchmarks.recording NAME -- COMMAND...

The file says what ran, when, on which commit and on what machine. Local folders are replaced by neutral
words. It is written however the command ends, and the exit code is the command's.
"""

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
RESULTS = CHECKOUT / "benchmarks" / "results"


def record(command, file):
    """Returns the command's exit code. One that cannot start leaves an earlier file as it was."""
    header = {
        "Command": shlex.join(command),
        "Date": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "Commit": _commit(),
        "CPU": _cpu_model(),
        "Cores available": len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count(),
        "Python": platform.python_version(),
    }
    load = os.getloadavg()[0]
    output, code = _run(command)
    header["Load average"] = f"{load:.1f} at the start, {os.getloadavg()[0]:.1f} at the end"
    header["Exit code"] = code
    text = "".join(f"{name}: {value}\n" for name, value in header.items()) + "\n" + output
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(without_local_paths(text, command), encoding="utf-8")
    return code


def without_local_paths(text, command):
    """Of any other absolute path that the command names, only the last part stays."""
    named = (Path(word.rpartition("=")[2]) for word in command)
    words = {path.parent: "<folder>" for path in named if path.is_absolute()}
    words |= {Path(folder): "<tmp>" for folder in ("/tmp", tempfile.gettempdir())}
    words |= {Path(sys.prefix): "<venv>"} if sys.prefix != sys.base_prefix else {}
    words |= {Path.home(): "<home>", CHECKOUT: "<checkout>", Path(sys.executable): "python"}
    spellings = {str(form): word for path, word in words.items() for form in (path, path.resolve())}
    spellings.pop("/", None)
    longest_first = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.])({longest_first})(?![\w-])", lambda found: spellings[found[1]], text)


def _run(command):
    # Through a pipe, Python would hold its output back until the end.
    env = os.environ | {"PYTHONUNBUFFERED": "1"}
    lines = []
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        try:
            for line in child.stdout:
                lines.append(line.decode(errors="replace"))
                print(lines[-1], end="", flush=True)
        except KeyboardInterrupt:
            lines.append("Interrupted.\n")
    return "".join(lines), child.wait()


def _commit():
    def git(*words):
        return subprocess.run(["git", *words], cwd=CHECKOUT, capture_output=True, text=True).stdout.strip()

    changed = git("status", "--porcelain", "--", ".", ":!benchmarks/results")
    commit = git("rev-parse", "--short=12", "HEAD") or "unknown"
    return f"{commit}, with uncommitted changes" if changed else commit


def _cpu_model():
    with suppress(OSError):
        if found := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return found[1]
    return platform.processor() or platform.machine()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND")
    options = parser.parse_args()
    if not re.fullmatch(r"\w[\w.-]*", options.name):
        parser.error("NAME is made of letters, digits, dots, dashes and underscores.")
    if not options.command:
        parser.error("Name the benchmark's command after --.")
    try:
        sys.exit(record(options.command, RESULTS / f"{options.name}.txt"))
    except OSError as error:
        parser.error(f"Nothing was recorded: {error}")


if __name__ == "__main__":
    main()
