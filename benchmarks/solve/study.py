"""What each part of `solve` gives a small model, worked out on the replies that the run itself drew."""

from benchmarks.solve.calls import code_in
from benchmarks.solve.problems import is_right, run_python
from doggedly.agents.solve import examples
from doggedly.loops.fix.small_model import completion, sampling
from doggedly.proof import new_code

_MORE = 2

# A stand-in for pytest, which would take most of the time to start.
_RUNNER = """
import math, signal, sys, types
class approx:
    def __init__(self, value): self.value = value
    def __eq__(self, other):
        several = isinstance(self.value, (list, tuple))
        pairs = zip(self.value, other, strict=True) if several else [(self.value, other)]
        return all(math.isclose(a, b, rel_tol=1e-6) for a, b in pairs)
sys.modules["pytest"] = types.SimpleNamespace(approx=approx)
signal.alarm(5)
import test_solution
for name, test in list(vars(test_solution).items()):
    if name.startswith("test_example"):
        try:
            test()
        except Exception:
            print("failed", name)
print("ended")
"""


async def failing(code, tests):
    """The places of the tests that fail."""
    source = new_code.runnable(new_code.as_tests(tests), [new_code.SOLUTION])
    done = await run_python({"solution.py": code, new_code.TEST_FILE: source, "run.py": _RUNNER}, "run.py")
    lines = done.output.splitlines()
    if "ended" not in lines:
        return list(range(len(tests)))
    return [int(line.split()[1].rpartition("_")[2]) - 1 for line in lines if line.startswith("failed test_")]


def _prompt(task, tests, plain=False):
    return sampling.asking_for_code(task, new_code.as_tests(tests), plain=plain)


async def _version(model, problem, tests, system, turns, number, index=None):
    index = number if index is None else index
    reply = await model.ask(system, turns, temperature=sampling.temperature(number), index=index)
    code = completion.standing_alone(code_in(reply), problem["prompt"])
    fails = await failing(code, tests)
    return {"code": code, "fails": fails, "right": await is_right(problem, code)}


async def versions(model, problem, tests, count):
    system, turns = _prompt(problem["prompt"], tests)
    return [await _version(model, problem, tests, system, turns, number) for number in range(count)]


async def _of_the_run(model, problem, tests, count):
    return [
        await _version(
            model, problem, tests, *_prompt(problem["prompt"], tests, not made), max(made - 1, 0), made
        )
        for made in range(count)
    ]


async def tests_for(model, problem, drafts=1):
    if found := examples.examples(problem["prompt"]):
        return found
    system, turns = sampling.conversation("sample_tests", task=problem["prompt"].strip())
    index = max(drafts - 1, 0)
    reply = await model.ask(system, turns, temperature=sampling.temperature(index), index=index, limit=300)
    return sampling.assertions_in(reply)


async def from_the_run(model, problem, attempts, calls):
    """What simpler rules would have delivered and claimed. It makes no new call."""
    tests = await tests_for(model, problem, calls - attempts)
    made = await _of_the_run(model, problem, tests, attempts) if tests else []
    if not made:
        return {}
    passing = next((each for each in made if not each["fails"]), None)
    always = set.intersection(*(set(each["fails"]) for each in made))
    excused = next((each for each in made if set(each["fails"]) == always != set(range(len(tests)))), None)
    return {
        "first": made[0]["right"],
        "any": any(each["right"] for each in made),
        "passing": passing and passing["right"],
        "last": made[-1]["right"],
        "distrust": None if passing or examples.examples(problem["prompt"]) else excused and excused["right"],
    }


async def with_more_calls(model, problem):
    """Two arms that the product does not take: repairs of a failed first attempt, and a plan before it."""
    task, tests = problem["prompt"], await tests_for(model, problem)
    system, turns = _prompt(task, tests)
    (first,) = await versions(model, problem, tests, 1)
    plan = await model.ask(
        "You are the planner. Give the approach to the task in two or three short sentences, without code.",
        [f"{task.strip()}\n\nWhat is the approach?"],
        limit=80,
    )
    planned = [*turns[:-1], f"{turns[-1]}\n\nThe plan:\n{plan.partition('```')[0].strip()}"]
    found = {
        "direct": first["right"],
        "planned": (await _version(model, problem, tests, system, planned, 0))["right"],
    }
    if first["fails"] and examples.examples(task):
        repairs = [first]
        while len(repairs) <= _MORE and (last := repairs[-1])["fails"]:
            feedback = "These tests do not pass:\n" + "\n".join(tests[n][-1] for n in last["fails"][:3])
            again = [*turns, *sampling.correction(last["code"], feedback)]
            repairs.append(await _version(model, problem, tests, system, again, len(repairs)))
        fresh = (await versions(model, problem, tests, _MORE + 1))[1:]
        for name, made in (("repaired", repairs[1:]), ("resampled", fresh)):
            found[name] = next((each["right"] for each in made if not each["fails"]), False)
            found[f"{name} the same"] = sum(each["code"] == first["code"] for each in made)
    return found
