"""The routes, parameters and bodies that are supported for good. Add to them; never take away."""

from tests.server.serving import serving

PROMISED = """\
POST /api/runs agent budget id input model yes
GET /api/runs before brief limit needs_person status
POST /api/runs/{id}/answer approval approve note value
POST /api/runs/{id}/reply row staff text
POST /api/runs/{id}/resume budget model
POST /api/runs/{id}/cancel note
POST /api/runs/{id}/fork at budget hint id model
POST /api/runs/{id}/close note row
POST /api/runs/{id}/correct route
GET /api/runs/{id}
GET /api/runs/{id}/events after follow last-event-id
GET /api/runs/{id}/history
GET /api/runs/{id}/calls/{checkpoint}
GET /api/runs/{id}/spend
GET /api/runs/{id}/receipt
GET /api/runs/{id}/result
GET /api/runs/{id}/diff task
GET /api/agents
GET /health
GET /metrics"""


def inputs(route, schemas):
    names = [each["name"] for each in route.get("parameters", ()) if each["in"] != "path"]
    if "requestBody" in route:
        body = route["requestBody"]["content"]["application/json"]["schema"]
        names += schemas[body.get("anyOf", [body])[0]["$ref"].rpartition("/")[2]]["properties"]
    return sorted(names)


def test_the_http_interface_has_not_changed():
    with serving() as api:
        described = api.get("/openapi.json").json()
    found = [
        " ".join([method.upper(), path, *inputs(route, described["components"]["schemas"])])
        for path, methods in described["paths"].items()
        for method, route in methods.items()
        if not route.get("x-internal")
    ]
    assert found == PROMISED.splitlines()
