"""What a client's exception means for the gateway.

It goes by status and wording, since every client has its own classes, and those miss cases.
"""

import math
import os
import re
import time
from email.utils import parsedate_to_datetime
from typing import Any

from doggedly.base.errors import ProviderError
from doggedly.base.secrets import masked
from doggedly.base.text import one_line, printable
from doggedly.models.names import ENDPOINT_KEY, PROVIDERS, Endpoint, Name

_QUOTA = re.compile(
    r"insufficient_quota|enforced_spend_limit|credit balance|usage limits|insufficient (balance|credits)"
    r"|billing_hard_limit|billing_error|exceeded your current quota",
    re.IGNORECASE,
)
# Gemini says "exceeded your current quota" of a limit that is lifted within the minute too.
_BRIEF_QUOTA = re.compile(r"per.?minute|retry in \d|retryDelay|RESOURCE_EXHAUSTED", re.IGNORECASE)
_DAILY_QUOTA = re.compile(r"per.?day|limit: 0\b", re.IGNORECASE)
_RETRY_DELAY = re.compile(
    r"(?:(?:retry|try again) (?:in|after) |retryDelay\W+)((?:\d+(?:\.\d+)? ?(?:ms|[smh]))+)", re.IGNORECASE
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_BUSY = re.compile("overloaded|high demand|over capacity|throttl", re.IGNORECASE)
# After a 200, an error has only its name or its wording. The first that fits gives its status.
_STATUS_IN_A_STREAM = {
    429: r"rate.?limit|too.?many.?requests|throttl|slow_down|RESOURCE_EXHAUSTED",
    529: r"overloaded|server busy|no_capacity|service.?unavailable",
    413: r"request.too.large",
    401: r"authentication_error|invalid_api_key",
    403: r"permission_error",
    404: r"not_found_error|model_not_found",
    500: r"server_error|api_error|timeout_error|(internalServer|modelStreamError)Exception",
    400: r"invalid_request_error|validationException",
}
_MALFORMED_CALL = re.compile(
    "tool_use_failed|error parsing tool call|failed to (call a function|parse tool call)"
    "|tool call validation failed|json_validate_failed|output_parse_failed"
    "|invalid sequence as part of ToolUse",
    re.IGNORECASE,
)
_BLOCKED = re.compile(
    r"content (management|filtering) policy|ResponsibleAIPolicyViolation|(input|prompt|request) was flagged"
    r"|\b(invalid_prompt|content_filter|(bio|cyber)_policy|\w+_policy_violation)\b|Content Exists Risk"
)
# Google answers these with 400.
_BAD_KEY = re.compile("API_KEY_INVALID|API key (not valid|expired)")
_SIGN_IN = re.compile("Credential|GoogleAuthError|NoRegion|SSO|TokenRetrieval")
_NEVER_SENT = {
    "EndpointConnectionError",
    "ConnectTimeoutError",
    "ConnectError",
    "ConnectTimeout",
    "PoolTimeout",
    "ProxyError",
    "UnsupportedProtocol",
}
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|(prompt|input) (is )?too long|maximum context length"
    r"|exceeds? (the )?(model's )?(available |maximum )?context|longer than the (context|maximum model)"
    r"|context (length|window|size) (exceeded|of only)|tokens exceed the configured limit"
    r"|too large for model|input token count.{0,20} exceeds|maximum prompt length"
    r"|reduce the length of the messages",
    re.IGNORECASE,
)
_NO_TOOLS = re.compile(
    r"not support (tool|function)|tools? (use |calling )?(is |are )?not supported|requires --jinja"
    r"|enable-auto-tool-choice|support tool use",
    re.IGNORECASE,
)


def status_of(error: BaseException) -> int | None:
    """Return a failure's HTTP status, or the one that it would have had before the stream began."""
    text = _full_text(error)
    named = (status for status, words in _STATUS_IN_A_STREAM.items() if re.search(words, text, re.IGNORECASE))
    return _sent_status(error) or next(named, None)


