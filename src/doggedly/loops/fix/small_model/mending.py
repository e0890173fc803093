"""A weak model mends a bug one function at a time."""

from doggedly.core.context import Context
from doggedly.core.document import decode
from doggedly.core.errors import ToolError
from doggedly.core.ports.workspace import Repository
from doggedly.core.text import CHARS_PER_TOKEN, clip, storable
from doggedly.editing import edits, whole_format
from doggedly.loops.fix.author import Turn, all_hints, applied, unusable
from doggedly.loops.fix.small_model import functions
from doggedly.loops.fix.small_model.sampling import ask, conversation
from doggedly.loops.fix.state import FixState, model_attempts
from doggedly.proof.paths import is_test
from doggedly.retrieval import file_ranking

_MAX_FILES = 3
_MAX_FUNCTION = 4000
_MAX_SUSPECTS = 3


async def mend_function(context: Context, state: FixState) -> Turn | None:
    """A bug that tests already show. None when no single function is worth a try."""
    job, start, made = state["job"], state["tests"], model_attempts(state["attempts"])
    repository = await context.services.repository(job["repo"])
    test = await _failing_test(repository, state)
    found = await _suspects(repository, state, test)
    # Each suspect has two tries in turn. After those, and on the last attempt, the coder gets whole files.
    suspects = found[:_MAX_SUSPECTS]
    if made >= 2 * len(suspects) or (made and made + 1 == job["attempts"]):
        return None
    function = suspects[made // 2]
    system, turns = conversation(
        "sample_fix",
        task=clip(job["description"].strip(), 1000),
        function=function,
        test=clip(test, 600),
        error=clip(state["symptom"].partition("\n")[0], 400),
        hints=all_hints(state),
    )
    longest = 100 + len(function.shown) // CHARS_PER_TOKEN
    reply = await ask(context, "coder", system, turns, made % 2, longest)
    if turn := unusable(reply, start):
        return turn
    try:
        blocks, _ = whole_format.parse(reply.text, [function.path])
    except ToolError:
        blocks = []
    # It may have mended a neighbour instead, which it knows from the failure.
    near = [function, *(other for other in found if other.path == function.path)]
    versions = [each.replaced(block.content) for each in near for block in reversed(blocks) if not block.path]
    if not any(versions):
        return await applied(repository, start, reply, [function.path])
    previous = (await repository.read(start, [function.path]))[function.path]
    data = edits.rewrite(previous, next(filter(None, versions)))
    return Turn(commit=await repository.write(start, {function.path: data}))


async def _failing_test(repository: Repository, state: FixState) -> str:
    path, *names = state["target"]["red"][0].partition("[")[0].split("::")
    source = (await repository.read(state["tests"], [path])).get(path) if names else None
    return storable(functions.source_of(decode(source), names[-1])) if source else ""


async def _suspects(repository: Repository, state: FixState, test: str) -> list[functions.Function]:
    clues = f"{state['job']['description']}\n{' '.join(state['job']['files'])}\n{test}"
    ranked = await file_ranking.rank(repository, state["tests"], f"{clues}\n{state['symptom']}")
    paths = [path for path, score in ranked if score and path.endswith(".py") and not is_test(path)]
    files = await repository.read(state["tests"], paths[:_MAX_FILES])
    texts = {path: decode(files[path]) for path in paths if path in files}
    # A file with bytes that cannot be shown could not be written back as it was.
    sources = {path: text for path, text in texts.items() if storable(text) == text}
    found = functions.suspects(sources, state["symptom"], clues)
    return [function for function in found if len(function.shown) <= _MAX_FUNCTION]
