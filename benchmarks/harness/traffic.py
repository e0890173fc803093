"""How much a harness sends to a model, from the bodies of its chat-completion requests."""

import json
from os.path import commonprefix


def _compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def characters(bodies):
    """Whole bodies: messages, tool schemas, reply schemas and JSON's own punctuation."""
    return sum(len(_compact(body)) for body in bodies)


def cacheable_share(bodies):
    """The share of all prompts that repeats the start of an earlier one, in the order that a model reads."""
    prompts = [
        "".join(map(_compact, [*body.get("tools", ()), body.get("response_format"), *body["messages"]]))
        for body in bodies
    ]
    repeated = sum(
        max((len(commonprefix([prompt, earlier])) for earlier in prompts[:place]), default=0)  # noqa: RUF071
        for place, prompt in enumerate(prompts)
    )
    return repeated / sum(map(len, prompts))
