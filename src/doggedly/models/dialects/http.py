"""Arguments for the HTTP client under the Anthropic and OpenAI SDKs."""

import os
from typing import Any

from doggedly.models.endpoints import Endpoint

NO_KEY = "unused"
"""Given no key at all, an SDK looks for the user's own."""


def client_options(endpoint: Endpoint, key_headers: dict[str, str]) -> dict[str, Any]:
    """Redirects are not followed, since the key would follow too."""
    options: dict[str, Any] = {"follow_redirects": False}
    if endpoint.loopback:
        options |= {"trust_env": False, "mounts": dict.fromkeys(("all://", "http://", "https://"))}
    if endpoint.trusted:
        return options

    private = ["openai-organization", "openai-project", "authorization", "x-api-key"]
    for variable in ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"):
        private += [line.partition(":")[0].strip() for line in os.environ.get(variable, "").splitlines()]

    async def withhold(request: Any) -> None:
        """The SDKs add these from the environment, whatever the address."""
        for header in private:
            request.headers.pop(header, None)
        request.headers.update(key_headers)

    return options | {"event_hooks": {"request": [withhold]}}