def _sent_status(error: BaseException) -> int | None:
    """Find the status that the server sent, wherever the client has put it.

    Google's clients raise it as the cause's `code`, and Amazon's in a dictionary. OpenRouter sends it in the
    body of a 200, once its answer has begun.
    """
    body = _body(error)
    response = getattr(error, "response", None)
    amazons = (
        response.get("ResponseMetadata", {}).get("HTTPStatusCode") if isinstance(response, dict) else None
    )
    found = (
        getattr(error, "status_code", None),
        amazons,
        getattr(error, "code", None),
        getattr(error.__cause__, "code", None),
        body.get("code") if isinstance(body, dict) else None,
    )
    return next((int(status) for status in map(str, found) if re.fullmatch("[345][0-9][0-9]", status)), None)


def classify(error: Exception, name: Name, endpoint: Endpoint | None) -> ProviderError:
    status = status_of(error)
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    full = _full_text(error)
    who = f"{name} at {endpoint.shown}" if endpoint and not endpoint.official else str(name)
    said = f"{f'HTTP {status}: ' if _sent_status(error) else ''}{words_of(error)}"

    if _SIGN_IN.search(kinds) and name.provider in PROVIDERS and (fix := PROVIDERS[name.provider].sign_in):
        return ProviderError("stop", f"{who} cannot sign in ({said}). {fix}")
    if status == 401 or "Authentication" in kinds or _BAD_KEY.search(full):
        return ProviderError("stop", f"{who} did not accept the API key ({said}). {_key_fix(name, endpoint)}")
    brief = status == 429 and _BRIEF_QUOTA.search(full) and not _DAILY_QUOTA.search(full)
    wait = _retry_after(error, full)
    if status == 402 and wait is not None:  # OpenRouter: other calls in flight hold the credit
        return ProviderError("retry", f"{who} is not available ({said}).", retry_after=wait, busy=True)
    used_up = status == 429 and "Too many tokens per day" in full
    if status == 402 or used_up or (_QUOTA.search(full) and not brief):
        return ProviderError("wait_for_quota", f"{who} is out of quota ({said}). Add credit, then resume.")
    too_large = status == 429 and "Request too large" in full  # more than a whole minute's allowance
    if status == 413 or too_large or "ContextOverflow" in kinds or _OVERFLOW.search(full):
        return ProviderError("shrink", f"The prompt is too long for {who} ({said}).")
    if _NO_TOOLS.search(full):
        return no_tools(who)
    if status is None and "Timeout" in kinds:
        return ProviderError("retry", f"{who} timed out. If it is only slow, raise `request_timeout`.")
    if status is None and re.search("Connect|Transport|IncompleteStream", kinds):
        return ProviderError("retry", f"Cannot reach {who} ({said}). Check the server and the address.")
    busy = status in (429, 529) or (status in (None, 503) and bool(_BUSY.search(full)))
    if busy or status in (408, 409, 424) or (status or 0) >= 500 or getattr(error, "is_retryable", False):
        return ProviderError("retry", f"{who} is not available ({said}).", retry_after=wait, busy=busy)
    if status == 404:
        fix = f"Run: ollama pull {name.model}" if name.provider == "ollama" else _name_fix(endpoint)
        return ProviderError("stop", f"{who} was not found ({said}). {fix}")
    if status == 403:
        return ProviderError("stop", f"{who} denied access ({said}). {_key_fix(name, endpoint)}")
    if status:
        return ProviderError("stop", f"{who} refused the request ({said}). Check the model and its settings.")
    if endpoint is None:
        return ProviderError("stop", f"{who} raised {type(error).__name__}: {said}")
    return ProviderError("retry", f"{who} gave a reply that cannot be read ({said}). Check the address.")


def may_refuse_an_option(error: Exception) -> bool:
    return status_of(error) in (400, 403, 422) or _sent_status(error) in (500, 501)


def malformed_call(error: Exception) -> str | None:
    """Return the message if the error is the model's own bad call, which a retry would not mend.

    Ollama, Groq and Bedrock report those as errors.
    """
    return words_of(error) if _MALFORMED_CALL.search(_full_text(error)) else None


