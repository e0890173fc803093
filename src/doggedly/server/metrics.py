"""Prometheus metrics."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from doggedly.core.run import Status, Usage
from doggedly.server.service import Service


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
    """From the database, so it covers what workers and the command line did too."""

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
