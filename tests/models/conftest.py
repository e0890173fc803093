from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from doggedly.base.settings import Settings
from doggedly.models.names import PROVIDERS
from doggedly.models.normalize import normalized
from doggedly.models.opening import open_model
from tests.support.servers import ModelServer


@pytest.fixture
async def connect(monkeypatch):
    """Gives a model and its server. With `official`, the server stands where the provider's own would."""
    async with AsyncExitStack() as stack:

        def connect(name, script=(), *, official=False, key=None, pages=None, streams=True, **settings):
            server = stack.enter_context(ModelServer(script, key=key, pages=pages, streams=streams))
            provider = name.partition(":")[0]
            if official:
                monkeypatch.setitem(PROVIDERS, provider, replace(PROVIDERS[provider], url=server.url))
                monkeypatch.setenv(PROVIDERS[provider].key_variables[0], "the-real-key")
            else:
                settings["base_url"] = server.url
            model = open_model(name, Settings(**settings))
            stack.push_async_callback(model.close)
            send = model.send

            async def send_as_the_gateway_does(request):
                return normalized(await send(request), request)

            model.send = send_as_the_gateway_does
            return model, server

        yield connect
