"""Asking a server about its model. Any of these routes may be missing, so every answer is optional."""

import asyncio
import re
from dataclasses import replace
from typing import Any, Self

import httpx

from doggedly.base.errors import ProviderError
from doggedly.base.text import Json
from doggedly.models.limits import UNKNOWN_WINDOW, Limits
from doggedly.models.names import Endpoint

_TIMEOUT = 5
_OLLAMA_OWN_WINDOW = 4096
# In a list of models: vLLM, OpenRouter, Mistral, Groq.
_WINDOW_KEYS = ("max_model_len", "context_length", "max_context_length", "context_window")


class Probe:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._http = httpx.AsyncClient(
            headers={"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {},
            timeout=_TIMEOUT,
            trust_env=not endpoint.loopback,
            verify=endpoint.url.startswith("https"),  # loading certificates is slow
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def ask(self, url: str, body: Json | None = None) -> Json:
        """Return the JSON object at a URL, or `{}`. A server that is down is an error: it may yet start."""
        try:
            async with asyncio.timeout(_TIMEOUT):
                response = await self._http.request("POST" if body else "GET", url, json=body)
            answer = response.json() if response.is_success else {}
        except httpx.ConnectError:
            raise ProviderError(
                "retry", f"Cannot reach {self._endpoint.shown}. Start the server, or check the address."
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError, ValueError):
            return {}
        return answer if isinstance(answer, dict) else {}


async def ollama_limits(endpoint: Endpoint, model: str, wanted: int | None) -> Limits:
    """Ask Ollama for a model's limits. We choose the window, which costs memory, up to its trained size."""
    async with Probe(endpoint) as probe:
        shown = await probe.ask(f"{endpoint.root}/api/show", {"model": model})
    return replace(_from_show(shown, wanted, UNKNOWN_WINDOW), fixed=True)


async def compatible_limits(endpoint: Endpoint, model: str) -> Limits:
    """Ask an OpenAI-compatible server for a model's limits. Only one that says it is Ollama gets a POST."""
    async with Probe(endpoint) as probe:
        entries = await _entries(probe, f"{endpoint.root}/v1/models")
        if limits := _listed(entries, model):
            return limits
        props = await probe.ask(f"{endpoint.root}/props")  # llama.cpp
        if window := _size(props.get("default_generation_settings"), "n_ctx"):
            able = props.get("chat_template_caps")
            tools = not isinstance(able, dict) or able.get("supports_tools", True)
            # It serves its one model, whatever name is asked for.
            entry = entries.get(model) or next(iter(entries.values()), {})
            return Limits(window=window, tools=tools, parameters=_size(entry.get("meta"), "n_params"))
        if "version" in await probe.ask(f"{endpoint.root}/api/version"):
            shown = await probe.ask(f"{endpoint.root}/api/show", {"model": model})
            if shown:
                # Over these routes a request cannot choose the window.
                return _from_show(shown, None, _OLLAMA_OWN_WINDOW)
    return Limits()


async def listed_limits(endpoint: Endpoint, model: str) -> Limits | None:
    async with Probe(endpoint) as probe:
        return _listed(await _entries(probe, f"{endpoint.url}/models"), model)


async def _entries(probe: Probe, url: str) -> dict[str, Json]:
    listed = (await probe.ask(url)).get("data")
    if not isinstance(listed, list):
        return {}
    return {str(each.get("id")): each for each in listed if isinstance(each, dict)}


def _listed(entries: dict[str, Json], model: str) -> Limits | None:
    # OpenRouter has variants, such as :nitro.
    entry = entries.get(model) or entries.get(model.partition(":")[0], {})
    if not (window := next(filter(None, (_size(entry, key) for key in _WINDOW_KEYS)), None)):
        return None
    output = _size(entry, "max_completion_tokens") or _size(
        entry.get("top_provider"), "max_completion_tokens"
    )
    if not isinstance(takes := entry.get("supported_parameters"), list):
        return Limits(window=window, max_output=output)
    return Limits(window=window, max_output=output, tools="tools" in takes, thinks="reasoning" in takes)


def _from_show(shown: Json, wanted: int | None, default: int) -> Limits:
    facts = shown.get("model_info")
    keys = [key for key in facts if key.endswith(".context_length")] if isinstance(facts, dict) else []
    trained = _size(facts, min(keys, key=len)) if keys else None
    own = re.search(r"^num_ctx\s+([1-9]\d{2,8})\b", str(shown.get("parameters", "")), re.MULTILINE)
    window = wanted or (int(own[1]) if own else default)
    parameters = _size(facts, "general.parameter_count")
    stops = tuple(re.findall(r'^stop\s+"(.+)"$', str(shown.get("parameters", "")), re.MULTILINE))
    limits = Limits(window=min(window, trained or window), parameters=parameters, stops=stops, truncates=True)
    able = shown.get("capabilities")
    return (
        replace(limits, tools="tools" in able, thinks="thinking" in able)
        if isinstance(able, list)
        else limits
    )


def _size(holder: Any, key: str) -> int | None:
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, int) and value >= 128 else None
