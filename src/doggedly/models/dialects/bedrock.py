"""Amazon Bedrock's Converse API, signed in as boto3 is."""

from typing import Any

from botocore import UNSIGNED  # type: ignore[import-untyped]
from botocore.config import Config  # type: ignore[import-untyped]
from langchain_aws import ChatBedrockConverse
from langchain_aws.utils import parse_model_provider
from langchain_core.messages import AIMessage

from doggedly.base.settings import Settings
from doggedly.base.text import Json
from doggedly.models.dialects.base import ADAPTIVE_CLAUDE, Dialect, Option
from doggedly.models.dialects.http import NO_KEY
from doggedly.models.limits import Limits, from_profile
from doggedly.models.model import ModelInfo, Request
from doggedly.models.names import Endpoint

_UNKNOWN = {"max_input_tokens": 128_000, "max_output_tokens": 8192}


class _Chat(ChatBedrockConverse):
    def _configure_streaming_for_resolved_model(self) -> None:
        """Correct the vendor that we guessed, once the client has found an application profile's model."""
        self.provider = parse_model_provider(self._get_base_model())
        super()._configure_streaming_for_resolved_model()


class Bedrock(Dialect):
    def __init__(self, model: str, endpoint: Endpoint, settings: Settings) -> None:
        super().__init__()
        config = Config(read_timeout=settings.request_timeout, retries={"total_max_attempts": 1})
        options: dict[str, Any] = {
            "base_url": None if endpoint.official else endpoint.root,
            "api_key": endpoint.key,
        }
        if not (endpoint.trusted or endpoint.key):
            # AWS's own credentials go only where a key would.
            config = config.merge(Config(signature_version=UNSIGNED))
            options |= {
                "aws_access_key_id": NO_KEY,
                "aws_secret_access_key": NO_KEY,
                "aws_session_token": None,
            }
        if model.startswith("arn:"):
            # An application profile's ARN does not name its model, and the client looks that up.
            tail = model.rpartition("/")[2]
            options |= {"provider": parse_model_provider(tail)} | (
                {"base_model": tail} if "." in tail else {}
            )
        self._chat = _Chat(model=model, config=config, cache=False, **options)
        self._profile = self._chat.profile or _UNKNOWN
        self.base_model = self._chat.base_model_id
        self._model = self.base_model or model
        unlisted = None if ADAPTIVE_CLAUDE.search(self._model) else ()
        self.effort_levels = (self._chat.profile or {}).get("reasoning_effort_levels", unlisted)
        if any(family in self._model for family in ("claude", "nova")):
            self.caches_on_request = True
        else:
            self._chat.client.meta.events.register("provide-client-params.bedrock-runtime", _without_status)

    async def limits(self) -> Limits:
        return from_profile(self._profile)

    def optional(self, request: Request) -> set[Option]:
        """Leave out `schema`, which goes in the prompt, since only some of Bedrock's models take one."""
        return super().optional(request) - {"schema"}

    async def invoke(self, request: Request, info: ModelInfo) -> AIMessage:
        options: dict[str, Any] = {"max_tokens": request.max_output, **self.caching(request)}
        if "claude" in self._model:
            options["additional_model_request_fields"] = self.claude_reasoning(self._model, request) or None
        elif effort := self.effort(request):
            options["reasoning_effort"] = effort
        return await self.call(self._chat, request, info, options)

    async def close(self) -> None:
        self._chat.client.close()


def _without_status(params: Json, **_: Any) -> None:
    """Drop each tool result's status, which only Claude and Nova take. Its text says if it is an error."""
    for message in params["messages"]:
        for block in message["content"]:
            block.get("toolResult", {}).pop("status", None)
