import pytest

from doggedly.ecosystems.common.shell import first_folder
from doggedly.testrun.detection import recognise


@pytest.mark.parametrize(
    ("command", "runner"),
    [
        ("FOO=1 pytest -q tests", "pytest"),
        ("/venv/bin/python -mpytest", "pytest"),
        (".venv/bin/py.test", "pytest"),
        ("ruff check . && coverage run -m pytest", "pytest"),
        ("python3 -m unittest discover", "unittest"),
        ("./manage.py test", "unittest"),
        ("node --import tsx --test", "node"),
        ("npx vitest run", "vitest"),
        ("node --experimental-vm-modules node_modules/jest/bin/jest.js", "jest"),
        ("cross-env A=1 ava && jest", "jest"),
        ("NODE_ENV=test tap test/*.js", "node-tap"),
        ("pytest -k tape", "pytest"),
        ("prove -lr t", "prove"),
        ("pytest --junitxml={junit}", "junit"),
        ("pytest && go test ./...", "exit-code"),
        ("cat pytest.ini jest.config.js", "exit-code"),
        ("echo pytest # jest", "exit-code"),
    ],
)
def test_recognise(command, runner):
    assert recognise(command).name == runner


@pytest.mark.parametrize(
    ("given", "command"),
    [
        ("A=1 uv run --extra test --frozen pytest -q", "A=1 pytest -q"),
        ("poetry run python -m pytest", "python -m pytest"),
    ],
)
async def test_launchers_are_dropped(project, given, command):
    assert (await project({"test_a.py": ""}, command=given)).suite["command"] == command


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"README.md": ""}, None),
        ({"package.json": '{"scripts": {"test": "npm run unit", "unit": "jest"}}', "x.py": ""}, "jest"),
        ({"package.json": '{"scripts": {"test": "nyc mocha"}}'}, "mocha"),
        ({"package.json": '{"scripts": {"test": "turbo run test"}}'}, "javascript"),
        ({"package.json": "[", "a.test.js": ""}, "node"),
        ({"manage.py": "", "app/tests.py": ""}, "unittest"),
        ({"go.mod": "", "tool.py": ""}, "go"),
        ({"Makefile": "lint:\n\tpytest\ntest: all\n\t./check\n", "check": "true"}, "exit-code"),
    ],
)
async def test_the_suite_is_found_from_the_files(project, files, expected):
    suite = (await project(files)).suite
    assert (suite and suite["runner"]) == expected


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        ("cd api/ && pytest", "api"),
        ('cd "my api"; pytest', "my api"),
        ("cd '$api' && pytest", "$api"),
        ('cd "$API" && pytest', ""),
        ("cd . && pytest", ""),
        ("pytest && cd api", ""),
    ],
)
def test_the_folder_that_a_command_starts_in(command, folder):
    assert first_folder(command) == folder
