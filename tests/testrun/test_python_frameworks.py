"""Web applications run with no flags and give coverage, on the newest Python that `.ci/run` installs."""

from pathlib import Path

import pytest

from tests.support.coverage import marked

pytestmark = pytest.mark.slow

NEWEST = Path(__file__).parents[1] / "support/.python"


@pytest.fixture
def application(project, monkeypatch):
    if not NEWEST.is_dir():
        pytest.skip("needs the Python that .ci/run installs in tests/support/.python")
    monkeypatch.delenv("DOGGEDLY_VARIABLES")
    monkeypatch.setenv("VIRTUAL_ENV", str((NEWEST / "venv").resolve()))
    return lambda files, **options: project(files, plugins=True, **options)


async def measured(it, file, source):
    expected = marked(source.replace("# ", "// "))
    report = await it.run(cover={file: expected["run"] + expected["missed"]})
    assert report["problem"] is None, report["output"]
    found = report["coverage"]["files"][file]
    assert (found["run"], found["missed"]) == (expected["run"], expected["missed"]), report["output"]
    return {test.replace("::", ".").split(".")[-1]: each for test, each in report["results"].items()}, found


VIEWS = """from django.contrib.auth.models import Group
from django.http import HttpResponse
from django.urls import path
def count(request):
    return HttpResponse(str(Group.objects.count()))  # R
async def later(request):
    return HttpResponse("later")  # R
def idle(request):
    return HttpResponse("idle")  # M
urlpatterns = [path("count", count), path("later", later)]
"""
DJANGO = {
    "manage.py": """import os, sys
if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
    from django.core.management import execute_from_command_line
    execute_from_command_line(sys.argv)
""",
    "settings.py": """SECRET_KEY = "made-up"
ROOT_URLCONF = "shop.views"
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "shop"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db.sqlite3"}}
""",
    "shop/__init__.py": "",
    "shop/views.py": VIEWS,
    "shop/tests.py": """from django.test import TestCase
class A(TestCase):
    def test_count(self): self.assertContains(self.client.get("/count"), "0")
    def test_fails(self): self.assertEqual(1, 2)
class B(TestCase):
    async def test_later(self): self.assertContains(await self.async_client.get("/later"), "later")
    def test_sub(self):
        with self.subTest(unpicklable=lambda: 0): {}[0]
""",
}
PYTEST_DJANGO = {
    "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = settings\npython_files = tests.py\n",
    "requirements.txt": "pytest-django\n",
}


@pytest.mark.parametrize(
    ("files", "command", "runner"),
    [
        ({}, None, "unittest"),
        ({}, "python manage.py test --parallel 2", "unittest"),
        (PYTEST_DJANGO, None, "pytest"),
    ],
)
async def test_django(application, files, command, runner):
    it = await application(DJANGO | files, command=command)
    assert it.suite["runner"] == runner
    results, _ = await measured(it, "shop/views.py", VIEWS)
    assert {test: (r["status"], "crashed" in r) for test, r in results.items()} == {
        "test_count": ("passed", False),
        "test_fails": ("failed", False),
        "test_later": ("passed", False),
        "test_sub": ("failed", True),
    }
    test = "shop/tests.py::A::test_count" if runner == "pytest" else "shop.tests.A.test_count"
    assert await it.statuses(select=[test]) == {test: "passed"}


API = """from fastapi import BackgroundTasks, FastAPI
app = FastAPI()
@app.get("/thread")
def in_a_thread(tasks: BackgroundTasks):
    tasks.add_task(afterwards)  # R
    return 1  # R
def afterwards():
    print()  # R
@app.get("/loop")
async def in_the_loop():
    return 2  # R
@app.get("/idle")
async def idle():
    return 3  # M
"""
API_TESTS = """import httpx, pytest
from fastapi.testclient import TestClient
from api import app
def test_thread(): assert TestClient(app).get("/thread").json() == 1
@pytest.mark.asyncio
async def test_loop():
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test") as client:
        assert (await client.get("/loop")).json() == 2
@pytest.mark.anyio
async def test_anyio(): pass
"""


async def test_fastapi(application):
    it = await application({"pyproject.toml": "", "api.py": API, "tests/test_api.py": API_TESTS})
    results, coverage = await measured(it, "api.py", API)
    assert [each["status"] for each in results.values()] == ["passed"] * 3
    assert coverage["tests"] == {
        "tests/test_api.py::test_thread": [5, 6, 8],
        "tests/test_api.py::test_loop": [11],
    }
