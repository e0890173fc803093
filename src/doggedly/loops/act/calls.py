"""Running the calls of one reply."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from doggedly.core.context import Context
from doggedly.core.errors import ToolError
from doggedly.core.text import clip, one_line, storable
from doggedly.core.tool import RESULT_CHARS, Tool
from doggedly.core.validation import unknown
from doggedly.loops.act.dialects import MALFORMED, Call

_AT_ONCE = 16
_LOGGED = 1500


@dataclass(frozen=True)
class CallResult:
    call: Call
    text: str
    ok: bool
    ends: bool = False


@dataclass(frozen=True, kw_only=True)
class Caller:
    context: Context
    tools: dict[str, Tool]
    about: str
    limit: int
    """Characters in one result."""

    async def run(self, calls: Sequence[Call], *, earlier_failed: bool) -> list[CallResult]:
        """CallResults for the first calls, in order.

        It stops short of a later call that needs approval. That one then opens a step of its own, so
        waiting for a person neither cuts off nor repeats another call.
        """
        results: list[CallResult] = []
        for group in self._groups(calls):
            tool = self.tools.get(group[0].name)
            if any(result.ends for result in results):
                results += [_error(call, "Not run: an earlier call ended the work.") for call in group]
            elif tool and tool.ends and (earlier_failed or not all(result.ok for result in results)):
                results.append(_error(group[0], "Not run: an earlier call of this reply failed."))
            elif tool and tool.approve and results:
                break
            else:
                results += await self._together(group, len(results))
        return results

    def _groups(self, calls: Sequence[Call]) -> list[list[Call]]:
        groups: list[list[Call]] = []
        shared = False
        for call in calls:
            tool = self.tools.get(call.name)
            alone = tool is not None and (tool.ordered or tool.approve or tool.ends)
            if alone or not shared or len(groups[-1]) == _AT_ONCE:
                groups.append([])
            groups[-1].append(call)
            shared = not alone
        return groups

    async def _together(self, group: Sequence[Call], before: int) -> list[CallResult]:
        """A pause or a broken environment is raised only when every sibling has finished."""
        jobs = [self._one(call, number) for number, call in enumerate(group, before + 1)]
        results = []
        for result in await asyncio.gather(*jobs, return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
            results.append(result)
        for result in results:
            if result.ok and self.tools[result.call.name].logs:
                continue
            message = f"{self.about}{describe(result.call)} → {one_line(result.text, 80)}"
            await self.context.emit(
                "tool", message, tool=result.call.name, ok=result.ok, text=clip(result.text, _LOGGED)
            )
        return results

    async def _one(self, call: Call, number: int) -> CallResult:
        if MALFORMED in call.arguments:
            return _error(call, "The arguments were not a valid JSON object. Call the tool again.")
        tool = self.tools.get(call.name)
        if tool is None:
            known = list(self.tools)
            return _error(call, unknown("tool", call.name, known) if known else "There are no tools.")
        if tool.approve:
            return await self._with_approval(tool, call, number)
        return await self._call(tool, call, number)

    async def _with_approval(self, tool: Tool, call: Call, number: int) -> CallResult:
        if missing := [name for name in tool.parameters.get("required", []) if name not in call.arguments]:
            return _error(call, f"`{missing[0]}` is missing; add it.")
        detail = json.dumps(call.arguments, indent=2, ensure_ascii=False)
        question = f"{self.about}Run {describe(call)}?"
        answer = await self.context.ask(
            question, kind="tool", detail=detail, value=call.arguments, schema=tool.parameters
        )
        note = f" Their note: {answer.note}" if answer.note else ""
        if not answer.approved:
            return _error(call, f"A person refused this call, so it was not run. Do not try it again.{note}")
        if not isinstance(answer.value, dict):
            return _error(call, "Not run: a person edited the arguments into something not a JSON object.")
        result = await self._call(tool, replace(call, arguments=answer.value), number)
        if answer.value != call.arguments:
            edited = json.dumps(answer.value, ensure_ascii=False)
            return replace(result, text=f"A person changed the arguments to {edited}.{note}\n{result.text}")
        return replace(result, text=f"A person approved this.{note}\n{result.text}") if note else result

    async def _call(self, tool: Tool, call: Call, number: int) -> CallResult:
        async def effect() -> str:
            RESULT_CHARS.set(self.limit)  # each call is a task of its own
            return clip(self.context.services.secrets.mask(await tool.call(call.arguments)), self.limit)

        name = describe(call) if number == 1 else f"{describe(call)}, call {number}"
        try:
            result = await (self.context.once(name, effect) if tool.once or tool.approve else effect())
        except ToolError as error:
            return _error(call, storable(clip(str(error), self.limit)))
        return CallResult(call, storable(str(result)) or "(no output)", ok=True, ends=tool.ends)


def describe(call: Call) -> str:
    # Sorted, because stored arguments may come back in another order and this names an effect.
    pairs = (f"{k}={json.dumps(v, ensure_ascii=False, sort_keys=True)}" for k, v in call.arguments.items())
    return f"{call.name}({one_line(', '.join(sorted(pairs)), 160)})"


def _error(call: Call, text: str) -> CallResult:
    return CallResult(call, f"Error: {text}", ok=False)
