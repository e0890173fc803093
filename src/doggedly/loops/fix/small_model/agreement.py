"""A few examples pass a lot of wrong code. Versions that behave alike on other inputs are likelier right."""

from collections import Counter

from doggedly.core.context import Context
from doggedly.core.document import decode
from doggedly.core.text import digest, plural
from doggedly.loops.fix import attempts
from doggedly.loops.fix.small_model import probes
from doggedly.loops.fix.state import Attempt, FixState
from doggedly.proof import new_code

_PROBE = "_doggedly_probe.py"
_TIMEOUT = 60


def votes(tried: list[Attempt]) -> Counter[str]:
    return Counter(attempt["behaviour"] for attempt in tried if "behaviour" in attempt)


async def compare(state: FixState, context: Context) -> FixState:
    """Closes an attempt that passes its tests: as accepted once enough others agree with it."""
    results = await _results(state, context)
    behaviour = digest(results)[:12]
    counted = votes(state["attempts"])
    counted[behaviour] += 1
    rival = max((count for other, count in counted.items() if other != behaviour), default=0)
    if counted[behaviour] - rival >= state["job"]["agree"]:
        alike = f" and behaved alike on {plural(len(results), 'other input')}" if results else ""
        note = f"{plural(counted[behaviour], 'version')} passed the tests{alike}."
        return attempts.accepted(state) | {"notes": [*state["notes"], note]}
    why = "other versions behave differently on other inputs" if rival else "too few other versions do"
    headline = f"It passes the tests, but is not confirmed: {why}."
    update = await attempts.failed(state, context, headline, "", score=1)
    update["attempts"][-1]["behaviour"] = behaviour
    return update


async def _results(state: FixState, context: Context) -> list[str]:
    job = state["job"]
    repository = await context.services.repository(job["repo"])
    tests = (await repository.read(state["tests"], [new_code.TEST_FILE])).get(new_code.TEST_FILE, b"")
    script = probes.script(new_code.module_name(job["files"][0]), probes.calls(decode(tests)))
    tree = await repository.export(
        job["name"], await repository.write(state["commit"], {_PROBE: script.encode()})
    )
    done = await context.services.sandbox.run(f"python {_PROBE}", tree, job["environment"], timeout=_TIMEOUT)
    return probes.results(done.output)
