"""The local provider, with a toy network in place of torch: a token is a character."""

import asyncio
import threading
import uuid
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage

from doggedly.base.errors import ProviderError
from doggedly.base.settings import Settings
from doggedly.models.local.generation import Writer
from doggedly.models.local.model import LocalModel
from doggedly.models.model import Request, Tokens
from doggedly.models.names import Name

END = 0


class Toy:
    window = 1024
    stop_tokens = (END,)

    def __init__(self, follow, can_rewind=True):
        self.follow, self.can_rewind = follow, can_rewind
        self.cache, self.passes, self.loads = [], 0, 0

    def load_weights(self):
        self.loads += 1

    def encode(self, turns):
        return [ord(c) for turn in turns for c in turn["content"]]

    def decode(self, tokens):
        return "".join(map(chr, tokens))

    def grammar(self, schema):
        return Exactly(schema["const"]) if "const" in schema else None

    def clear(self):
        self.cache = []

    def rewind(self, count):
        assert self.can_rewind and count > 0
        del self.cache[-count:]

    def read(self, tokens, last):
        self.passes += 1
        self.cache += tokens
        return [self.follow(self.cache[: len(self.cache) - back]) for back in reversed(range(last))]

    def pick(self, scores, temperature, allowed):
        return scores if allowed is None or allowed[scores] else allowed.index(1)


class Exactly:
    def __init__(self, text):
        self.left = [ord(c) for c in text]

    def compute_logit_bias(self):
        return bytes(token == self.left[0] for token in range(128))

    def consume_token(self, token):
        return token == self.left.pop(0)

    def is_stopped(self):
        return not self.left


def erratic(text):
    """Depends on all of the text, so a stale cache shows, and repeats itself, so drafts are tried."""
    number = zlib.crc32(bytes(text))
    return END if number % 41 == 0 else 1 + number % 2


def local(network, **settings):
    return LocalModel(Name("local", uuid.uuid4().hex), Settings(**settings), lambda _: network)


def ask(text, max_output=100, **options):
    return Request(role="coder", messages=[HumanMessage(text)], max_output=max_output, **options)


@pytest.mark.slow
@given(
    st.lists(st.tuples(st.lists(st.integers(1, 2), min_size=1), st.integers(1, 40)), max_size=4),
    st.sampled_from([0, 600]),
    st.booleans(),
)
def test_drafts_and_the_cache_never_change_a_reply(requests, shared, can_rewind):
    writer = Writer(Toy(erratic, can_rewind))
    for ending, limit in requests:
        prompt, expected = [1] * shared + ending, []
        while len(expected) < limit and (token := erratic(prompt + expected)) != END:
            expected.append(token)
        written = writer.write(prompt, limit, 0, None, lambda: False)
        assert (written.tokens, written.finish) == (expected, "length" if len(expected) == limit else "stop")


def test_copied_text_takes_few_passes():
    network = Toy(lambda text: text[-100])
    prompt = list(range(1, 101))
    assert Writer(network).write(prompt, 99, 0, None, lambda: False).tokens == prompt[:99]
    assert network.passes <= 10


async def test_one_load_and_a_shared_prefix():
    network = Toy(lambda text: END if text[-1] == ord("!") else ord("!"))
    model = local(network)
    assert not (await model.info()).tools
    assert network.loads == 0
    first, second = await asyncio.gather(model.send(ask("shared one")), model.send(ask("shared two")))
    assert (first.text, first.finish, second.text, network.loads) == ("!", "stop", "!", 1)
    assert {first.tokens, second.tokens} == {Tokens(input=10, output=1, cache_read=n) for n in (0, 7)}
    assert model.cost(first.tokens) is None


async def test_limits():
    model = local(Toy(lambda text: 65), window=4096)
    assert (await model.info()).window == 1024
    assert (await model.send(ask("x", 5))).finish == "length"
    assert (await model.send(ask("x" * 950))).finish == "overflow"
    with pytest.raises(ProviderError) as caught:
        await model.send(ask("x" * 1020))
    assert caught.value.action == "shrink"
    with pytest.raises(ProviderError, match="--edit-format whole"):
        await model.send(ask("x", tools=[{}]))


async def test_a_schema_constrains_the_reply_or_else_is_described():
    network = Toy(lambda text: END)
    model = local(network)
    reply = await model.send(ask("x", schema={"const": "{}"}))
    assert (reply.text, reply.finish) == ("{}", "stop")
    await model.send(ask("x", schema={"title": "Odd"}))
    assert '"Odd"' in network.decode(network.cache)


async def test_cancelling_stops_the_writing():
    started, release = threading.Event(), threading.Event()

    def follow(text):
        started.set()
        assert release.wait(30)
        return END if text[0] == ord("b") else 65

    network = Toy(follow)
    model = local(network)
    task = asyncio.create_task(model.send(ask("a")))
    await asyncio.to_thread(started.wait, 30)
    task.cancel()
    await asyncio.wait([task])
    release.set()
    assert (await model.send(ask("b"))).finish == "stop"
    assert network.passes == 2


async def test_a_failed_load_is_explained_and_tried_anew():
    networks = iter([None, Toy(erratic)])

    def load(name):
        if network := next(networks):
            return network
        raise OSError("no such repository")

    model = LocalModel(Name("local", "flaky"), Settings(), load)
    with pytest.raises(ProviderError, match=r"Cannot load local:flaky.*no such repository"):
        await model.info()
    assert (await model.info()).window == 1024
