"""Running one version of Python code on some calls, to see what it does."""

import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from doggedly.coding.fix.state import FixTask
from doggedly.runtime.context import Context
from doggedly.sandbox.environment import in_folder

_PROBE = "_doggedly_probe.py"
_TIMEOUT = 60
_OPAQUE = ("raises", "None", "an object", "varies")

# Prints a line for each call. Its digest is only of what every right version would have in common.
_SCRIPT = """\
import contextlib, hashlib, io, os, signal, sys, types

def plain(value):
    if isinstance(value, (int, float)):
        return format(value + 0.0, ".6g") if abs(value) < 1e6 or isinstance(value, float) else hex(value)
    if isinstance(value, (list, tuple, types.GeneratorType)):
        return [plain(each) for each in value]
    if isinstance(value, (set, dict)):
        return sorted(repr(plain(each)) for each in (value.items() if isinstance(value, dict) else value))
    return repr(value) if isinstance(value, (str, bytes, type(None))) else "an object"

def late(*_):
    raise SystemExit

def outcome(call):
    signal.setitimer(signal.ITIMER_PROF, 0.3)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            value = eval(call, names)
            value = list(value) if isinstance(value, types.GeneratorType) else value
            common = plain(value)
        shown = common if common == "an object" else ascii(value)[:80]
        return hashlib.sha256(ascii(common).encode()).hexdigest()[:8], shown
    except SystemExit:
        return "raises", "raises SystemExit, or takes too long"
    except BaseException as error:
        return "raises", "raises " + type(error).__name__
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)

signal.signal(signal.SIGPROF, late)
sys.path[1:1] = [os.path.abspath(folder) for folder in {folders!r}]
names = {{}}
for line in {imports!r}:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(Exception):
        exec(line, names)
for call in {calls!r}:
    first = outcome(call)
    steady = first[0] == "raises" or first[0] == outcome(call)[0]
    print("result", *(first if steady else ("varies", "varies")), flush=True)
"""


class Outcome(NamedTuple):
    digest: str
    shown: str

    @property
    def telling(self) -> bool:
        """A plain value. Two versions that only raise, or return objects, may differ unseen."""
        return not self.shown.startswith(_OPAQUE)


def script(imports: Sequence[str], calls: Sequence[str], folders: Sequence[str] = ()) -> str:
    return _SCRIPT.format(imports=list(imports), calls=list(calls), folders=list(folders))


def outcomes(output: str) -> list[Outcome]:
    rows = [line.split(" ", 2) for line in output.splitlines() if line.startswith("result ")]
    return [Outcome(*row[1:]) for row in rows if len(row) == 3]


async def observe(context: Context, job: FixTask, commit: str, source: str) -> list[Outcome]:
    """`source` comes from `script`. There are fewer outcomes than calls if the code hangs or crashes."""
    repository, environment = await context.services.repository(job["repo"]), job["environment"]
    path = posixpath.join(environment.get("folder", ""), _PROBE)
    tree = await repository.export(job["name"], await repository.write(commit, {path: source.encode()}))
    command = in_folder(f'"$(command -v python || command -v python3)" {_PROBE}', environment)
    return outcomes((await context.services.sandbox.run(command, tree, environment, timeout=_TIMEOUT)).output)
