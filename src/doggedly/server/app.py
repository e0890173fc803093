"""The application: the routes, the page, and the gate in front of them."""

import asyncio
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

from fastapi import Depends, FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from doggedly.base.errors import Broken
from doggedly.base.text import Json
from doggedly.runtime.run import Status, Usage
from doggedly.server import routes
from doggedly.server.bodies import Problem
from doggedly.server.errors import explain_errors
from doggedly.server.gate import MAX_BODY_BYTES, Gate
from doggedly.server.service import Service

_HEALTH_SECONDS = 5
_PAGE = Path(__file__).parent / "page"
_PROBLEM = {"application/json": {"schema": Problem.model_json_schema()}}
_PROBLEMS: dict[int | str, Any] = {
    "4XX": {"content": _PROBLEM, "description": "Refused"},
    503: {"content": _PROBLEM, "description": "The database, the sandbox or git is not working"},
}
# Only describes the token: the gate checks it.
_TOKEN = [Depends(HTTPBearer(auto_error=False))]


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._requests = Counter(
            "doggedly_http_requests", "Requests answered.", ["route", "status"], registry=self._registry
        )
        self._seconds = Histogram(
            "doggedly_http_request_seconds", "Time to the first byte.", ["route"], registry=self._registry
        )

    def counting(self, app: ASGIApp) -> ASGIApp:
        async def counted(scope: Scope, receive: Receive, send: Send) -> None:
            began = time.monotonic()

            async def note(message: Message) -> None:
                if message["type"] == "http.response.start":
                    # By name, never by path: callers must not be able to mint labels.
                    route = getattr(scope.get("route"), "name", None) or "other"
                    self._requests.labels(route, message["status"]).inc()
                    self._seconds.labels(route).observe(time.monotonic() - began)
                await send(message)

            await app(scope, receive, note)

        return counted

    async def text(self, service: Service) -> bytes:
        stored = _Stored(await service.client.counts(), await service.client.totals(), service.streams.open)
        return generate_latest(self._registry) + generate_latest(stored)


@dataclass(frozen=True)
class _Stored(Collector):
    """Metrics from the database, which therefore cover what workers and the command line did too."""

    counts: Mapping[str, int]
    usage: Usage
    streams: int

    def collect(self) -> Iterator[Metric]:
        runs = GaugeMetricFamily("doggedly_runs", "Runs by status.", labels=["status"])
        for status in get_args(Status):
            runs.add_metric([status], self.counts.get(status, 0))
        tokens = CounterMetricFamily("doggedly_model_tokens", "Tokens paid for.", labels=["kind"])
        for kind in ("input", "output", "cached"):
            tokens.add_metric([kind], getattr(self.usage, f"{kind}_tokens"))
        yield from (runs, tokens)
        yield CounterMetricFamily("doggedly_model_calls", "Finished model calls.", self.usage.calls)
        yield CounterMetricFamily("doggedly_model_cost_usd", "Of priced calls.", self.usage.cost_usd or 0)
        yield GaugeMetricFamily("doggedly_event_streams", "Open event streams.", self.streams)


def make_app(service: Service, *, token: str, host_names: Collection[str] = ()) -> ASGIApp:
    app = FastAPI(
        title="doggedly",
        version=version("doggedly"),
        docs_url=None,  # these pages load scripts from other sites
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=MAX_BODY_BYTES,  # for bodies that do not declare their length
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    metrics = Metrics()
    explain_errors(app)
    for router in (routes.steering_router, routes.looking_router, routes.page_router, routes.agents_router):
        app.include_router(router, dependencies=_TOKEN, responses=_PROBLEMS)

    @app.get("/health", tags=["operating"], responses=_PROBLEMS)
    async def health() -> Json:
        """200 while the database answers. It needs no token."""
        try:
            async with asyncio.timeout(_HEALTH_SECONDS):
                await service.client.event_counts([""])
        except (Broken, TimeoutError):
            raise Broken("The database does not answer. Run `doggedly doctor` on the server.") from None
        return {"status": "ok"}

    @app.get(
        "/metrics", tags=["operating"], dependencies=_TOKEN, response_class=Response, responses=_PROBLEMS
    )
    async def get_metrics() -> Response:
        """For Prometheus."""
        return Response(await metrics.text(service), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def index() -> FileResponse:
        return FileResponse(_PAGE / "index.html")

    app.mount("/page", StaticFiles(directory=_PAGE), name="page_file")
    return metrics.counting(Gate(app, token=token, host_names=host_names))
