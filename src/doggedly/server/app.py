"""The application: the routes, the page, and the gate in front of them."""

import asyncio
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.types import ASGIApp

from doggedly.core.errors import Broken
from doggedly.core.run import Json
from doggedly.server.bodies import Problem
from doggedly.server.errors import explain_errors
from doggedly.server.gate import MAX_BODY_BYTES, Gate
from doggedly.server.metrics import Metrics
from doggedly.server.routes import agents, looking, page, steering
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
    for routes in (steering, looking, page, agents):
        app.include_router(routes.router, dependencies=_TOKEN, responses=_PROBLEMS)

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
