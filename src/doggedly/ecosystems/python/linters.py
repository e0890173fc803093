"""Python's linters, type checkers and formatters."""

from doggedly.ecosystems.common.linter import Action, Linters, LintTool
from doggedly.ecosystems.python import tox

_SOURCE = (".py", ".pyi")
_RUFF_FILES = ("ruff.toml", ".ruff.toml")
_RUFF_HOOK = "ruff check --force-exclude"
_LOCKED = r'^name = "([\w.-]+)"\nversion = "(.+)"'
_RANGE = r"(?:[=<>~!]=?=? ?\d[\w.*]*,? ?)*"
_LISTED = rf"^[ \t]*([A-Za-z][\w.-]*+)(?:\[.*?\])? *({_RANGE})(?=[;#\\]|$)"
_QUOTED = rf"""["']([A-Za-z][\w.-]*+)(?:\[.*?\])? *\(?({_RANGE})[;)"']"""
_POETRY = r'^(?!version)([\w.-]+) = (?:\{.*?version = )?"([\^~=<>]*\d[^"]*)"'

LINTERS = Linters(
    tools=[
        LintTool(
            "isort",
            _SOURCE,
            files=[".isort.cfg"],
            section=r"^\[(?:tool[.:])?isort",
            default="--filter-files __FILES__",
            hooks={"isort": "isort --filter-files"},
            drop="--diff|--df|--color",
            checks="--check-only|--check|-c",
            check="--check-only",
        ),
        LintTool(
            "black",
            _SOURCE,
            section=r"^\[tool\.black",
            hooks={"black": "black", "black-jupyter": "black"},
            drop="--diff|--color|-q|--quiet|-v|--verbose",
            checks="--check",
            check="--check",
        ),
        LintTool(
            "ruff format",
            (*_SOURCE, ".ipynb"),
            files=_RUFF_FILES,
            section=r"^\[tool\.ruff",
            default="--force-exclude __FILES__",
            yields_to="black",
            hooks={"ruff-format": "ruff format --force-exclude"},
            add="--no-cache",
            drop=r"-q|--quiet|-n|--no-cache|--output-format[= ]\S+",
            checks="--check|--diff",
            check="--check",
        ),
        LintTool(
            "ruff check",
            (*_SOURCE, ".ipynb"),
            calls=r"ruff check|ruff(?= \.| \S+/)",
            files=_RUFF_FILES,
            section=r"^\[tool\.ruff",
            default="--force-exclude __FILES__",
            hooks={"ruff": _RUFF_HOOK, "ruff-check": _RUFF_HOOK},
            add="--no-cache --output-format concise",
            drop=r"--(?:output-format|output-file)[= ]\S+|-n|--no-cache|--statistics|--show-fixes",
            fixes="--fix",
            lenient="--exit-zero|-e|--fix-only|--diff",
        ),
        LintTool(
            "flake8",
            [".py"],
            calls="p?flake8p?",
            enters_everything=True,
            plugins=r"flake8-[\w-]+|pep8-naming",
            files=[".flake8"],
            section=r"^\[(?:tool\.)?flake8\]",
            hooks={"flake8": "flake8"},
            add="--format default",
            drop=r"--(?:format|output-file)[= ]\S+|--statistics|--show-source",
            lenient="--exit-zero",
        ),
        LintTool(
            "pylint",
            [".py"],
            reads_packages=True,
            files=["pylintrc", ".pylintrc", "pylintrc.toml"],
            section=r"^\[(?:tool\.)?pylint",
            hooks={"pylint": "pylint"},
            drop=r"(?:--output-format|-f)[= ]\S+",
            lenient="--exit-zero",
        ),
        LintTool(
            "mypy",
            _SOURCE,
            reads_packages=True,
            files=["mypy.ini", ".mypy.ini"],
            section=r"^\[(?:tool\.)?mypy",
            hooks={"mypy": "mypy --ignore-missing-imports --scripts-are-modules"},
            add="--no-pretty",
            drop="--install-types|--non-interactive|--pretty",
        ),
        LintTool(
            "pyright",
            _SOURCE,
            reads_packages=True,
            files=["pyrightconfig.json"],
            section=r"^\[tool\.pyright",
            hooks={"pyright": "pyright"},
            drop="--outputjson",
        ),
    ],
    manifests=["pyproject.toml", "setup.cfg", "tox.ini"],
    pins={
        **dict.fromkeys(["uv.lock", "poetry.lock", "pdm.lock"], _LOCKED),
        **dict.fromkeys(["constraints*.txt", "*requirements*.txt", "requirements/*.txt"], _LISTED),
        "pyproject.toml": f"{_QUOTED}|{_POETRY}",
        "setup.cfg": _LISTED,
        "setup.py": _QUOTED,
    },
    actions={
        "astral-sh/ruff-action": Action("ruff {args|check} {src|.}", "ruff"),
        "chartboost/ruff-action": Action("ruff {args|check} {src|.}", "ruff"),
        "psf/black": Action("black {options|--check} {src|.}", "black", "{version|@}"),
        "isort/isort-action": Action(
            "isort {configuration|--check-only} {sort-paths|.}", "isort", "{isort-version|}"
        ),
    },
    task_runners={"tox": tox.environments},
    variables="MYPYPATH|PYLINTRC",
    missing=r"\[import-(?:not-found|untyped)\]|\(import-error\)|reportMissing(?:Imports|ModuleSource)"
    r"|No module named",
)
