"""The loop that writes a reply, token by token.

A CPU takes about as long to check a dozen tokens as to write one, since both read all the weights once.
So when the reply starts to repeat earlier text, as a rewritten file does, the rest of that text is checked
as a draft. Every token is still the model's own choice.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from doggedly.base.text import Json
from doggedly.models.model import Finish

_READ_AT_ONCE = 256  # a cancellation waits for one such piece
_DRAFT = 15
_MATCHES = (8, 3)


class Grammar(Protocol):
    def compute_logit_bias(self) -> bytes:
        """Return a byte for each token, zero where it is not allowed."""

    def consume_token(self, token: int, /) -> bool: ...

    def is_stopped(self) -> bool: ...


class Network(Protocol):
    """A tokenizer, weights, and the cache of the tokens read so far."""

    window: int
    stop_tokens: Collection[int]
    can_rewind: bool

    def load_weights(self) -> None: ...

    def encode(self, turns: list[dict[str, str]]) -> list[int]: ...

    def decode(self, tokens: list[int]) -> str: ...

    def grammar(self, schema: Json) -> Grammar | None: ...

    def clear(self) -> None: ...

    def rewind(self, count: int) -> None: ...

    def read(self, tokens: list[int], last: int) -> Sequence[Any]:
        """Read tokens, and return the scores for what follows each of the `last` ones."""

    def pick(self, scores: Any, temperature: float, allowed: bytes | None) -> int: ...


@dataclass(frozen=True)
class Written:
    tokens: list[int]
    finish: Finish
    reused: int


class Writer:
    """Generates replies.

    It remembers what the network has read, so a prompt pays only for what is new. It is not thread-safe.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self._read: list[int] = []

    def write(
        self,
        prompt: list[int],
        limit: int,
        temperature: float,
        grammar: Grammar | None,
        cancelled: Callable[[], bool],
    ) -> Written:
        text = list(prompt)
        reused = self._keep_shared(text)
        finish: Finish | None = None
        while finish is None and not cancelled():
            unread = text[len(self._read) :]
            if len(unread) > _READ_AT_ONCE:
                self._feed(unread[:_READ_AT_ONCE], 1)
                continue
            room = limit - (len(text) - len(prompt))
            guesses = draft(text)[: room - 1] if self.network.can_rewind and len(text) > len(prompt) else []
            rows = self._feed(unread + guesses, len(guesses) + 1)
            for scores, guess in zip(rows, [*guesses, None], strict=True):
                finish = self._append(text, scores, temperature, grammar)
                if finish or text[-1] != guess:
                    break
            if finish is None and len(text) - len(prompt) >= limit:
                finish = "length"
            self._keep_shared(text)
        return Written(text[len(prompt) :], finish or "length", reused)

    def _append(
        self, text: list[int], scores: Any, temperature: float, grammar: Grammar | None
    ) -> Finish | None:
        token = self.network.pick(scores, temperature, grammar.compute_logit_bias() if grammar else None)
        if grammar and not grammar.consume_token(token):
            return "invalid"
        if token in self.network.stop_tokens:
            return "stop"
        text.append(token)
        return "stop" if grammar and grammar.is_stopped() else None

    def _feed(self, tokens: list[int], last: int) -> Sequence[Any]:
        read, self._read = self._read, []  # a failure leaves the cache half written
        rows = self.network.read(tokens, last)
        self._read = read + tokens
        return rows

    def _keep_shared(self, text: list[int]) -> int:
        """Forget what does not begin `text`, and its last token: reading that one gives the next scores."""
        pairs = zip(self._read, text[:-1], strict=False)
        shared = next((n for n, (a, b) in enumerate(pairs) if a != b), min(len(self._read), len(text) - 1))
        extra = len(self._read) - shared
        if not shared or (extra and not self.network.can_rewind):
            self.network.clear()
            shared = 0
        elif extra:
            self.network.rewind(extra)
        del self._read[shared:]
        return shared


def draft(text: list[int]) -> list[int]:
    """Guess the next tokens: those that followed the last time that the text's ending appeared."""
    for size in _MATCHES:
        ending = text[-size:]
        for end in range(len(text) - 1, size - 1, -1):
            if text[end - 1] == ending[-1] and text[end - size : end] == ending:
                return text[end : end + _DRAFT]
    return []