def content_filter_message(error: Exception) -> str | None:
    """Return a content filter's message. It refuses one prompt or reply, so it must not stop the run."""
    return words_of(error) if _BLOCKED.search(_full_text(error)) else None


def may_be_billed(error: BaseException) -> bool:
    """Tell whether the request may have reached a provider that worked on it, with nobody listening."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    kinds = {kind.__name__ for each in chain for kind in type(each).__mro__}
    broke_off = any(re.search("Timeout|ReadError|ProtocolError|IncompleteStream", kind) for kind in kinds)
    return broke_off and not kinds & _NEVER_SENT and status_of(error) is None


def no_tools(who: str) -> ProviderError:
    return ProviderError(
        "stop", f"{who} does not support tools. Pass --edit-format whole, or use a model that has them."
    )


def _name_fix(endpoint: Endpoint | None) -> str:
    if endpoint and not endpoint.official:
        return "Check the model's name and the address: an OpenAI-compatible one usually ends in /v1."
    return "Check the model's name."


def _key_fix(name: Name, endpoint: Endpoint | None) -> str:
    if endpoint is None:
        return "Check the key that the model was made with."
    if endpoint.key_variable:
        return f"Check {endpoint.key_variable}."
    if sign_in := PROVIDERS[name.provider].sign_in:
        return sign_in if endpoint.trusted else "Your credentials were not sent there. `send_key` allows it."
    own = PROVIDERS[name.provider].key_variables[0]
    if endpoint.trusted:
        return f"None was sent: set {own}."
    return f"None was sent: set {ENDPOINT_KEY}, or turn on `send_key` to send {own} there."


def _full_text(error: BaseException) -> str:
    return f"{error} {getattr(error, 'body', '')}"[:20_000]


def _body(error: BaseException) -> Any:
    """Find the server's JSON, wherever the client has put it."""
    found = (
        getattr(error, "body", None),
        getattr(error, "error", None),
        getattr(error.__cause__ or error, "details", None),
        *(argument for argument in error.args if isinstance(argument, dict)),
    )
    return next(filter(None, found), None)


def words_of(error: Exception) -> str:
    """Return the server's own sentence, without any key: some servers repeat the one they were sent."""
    # Of a response that failed, LangChain keeps only the repr of its error.
    failed = re.match(r"""ResponseError\(.*?message=(['"])(.*?)\1[,)]""", str(error))
    text = failed[2] if failed else _sentence(_body(error)) or str(error) or type(error).__name__
    variables = [ENDPOINT_KEY, *(name for known in PROVIDERS.values() for name in known.key_variables)]
    for key in sorted((os.environ.get(name, "").strip() for name in variables), key=len, reverse=True):
        if len(key) >= 4:
            text = text.replace(key, "[key]")
    return one_line(printable(masked(text, mask=lambda _: "[key]")), 300).rstrip(".")


def _sentence(body: Any) -> str:
    match body:
        case [first, *_]:
            return _sentence(first)
        case {"message": message, "metadata": {"raw": raw}}:  # OpenRouter, with its provider's answer
            return f"{message}: {raw}"
        case {"msg": message, "loc": [*place]}:  # Mistral
            return f"{message}: {'.'.join(map(str, place))}"
        case dict():
            return _sentence(body.get("error") or body.get("message") or body.get("detail"))
    return str(body or "")


def _retry_after(error: Exception, text: str) -> float | None:
    headers = getattr(getattr(error, "response", None), "headers", None) or {}
    if isinstance(body := _body(error), dict) and isinstance(body.get("headers"), dict):
        headers = {name.lower(): str(value) for name, value in body["headers"].items()}  # sent in a stream
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        value = headers.get(header, "")
        try:
            seconds = float(value) * unit
        except ValueError:
            try:
                seconds = parsedate_to_datetime(value).timestamp() - time.time()
            except (ValueError, OverflowError):
                continue
        if math.isfinite(seconds):
            return max(seconds, 0)
    if not (told := _RETRY_DELAY.search(text)):
        return None
    parts = re.findall(r"([\d.]+) ?([a-z]+)", told[1].lower())
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)
