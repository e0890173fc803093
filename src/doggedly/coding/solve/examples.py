"""The examples in a task's own words, as tests. A person wrote them, so they can be trusted."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterator

from doggedly.coding.python_syntax import parse_python

_MAX_EXAMPLES = 100
_MAX_LINE = 2000
_CALL = re.compile(r"(?<![\w.])[A-Za-z_]\w*\(")
_GIVES = re.compile(
    r"`?\s*(?:#\s*)?(?:==?>|-+>|==?|[➞→⇒]"
    r"|(?:should |must |will )?(?:returns?|gives?|yields?|equals?|is|be)\b)\s*`?"
)
# Around an example, these words suggest that it tells what happens, or what must not.
_DOUBTFUL = re.compile(
    r"\b(?:wrong(?:ly)?|incorrect(?:ly)?|bug(?:gy|s)?|broken|currently|now|today|instead|but|however|rather"
    r"|used to|at (?:the moment|present)|mistake(?:nly)?|unexpected(?:ly)?|expected|never|no longer|whereas"
    r"|(?:al)?though|it (?:should|must|ought)|should(?:n't| not| have)|(?:must|does|do) not"
    r"|(?:mustn|doesn|don)'t|fails?)\b",
    re.IGNORECASE,
)
_ERROR = re.compile(r"(\w+(?:Error|Exception))\b")


def examples(task: str) -> list[list[str]]:
    """Find the examples in a task, each as the lines of one test."""
    lines = [line.strip() for line in task.splitlines() if len(line) <= _MAX_LINE]
    found = _doctests(lines)
    for line in lines:
        if not line.startswith(("def ", "async def ")):
            found += [
                [check] for check in _stated(line.removeprefix(">>>")) if not _DOUBTFUL.search(_prose(line))
            ]
    # Two results for one call: one of them is what it does now.
    calls = Counter(
        check.rpartition(" == ")[0]
        for (check, *rest) in map(list, dict.fromkeys(map(tuple, found)))
        if not rest
    )
    found = [example for example in found if len(example) > 1 or calls[example[0].rpartition(" == ")[0]] < 2]
    return [list(example) for example in dict.fromkeys(map(tuple, found))][:_MAX_EXAMPLES]


def _prose(line: str) -> str:
    """Remove string literals and the names of functions, which may hold any word, from a line."""
    return re.sub(r"""(?<!\w)'[^']*'|"[^"]*"|\w+\(""", " ", line)


def _doctests(lines: list[str]) -> list[list[str]]:
    """Turn `>>>` examples into tests. Once one changes something, the rest share its test."""
    found: list[list[str]] = []
    shared: list[str] = []
    for index, line in enumerate(lines):
        if not line.startswith(">>>") or (tree := parse_python(code := line[3:].strip())) is None:
            continue
        shown = list(_until_prompt(lines[index + 1 : index + 30]))
        check = _check(tree, shown)
        if check and not shared:
            found.append(check)
        elif check or not (shown or list(_stated(code)) or "import *" in code):
            shared += check or [code]
    checks = any(line.startswith(("assert", "with")) for line in shared)
    return [*found, shared] if checks else found


def _until_prompt(lines: list[str]) -> Iterator[str]:
    for line in lines:
        if not line or line.startswith((">>>", '"""', "'''", "```")):
            return
        yield line


def _check(tree: ast.Module, shown: list[str]) -> list[str] | None:
    if len(tree.body) != 1 or not isinstance(tree.body[0], ast.Expr) or not shown:
        return None
    expression = ast.unparse(tree.body[0])
    if shown[0].startswith("Traceback") and (error := _ERROR.match(shown[-1])):
        return [f"with pytest.raises({error[1]}):", f"    {expression}"]
    for end in range(len(shown), 0, -1):
        if not expression.startswith("print(") and (value := _literal("\n".join(shown[:end]))):
            return [_equals(expression, value)]
    return None


def _stated(line: str) -> Iterator[str]:
    """Yield an assertion for each `f(1) == 2`, `f(1) -> 2`, `f(1) returns 2` and the like."""
    position = 0
    while start := _CALL.search(line, position):
        position = start.end()
        call = _call_at(line, start.start())
        if call and (gives := _GIVES.match(line, start.start() + len(call))):
            position = gives.end()
            if not hasattr(builtins, start[0][:-1]) and (value := _leading_literal(line[position:])):
                yield _equals(ast.unparse(ast.parse(call)), value)


def _call_at(line: str, start: int) -> str | None:
    """The call that starts there, if all its arguments are literals."""
    for close in re.finditer(r"\)", line[start:]):
        text = line[start : start + close.end()]
        if (tree := parse_python(text)) and isinstance(
            call := getattr(tree.body[0], "value", None), ast.Call
        ):
            arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
            return text if all(_literal(ast.unparse(argument)) for argument in arguments) else None
    return None


def _leading_literal(text: str) -> str | None:
    """A literal that ends the sentence or the clause: in "2 * n" or "3 items" the number is no result."""
    ends = [
        match.start() for match in re.finditer(r"[`;#]|[,.](?:\s|$)|\s(?:and|because|since)\s|\s\(|$", text)
    ]
    return next(filter(None, (_literal(text[:end]) for end in ends)), None)


def _literal(text: str) -> str | None:
    text = {"true": "True", "false": "False"}.get(text.strip(), text.strip())
    tree = parse_python(text)
    if tree is None or len(tree.body) != 1 or not isinstance(tree.body[0], ast.Expr):
        return None
    try:
        value = ast.literal_eval(tree.body[0].value)
    except (ValueError, TypeError, RecursionError, MemoryError):
        return None
    return None if value is ... else ast.unparse(tree.body[0].value)


def _equals(expression: str, value: str) -> str:
    wanted = ast.literal_eval(value)
    numbers = wanted if isinstance(wanted, list | tuple) else [wanted]
    inexact = any(isinstance(each, float) for each in numbers) and all(
        isinstance(each, int | float) for each in numbers
    )
    compared = isinstance(
        getattr(ast.parse(expression).body[0], "value", None), ast.Call | ast.Name | ast.Attribute
    )
    left = expression if compared else f"({expression})"
    return f"assert {left} == pytest.approx({value})" if inexact else f"assert {left} == {value}"
