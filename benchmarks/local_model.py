"""How fast the `local` provider reads and writes: python -m benchmarks.local_model [NAME]"""

import argparse
import asyncio
import inspect
import json
import textwrap
import time

from langchain_core.messages import HumanMessage

from doggedly.base.settings import Settings
from doggedly.models.model import Model, Request
from doggedly.models.opening import open_model

CODE = inspect.getsource(textwrap.indent)
SCHEMA = {
    "title": "Verdict",
    "type": "object",
    "properties": {"verdict": {"enum": ["approve", "reject"]}, "notes": {"type": "string", "maxLength": 40}},
    "required": ["verdict", "notes"],
    "additionalProperties": False,
}


async def measure(model: Model, label: str, prompt: str, limit: int, schema: dict | None = None) -> None:
    request = Request(role="coder", messages=[HumanMessage(prompt)], max_output=limit, schema=schema)
    wall, cpu = time.perf_counter(), time.process_time()
    reply = await model.send(request)
    tokens = reply.tokens
    print(
        f"{label:12} read {tokens.input - tokens.cache_read:4}  reused {tokens.cache_read:4}  "
        f"wrote {tokens.output:4}  {time.perf_counter() - wall:6.1f} s  "
        f"{time.process_time() - cpu:6.1f} s of CPU  "
        f"{reply.finish:7} {json.dumps(reply.text[:90])}",
        flush=True,
    )


async def main(name: str) -> None:
    model = open_model(name, Settings())
    await measure(model, "load", "Hello", 1)
    rewrite = f"```python\n{CODE}```\nRepeat this code exactly, but rename `prefix` to `margin`."
    await measure(model, "read", rewrite, 1)
    await measure(model, "rewrite", rewrite, 96)
    await measure(model, "new text", "Tell a story.", 1)
    await measure(model, "new text", "Tell a story.", 24)
    await measure(model, "schema", "Review, in JSON with a verdict and notes: 2 + 2 = 4", 60, SCHEMA)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", help="a Hugging Face id or a folder")
    name = parser.parse_args().name
    asyncio.run(main(f"local:{name}" if name else "local"))
