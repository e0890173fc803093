"""What the JavaScript runners share: getting `inside/preload.cjs` into node, and reading its errors."""

import json
import re
import shlex

from doggedly.core.ports.sandbox import Completed
from doggedly.core.ports.tests import Result
from doggedly.core.text import one_line
from doggedly.runners import events
from doggedly.runners.runner import Job

_HEADLINE = re.compile(r"\s*(?:\w*Error\b[^:]{0,40}:|Cannot find module)")
_FOREIGN_FRAME = re.compile(r"\s*at .*(?:node:|node_modules|<anonymous>\)|index \d+\))|Node\.js v")
_SYNTAX = re.compile(r"SyntaxError|Failed to parse|Transform failed|Parse failure|RollupError")
_MISSING_EXPORT = re.compile(r"does not provide an export|Named export .* not found")
_PLACE = re.compile(r"[^\s(]{1,500}?\.[cm]?[jt]sx?(?=:)")


def quoted(job: Job, script: str) -> str:
    """One of our scripts, as NODE_OPTIONS wants it."""
    return json.dumps(str(job.exchange / "_doggedly" / script), ensure_ascii=False)


async def run_with_preload(job: Job, runner: str, options: str = "") -> Completed:
    """The shim puts NODE_OPTIONS back when a package's script has replaced it."""
    events.install(job, runner)
    ours = shlex.quote(f"--require {quoted(job, 'preload.cjs')} {options}")
    extend = f'case "$NODE_OPTIONS" in *_doggedly*) ;; *) export NODE_OPTIONS={ours}" $NODE_OPTIONS";; esac'
    job.shim("node", f'{extend}\nexec "$real" "$@"')
    return await job.execute(prelude=extend)


def explain(result: Result) -> None:
    """Lead with the error and its values, drop the runner's own frames, and tell whose fault it is."""
    if "message" not in result:
        return
    lines = [
        line for line in result["message"].splitlines() if line.strip() and not _FOREIGN_FRAME.match(line)
    ]
    start = next((index for index, line in enumerate(lines) if _HEADLINE.match(line)), 0)
    end = next(
        (i for i in range(start + 1, len(lines)) if re.match(r"\s*(?:at |>? *\d+ \|)", lines[i])), None
    )
    headline = one_line(" ".join(lines[start:end][:12]), 300) or "Failed"
    trace = lines[:start] + (lines[end:] if end else lines[start + 12 :])
    place = _PLACE.search("\n".join(line for line in lines if "node_modules" not in line))
    own = place is not None and place[0] == result["file"]
    syntax = result.get("unloaded") and _SYNTAX.search(headline) and not _MISSING_EXPORT.search(headline)
    undefined = re.search(r"\S+ is not defined", headline)
    if own and (syntax or undefined):
        result["broken"] = True
    result["message"] = "\n".join([headline, *trace[:12]])
