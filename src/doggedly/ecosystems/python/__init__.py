"""Python."""

import configparser
import re
from collections.abc import Sequence

from doggedly.base.text import Json
from doggedly.ecosystems.common import ecosystem, shell
from doggedly.ecosystems.common.ecosystem import Ecosystem, Evidence, PackageManager, if_file
from doggedly.ecosystems.common.provision import Provision
from doggedly.ecosystems.python import environment, task_runners
from doggedly.ecosystems.python.environment import PROJECT_FILES, PYTEST
from doggedly.ecosystems.python.language import Python
from doggedly.ecosystems.python.linters import LINTERS
from doggedly.ecosystems.python.reach import reach
from doggedly.ecosystems.python.runners import Pytest, Unittest

TEST_MODULE = r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests)\.py$"

_MANIFESTS = (*PROJECT_FILES, "requirements.txt", "noxfile.py")
_PYPROJECT = ("tool.pytest.*", "*.pytest11.*", "tool.pytest_env.*", "tool.doggedly.*")
_TASK_TABLES = ("tool.poe.tasks.", "tool.pdm.scripts.", "tool.taskipy.tasks.", "tool.hatch.envs.")
_SETUP_KEYS = ("pytest11", "test_suite", "test_loader", "test_runner")
_TOX_DEPENDENCIES = re.compile(r".*\.(?:deps|extras|dependency_groups|description|env_?list|base_?python)")
_RUNNERS = (Pytest.name, Unittest.name)


def _test_command(provision: Provision) -> str | None:
    manifests = [provision.texts[name] for name in _MANIFESTS if name in provision.texts]
    if "manage.py" in provision.files and not any("pytest" in text for text in manifests):
        return "python manage.py test"
    return PYTEST if manifests and provision.has(TEST_MODULE) else None


def _tox(settings: Json, command: str) -> Json:
    if not shell.mentions(command, "tox"):
        return {}
    found = ecosystem.matching_keys(settings, "testenv*", "tox*", "tool.tox.*", "env*")
    return {key: value for key, value in found.items() if not _TOX_DEPENDENCIES.fullmatch(key)}


def _read_pyproject(text: str, command: str, checkers: Sequence[str]) -> Json:
    settings = ecosystem.flat_toml(text)
    tasks = [f"{table}*" for table in _TASK_TABLES if shell.mentions(command, table.split(".")[1][:4])]
    sections = [f"tool.{name}.*" for name in checkers]
    found = ecosystem.matching_keys(settings, *_PYPROJECT, *tasks, *sections) | _tox(settings, command)
    return {key: value for key, value in found.items() if not key.endswith("dependencies")}


def _read_ini(text: str, command: str, checkers: Sequence[str]) -> Json:
    parser = configparser.RawConfigParser(strict=False, allow_no_value=True, default_section="\0")
    try:
        parser.read_string(text)
    except AttributeError as error:  # configparser's own, for a continued line under a bare key
        raise ValueError from error
    settings = {f"{section}.": [""] for section in parser.sections() if section.endswith("pytest")}
    for section in parser.sections():
        settings |= {f"{section}.{key}": (value or "").split() for key, value in parser.items(section)}
    own = ("pytest.*", "tool:pytest.*", "*.pytest11", "nosetests.*", "unittest.*", "aliases.test")
    sections = [pattern for name in checkers for pattern in (f"{name}*", f"tool:{name}*")]
    return ecosystem.matching_keys(settings, *own, *sections) | _tox(settings, command)


def _read_setup(text: str, command: str, checkers: Sequence[str]) -> Json:
    python = Python()
    plugins = [("pytest11", string) for string in python.strings(text) if "[pytest11]" in string]
    return dict([*plugins, *python.properties(text, _SETUP_KEYS)])


def _manager(lock: str, add: str, dev_flag: str) -> PackageManager:
    return PackageManager(lock, f"{add} {{}}", dev_flag, f"pyproject.toml {lock}", runners=_RUNNERS)


ECOSYSTEM = Ecosystem(
    name="python",
    languages={".py": Python()},
    runners=[Pytest(), Unittest()],
    reach=reach,
    maps_calls=True,
    project_files=[*(name for name in PROJECT_FILES if name != "conftest.py"), "manage.py"],
    files_to_read=[*_MANIFESTS, "tox.toml"],
    default_commands={
        Evidence.TOOLCHAIN: _test_command,
        Evidence.TEST_FILES: if_file(TEST_MODULE, PYTEST),
        Evidence.PROJECT_FILES: if_file(f"^(?:{'|'.join(map(re.escape, _MANIFESTS))})$", PYTEST),
        Evidence.SOURCE_FILES: if_file(r"\.py$", PYTEST),
    },
    adapt_command=task_runners.bypass,
    provide=environment.provide,
    provide_for_image=environment.provide_import_path,
    own_programs=r"python[\d.]*|pip3?|py\.?test",
    installed=[".venv", "venv", "env", ".tox", ".nox"],
    online_variables={
        **dict.fromkeys(["UV_NO_SYNC", "VIRTUAL_ENV", "PYTHONPATH"]),
        "PIP_REQUIRE_VIRTUALENV": "1",  # without a sandbox, nothing else keeps pip out of the user's Python
        "UV_PYTHON_INSTALL_DIR": "{}/python",
        "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    },
    installer_variables=r"(?:pip|uv|poetry|pdm)_\w+",
    test_files=r"(?:test_.*|.*_tests?|tests|conftest)\.py",
    settings_files=[
        *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "unittest.cfg", "nose2.cfg"),
        *("sitecustomize.*", "usercustomize.*", "*.pyc", "pyvenv.cfg"),
    ],
    settings_paths=r"site-packages/|\.?venv/bin/",
    settings_readers={
        "pyproject.toml": _read_pyproject,
        "setup.cfg": _read_ini,
        "tox.ini": _read_ini,
        "tox.toml": lambda text, command, _: _tox(ecosystem.flat_toml(text), command),
        "entry_points.txt": ecosystem.matching_lines(r"^\[pytest11\][^\[]*"),
        "setup.py": _read_setup,
    },
    checkers={
        "ruff": ["ruff.toml", ".ruff.toml"],
        "mypy": ["mypy.ini", ".mypy.ini"],
        "pyright": ["pyrightconfig.json"],
        "flake8": [".flake8"],
        "pylint": ["pylintrc", ".pylintrc"],
        "black": [],
        "isort": [".isort.cfg"],
        "coverage": [".coveragerc"],
        "nox": ["noxfile.py"],
    },
    linters=LINTERS,
    package_managers=[
        _manager("uv.lock", "uv add", "--dev"),
        _manager("poetry.lock", "poetry install && poetry add", "--group dev"),
        _manager("pdm.lock", "pdm install && pdm add", "--dev"),
        PackageManager("", "pip install {}", runners=_RUNNERS),
    ],
)
