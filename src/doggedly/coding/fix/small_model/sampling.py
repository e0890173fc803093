"""Short requests to a weak model: a few assertions, or one new file."""

import re
from collections.abc import Sequence
from dataclasses import replace

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from doggedly.base.encoding import decode
from doggedly.base.text import CHARS_PER_TOKEN, clip, fenced
from doggedly.coding import new_code
from doggedly.coding.fix.author import PROMPTS, Turn, all_hints, applied, unusable
from doggedly.coding.fix.small_model import completion
from doggedly.coding.fix.state import FixState, FixTask, draw, model_role
from doggedly.coding.python_syntax import parse_python
from doggedly.models.model import Reply
from doggedly.runtime.context import Context

END_OF_BLOCK = "\n```\n\n"

_MAX_REPLY = 600
_MAX_EXAMPLES = 5


def temperature(made: int) -> float:
    """Its best guess first, and bolder ones once the likely ones have failed."""
    return 0 if not made else 0.8 if made < 4 else 1.0


def conversation(template: str, **values: object) -> tuple[str, list[str]]:
    """The system prompt, then a worked example, which keeps the reply short, and the request."""
    # Counted, so that the user's own text cannot add a turn.
    system, *turns = PROMPTS(template, **values).split("\n<turn>\n", 1 if values.get("plain") else 3)
    return system, turns


async def ask(
    context: Context, job: FixTask, role: str, system: str, turns: list[str], made: int, limit: int
) -> Reply:
    """Asks for one block of code. A weak model may go on to explain and rewrite it until it is cut off."""
    messages = [(AIMessage if index % 2 else HumanMessage)(text) for index, text in enumerate(turns)]
    reply = await context.services.gateway.call(
        model_role(job, role),
        await context.services.records.extend(None, [SystemMessage(system), *messages]),
        task=context.task,
        tools=(),
        schema=None,
        max_output=limit,
        temperature=temperature(made),
        stop=[END_OF_BLOCK],
    )
    return first_block(reply)


def first_block(reply: Reply) -> Reply:
    """The reply as far as the end of its first block, whether or not the server stopped there."""
    if reply.finish not in ("stop", "length"):
        return reply
    depth = 0
    for fence in re.finditer(r"^```(.*)", reply.text, re.MULTILINE):
        # One with a language opens a block, also inside a docstring.
        depth += 1 if fence[1].strip("` \r") or not depth else -1
        if not depth:
            return replace(reply, message=AIMessage(reply.text[: fence.end()]), finish="stop")
    if depth and reply.finish == "stop":  # the server leaves out the words at which it stops
        return replace(reply, message=AIMessage(f"{reply.text}\n```"))
    return reply


async def write_examples(context: Context, state: FixState) -> Turn:
    """One test for each assertion, so that a wrong one does not hide the others."""
    job = state["job"]
    repository = await context.services.repository(None)
    system, turns = conversation("sample_tests", task=job["description"].strip())
    reply = await ask(context, job, "tester", system, turns, state["drafts"], _MAX_REPLY // 2)
    if found := assertions_in(reply.text):
        tests = new_code.as_tests(found).encode()
        return Turn(commit=await repository.write(job["base"], {new_code.TEST_FILE: tests}))
    return unusable(reply, job["base"]) or await applied(repository, job["base"], reply, [new_code.TEST_FILE])


def assertions_in(reply: str) -> list[list[str]]:
    """None if they lean on variables. A reply that was cut off still has its whole lines."""
    if re.search(r"^\w+ = ", reply, re.MULTILINE):
        return []
    lines = [line for line in reply.split("\n")[:-1] if line.startswith("assert ")]
    return [[line] for line in dict.fromkeys(lines) if parse_python(line)][:_MAX_EXAMPLES]


async def write_file(context: Context, state: FixState) -> Turn:
    """New code, in one file. Two wordings give two best guesses before the random ones."""
    job, (path,) = state["job"], state["job"]["files"]
    repository = await context.services.repository(None)
    files = await repository.read(state["commit"], [path, new_code.TEST_FILE])
    tests = decode(files.get(new_code.TEST_FILE, b""))
    made = draw(state)
    system, turns = asking_for_code(
        job["description"], tests, plain=not made, show_tests=job["show_tests"], hints=all_hints(state)
    )
    if state["mend"] and path in files:
        turns += correction(decode(files[path]), state["feedback"])
    longest = _MAX_REPLY + len(job["description"]) // CHARS_PER_TOKEN
    reply = await ask(context, job, "coder", system, turns, max(made - 1, 0), longest)
    turn = unusable(reply, state["tests"]) or await applied(repository, state["tests"], reply, [path])
    if not (written := await repository.read(turn.commit, [path])):
        return turn
    tested = new_code.from_code(tests)
    code = completion.standing_alone(decode(written[path]), job["description"], tested)
    return Turn(commit=await repository.write(turn.commit, {path: code.encode()}))


def asking_for_code(
    task: str, tests: str, *, plain: bool, show_tests: bool = False, hints: Sequence[str] = ()
) -> tuple[str, list[str]]:
    return conversation(
        "sample_code",
        plain=plain,
        task=task.strip(),
        is_code="def " in task and parse_python(task) is not None,
        tests=clip(tests, 4000) if show_tests else "",
        names=[name for name in new_code.from_code(tests) if name not in task],
        hints=hints,
    )


def correction(code: str, feedback: str) -> list[str]:
    return [fenced(code, "python"), f"{clip(feedback, 1500)}\n\nWrite the code again, corrected."]
