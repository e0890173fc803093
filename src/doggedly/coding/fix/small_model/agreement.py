"""A few examples pass a lot of wrong code. Versions that behave alike on other inputs are likelier right."""

from collections import Counter

from doggedly.base.encoding import decode
from doggedly.base.text import digest, plural
from doggedly.coding import new_code
from doggedly.coding.fix import attempts
from doggedly.coding.fix.candidates import behaviour, probes, seeds
from doggedly.coding.fix.state import Attempt, FixState
from doggedly.runtime.context import Context


def votes(tried: list[Attempt]) -> Counter[str]:
    return Counter(attempt["behaviour"] for attempt in tried if "behaviour" in attempt)


async def compare(state: FixState, context: Context) -> FixState:
    """Closes an attempt that passes its tests: as accepted once enough others agree with it."""
    results = await _results(state, context)
    own = digest(results)[:12]
    counted = votes(state["attempts"])
    counted[own] += 1
    rival = max((count for other, count in counted.items() if other != own), default=0)
    if counted[own] - rival >= state["job"]["agree"]:
        alike = f" and behaved alike on {plural(len(results), 'other input')}" if results else ""
        note = f"{plural(counted[own], 'version')} passed the tests{alike}."
        return attempts.accepted(state) | {"notes": [*state["notes"], note]}
    why = "other versions behave differently on other inputs" if rival else "too few other versions do"
    headline = f"It passes the tests, but is not confirmed: {why}."
    update = await attempts.failed(state, context, headline, "", score=1)
    update["attempts"][-1]["behaviour"] = own
    return update


async def _results(state: FixState, context: Context) -> list[str]:
    job = state["job"]
    repository = await context.services.repository(job["repo"])
    tests = (await repository.read(state["tests"], [new_code.TEST_FILE])).get(new_code.TEST_FILE, b"")
    imports = [f"from {new_code.module_name(job['files'][0])} import *"]
    script = behaviour.script(imports, probes.variations(seeds.of_new_code(decode(tests))))
    return [outcome.digest for outcome in await behaviour.observe(context, job, state["commit"], script)]
