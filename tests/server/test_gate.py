import pytest

from doggedly.server.gate import MAX_BODY_BYTES
from tests.server.serving import TOKEN, serving


@pytest.fixture
def api():
    with serving(host_names={"agents.test"}) as caller:
        yield caller


@pytest.mark.slow
def test_every_route_but_health_needs_the_token(api):
    paths = api.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods if path != "/health"]
    assert len(routes) > 15
    for method, path in routes:
        for wrong in (b"", b"Bearer", b"Bearer x", b"Basic " + TOKEN.encode(), "Bearer é".encode()):
            response = api.request(method, path, params={"token": TOKEN}, headers={"Authorization": wrong})
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert api.get("/health", headers={"Authorization": ""}).json() == {"status": "ok"}


def test_host_and_origin(api):
    cases = [
        ({"Host": "localhost:9"}, 200),
        ({"Host": "[::1]"}, 200),
        ({"Host": "Agents.test"}, 200),
        ({"Host": "other.test"}, 403),
        ({"Host": "localhost.other.test"}, 403),
        ({"Host": "other.test", "Origin": "http://other.test"}, 403),
        ({"Origin": api.url}, 200),
        ({"Origin": "https://agents.test"}, 200),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "https://other.test"}, 403),
        ({"Origin": "null"}, 403),
    ]
    assert [(headers, api.get("/api/runs", headers=headers).status_code) for headers, _ in cases] == cases
    assert api.get("/", headers={"Host": "other.test"}).status_code == 403


def test_the_page_is_served_under_a_strict_policy_and_nothing_beside_it(api):
    response = api.get("/", headers={"Authorization": ""})
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert "javascript" in api.get("/page/main.js").headers["content-type"]
    assert api.get("/page/%2e%2e/app.py").status_code == 404
    assert api.get("/page/%00").status_code == 404


def test_a_large_body_is_refused_with_or_without_its_length(api):
    body = b'{"agent": "' + b"x" * MAX_BODY_BYTES + b'"}'
    for content in (body, iter([body])):
        response = api.post("/api/runs", content=content, headers={"Content-Type": "application/json"})
        assert response.status_code == 413
