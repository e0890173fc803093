"""The tokens that one tool may spend on one bug.

Tokens read and tokens written both count, as the server reports them. The part of a prompt that repeats the
start of the previous one does not count again: a server's cache makes it free, and a tool that holds one
growing conversation would otherwise pay for it on every call.
"""

import json
from os.path import commonprefix

_PARTS = ("tools", "system", "instructions", "messages", "input")
_CHARS_PER_TOKEN = 5  # on the generous side, so that a prompt which fits is seldom refused


class Allowance:
    def __init__(self, limit):
        self.limit, self.spent = limit, 0
        self._prompt, self._read = "", 0

    def affords(self, body):
        """Whether the prompt fits in what is left. Only the server can count it, so this is an estimate."""
        prompt = _prompt(json.loads(body))
        return self.spent + (len(prompt) - self._repeated(prompt)) // _CHARS_PER_TOKEN < self.limit

    def charge(self, body, read, written):
        """Exact for a conversation that grows. Where only a part repeats, its share of characters is used."""
        prompt = _prompt(json.loads(body))
        share = self._repeated(prompt) / (len(self._prompt) or 1)
        self.spent += max(read - round(self._read * share), 0) + written
        self._prompt, self._read = prompt, read

    def _repeated(self, prompt):
        return len(commonprefix([prompt, self._prompt]))  # noqa: RUF071 - text, not paths


def _prompt(request):
    return "\n".join(text for part in _PARTS for text in _texts(request.get(part)))


def _texts(value):
    """Without the marks for a cache, which move from call to call."""
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key != "cache_control"]
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [] if value is None else [str(value)]
