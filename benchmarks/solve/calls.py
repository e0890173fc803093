"""A model whose replies in plain text are kept in a file, so that several runs can share them."""

import ast
import json
import re
from collections import Counter

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from doggedly.base.settings import Settings
from doggedly.base.text import digest
from doggedly.coding.fix.small_model.sampling import asking_for_code
from doggedly.coding.python_syntax import parse_python
from doggedly.models.model import Reply, Request, Tokens
from doggedly.runtime.role_models import profile_of

_BLOCK = re.compile(r"```[\w ]*\n(.*?)(?:```|\Z)", re.DOTALL)
_SMALL_REPLY = 800


def is_weak(info):
    return profile_of("coder", info, Settings()).weak


class Kept:
    def __init__(self, model, path):
        self._model, self._path, self._asked = model, path, Counter()
        self.info, self.cost, self.close = model.info, model.cost, model.close

    async def send(self, request):
        if request.tools:
            return await self._model.send(request)
        texts = [message.text for message in request.messages]
        system = texts.pop(0) if request.messages[0].type == "system" else None
        asked = digest([texts, system, request.temperature])
        key = digest([asked, self._asked[asked]])
        self._asked[asked] += 1
        lines = self._path.read_text(encoding="utf-8").splitlines() if self._path.exists() else []
        kept = next((json.loads(line) for line in lines if key in line and line.endswith("}")), None)
        if kept is None:
            reply = await self._model.send(request)
            tokens = [reply.tokens.input, reply.tokens.output]
            kept = {"key": key, "text": reply.text, "finish": reply.finish, "tokens": tokens}
            with self._path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(kept) + "\n")
        tokens = Tokens(input=kept["tokens"][0], output=kept["tokens"][1])
        return Reply(message=AIMessage(kept["text"]), finish=kept["finish"], tokens=tokens)

    async def ask(self, system, turns):
        info = await self.info()
        messages = [(AIMessage if place % 2 else HumanMessage)(text) for place, text in enumerate(turns)]
        request = Request(
            role="coder",
            messages=[*([SystemMessage(system)] if system else []), *messages],
            max_output=_SMALL_REPLY if is_weak(info) else info.max_output,
            temperature=0,
        )
        return (await self.send(request)).text


async def one_greedy_call(model, problem):
    """The baseline, with the words of a small model's first attempt. Examples that it adds cannot fail it."""
    code = code_in(await model.ask(*asking_for_code(problem["prompt"], "", plain=True)))
    if not (tree := parse_python(code)):
        return code
    tree.body = [node for node in tree.body if not isinstance(node, ast.Assert | ast.Expr)]
    return ast.unparse(tree)


def code_in(reply):
    blocks = _BLOCK.findall(reply) or [reply]
    return next((block for block in blocks if "def " in block), blocks[0])
