"""Reading the errors of JavaScript tests."""

import re

from doggedly.core.ports.tests import Result
from doggedly.core.text import one_line

_HEADLINE = re.compile(r"\s*(?:\w*Error\b[^:]{0,40}:|Cannot find module)")
_FOREIGN_FRAME = re.compile(r"\s*at .*(?:node:|node_modules|<anonymous>\)|index \d+\))|Node\.js v")
_SYNTAX = re.compile(r"SyntaxError|Failed to parse|Transform failed|Parse failure|RollupError")
_MISSING_EXPORT = re.compile(r"does not provide an export|Named export .* not found")
_PLACE = re.compile(r"[^\s(]{1,500}?\.[cm]?[jt]sx?(?=:)")
# Many assertion libraries throw a plain Error, so its words and the place that threw it must tell.
_ASSERTION = re.compile(
    r"(?:\w*(?:Assert(?:ion)?|Expectation)Error\b|(?:Error: )?(?:expect[.(]|assert[.(]|[Ee]xpected "
    r"|Snapshot |promise (?:resolved|rejected) ))"
)
_LIBRARY = re.compile(
    r"node_modules/(?:@vitest/(?:expect|snapshot)|@testing-library|chai|expect|sinon|supertest)\b"
)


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
    if not _is_assertion(headline, result):
        result["crashed"] = True
    result["message"] = "\n".join([headline, *trace[:12]])


def _is_assertion(headline: str, result: Result) -> bool:
    if _ASSERTION.match(headline):
        return True
    # A plain Error that the test itself throws is an assertion written by hand.
    thrower = re.search(r"(?m)^\s+at .*", result["message"])
    by_hand = thrower and (_LIBRARY.search(thrower[0]) or f"{result['file']}:" in thrower[0])
    deliberate = headline.startswith("Error: ") and not re.search("(?i)time(?:d )?out", headline)
    return bool(by_hand and deliberate and not result.get("unloaded"))
