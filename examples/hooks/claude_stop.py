#!/usr/bin/env python3
"""A stop hook for Claude Code: judges the work with `doggedly verify`, and hands a bad verdict back.

Its other arguments go to `doggedly verify`. It answers in JSON, and never exits with 2, which would block.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

MOST_HAND_BACKS = 3
ADVICE = (
    "`doggedly verify` did not accept the work. Fix what its receipt names, without weakening or removing a "
    "test. If the receipt asks for something that is wrong here, change nothing and tell the user why."
)


def answer(event, flags, time_limit):
    folder = event["cwd"]
    root = Path(git(folder, "rev-parse", "--show-toplevel").rstrip("\n"))
    memory = Path(git(folder, "rev-parse", "--absolute-git-dir").rstrip("\n"), "doggedly-stop-hook.json")
    last = json.loads(memory.read_text()) if memory.exists() else {}
    work = fingerprint(root, [event["session_id"], flags])
    if work == last.get("work"):
        return {}  # Nothing was edited since the last verdict, so there is nothing new to say.
    hand_backs = last.get("hand_backs", 0) if event.get("stop_hook_active") else 0
    code, text = verify(root, flags, time_limit)
    hand_back = code == 1 and hand_backs < MOST_HAND_BACKS
    draft = memory.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps({"work": work, "hand_backs": hand_backs + hand_back}))
    draft.replace(memory)
    if hand_back:
        return {"decision": "block", "reason": f"{ADVICE}\n\n{text}"}
    titles = {
        0: "doggedly:",
        1: f"doggedly has handed the work back {MOST_HAND_BACKS} times, and stops here:",
    }
    return {"systemMessage": f"{titles.get(code, 'doggedly could not judge the work:')}\n{text}"}


def verify(root, flags, time_limit):
    """0 or 1 and the receipt, or None and the reason why there is no verdict."""
    command = ["doggedly", "verify", "--uncommitted", "--allow-empty", *flags]
    try:
        done = run(command, root, timeout=time_limit)
    except subprocess.TimeoutExpired:
        return None, f"It took more than {time_limit:g} seconds."
    if done.returncode in (0, 1) and done.stdout.strip():
        return done.returncode, done.stdout.strip()
    return None, "\n".join(done.stderr.strip().splitlines()[-20:])


def fingerprint(root, more):
    """Changes with a commit, and with any edit to a file that git does not ignore."""
    status = git(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    paths = [root / entry[3:] for entry in status.split("\0") if entry]
    stamps = [(path.lstat().st_size, path.lstat().st_mtime_ns) for path in paths if os.path.lexists(path)]
    return hashlib.sha256(
        json.dumps([git(root, "rev-parse", "HEAD"), status, stamps, more]).encode()
    ).hexdigest()


def git(folder, *words):
    return run(["git", "--no-optional-locks", *words], folder, check=True).stdout


def run(command, folder, **options):
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8", "errors": "replace"}
    return subprocess.run(command, cwd=folder, **streams, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False, exit_on_error=False)
    # Below Claude Code's 600, so that the user hears why there is no verdict.
    parser.add_argument("--time-limit", type=float, default=570, metavar="SECONDS")
    try:
        arguments, flags = parser.parse_known_args()
        return answer(json.loads(sys.stdin.buffer.read()), flags, arguments.time_limit)
    except subprocess.CalledProcessError as error:
        problem = error.stderr.strip()
    except (argparse.ArgumentError, OSError) as error:
        problem = str(error)
    except (ValueError, KeyError, TypeError):
        problem = "Standard input must be the JSON of Claude Code's Stop event."
    return {"systemMessage": f"doggedly could not judge the work:\n{problem}"}


if __name__ == "__main__":
    print(json.dumps(main()))
