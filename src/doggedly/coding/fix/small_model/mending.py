"""A weak model mends a bug one function at a time."""

import asyncio
from itertools import accumulate

from doggedly.base.encoding import decode
from doggedly.base.errors import ToolError
from doggedly.base.text import CHARS_PER_TOKEN, clip, storable
from doggedly.coding import repo_map
from doggedly.coding.editing import edits, whole_format
from doggedly.coding.editing.guards import unmasked
from doggedly.coding.fix.author import Turn, all_hints, applied, unusable
from doggedly.coding.fix.small_model import failures, fault_ranking, missing_names, spectrum
from doggedly.coding.fix.small_model.functions import Function
from doggedly.coding.fix.small_model.sampling import ask, conversation
from doggedly.coding.fix.state import FixState, draw, model_attempts
from doggedly.git.repository import Repository
from doggedly.judge.paths import is_test
from doggedly.runtime.context import Context

_MAX_FILES = 3
_MAX_MEASURED_FILES = 200
_MAX_MEASURED_CHARS = 1_000_000
_MAX_FUNCTION = 4000
_MAX_SUSPECTS = 3


async def mend_function(context: Context, state: FixState) -> Turn | None:
    """A bug that tests already show. None when no single function is worth a try."""
    job, start, made = state["job"], state["tests"], draw(state)
    repository = await context.services.repository(job["repo"])
    test = await _failing_test(repository, state)
    clues = f"{job['description']}\n{' '.join(job['files'])}\n{test}"
    sources = await _sources(repository, state, clues)
    found = await _suspects(context, state, sources, clues)
    # Each suspect has two tries in turn. After those, and on the last attempt, the coder gets whole files.
    suspects = found[:_MAX_SUSPECTS]
    if made >= 2 * len(suspects) or 0 < model_attempts(state["attempts"]) == job["attempts"] - 1:
        return None
    function = suspects[made // 2]
    system, turns = conversation(
        "sample_fix",
        task=clip(job["description"].strip(), 1000),
        function=function,
        test=clip(test, 600),
        error=failures.error(state["symptom"]),
        line=failures.line_in(function, state["symptom"]),
        missing=missing_names.find(function.path, sources, state["symptom"]),
        again=made % 2,
        hints=all_hints(state),
    )
    longest = 100 + len(function.shown + function.purpose) // CHARS_PER_TOKEN
    reply = await ask(context, job, "coder", system, turns, made % 2, longest)
    if turn := unusable(reply, start):
        return turn
    try:
        blocks, _ = whole_format.parse(reply.text, [function.path])
    except ToolError:
        blocks = []
    # It may have mended a neighbour instead, which it knows from the failure.
    near = [function, *(other for other in found if other.path == function.path)]
    versions = [each.replaced(block.content) for each in near for block in reversed(blocks) if not block.path]
    versions += [function.with_imports_of(block.content) for block in blocks if not block.path]
    if not any(versions):
        return await applied(repository, start, reply, [function.path])
    previous = (await repository.read(start, [function.path]))[function.path]
    try:
        data = edits.rewrite(
            previous, await unmasked(repository, [start], previous, next(filter(None, versions)))
        )
    except ToolError as error:
        return Turn(commit=start, said=reply.text, problem=str(error))
    return Turn(commit=await repository.write(start, {function.path: data}))


async def _failing_test(repository: Repository, state: FixState) -> str:
    test = state["target"]["red"][0]
    path, is_named, _ = test.partition("::")
    source = (await repository.read(state["tests"], [path])).get(path) if is_named else None
    return storable(failures.failing_test(test, decode(source), state["symptom"])) if source else ""


async def _sources(repository: Repository, state: FixState, clues: str) -> dict[str, str]:
    """The Python files to search, those first that the failure points to."""
    ranked = await repo_map.rank(repository, state["tests"], f"{clues}\n{state['symptom']}")
    paths = [path for path, _ in ranked if path.endswith(".py") and not is_test(path)]
    files = await repository.read(state["tests"], paths[:_MAX_MEASURED_FILES])
    texts = [(path, decode(files[path])) for path in paths if path in files]
    before = accumulate((len(text) for _, text in texts), initial=0)
    # A file with bytes that cannot be shown could not be written back as it was.
    return {
        path: text
        for (path, text), size in zip(texts, before, strict=False)
        if size < _MAX_MEASURED_CHARS and storable(text) == text
    }


async def _suspects(context: Context, state: FixState, sources: dict[str, str], clues: str) -> list[Function]:
    lines = await spectrum.measure(context, state, sources) if sources else {}
    if any(lines.values()):
        found = await asyncio.to_thread(fault_ranking.from_spectrum, sources, state["symptom"], clues, lines)
    else:
        likeliest = dict(list(sources.items())[:_MAX_FILES])
        found = fault_ranking.from_text(likeliest, state["symptom"], clues)
    return [function for function in found if len(function.shown) <= _MAX_FUNCTION]
