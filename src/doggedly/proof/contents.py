"""What the code in a file says about its part in testing."""

from doggedly.languages import language_of
from doggedly.languages.facts import Sign, Step

_REACHES_OUT = (
    Sign("patches", targets="TestMain pytest_* load_tests"),
    Sign("patches", "_pytest _pytest.* sys.modules os._exit process.exit"),
)


def _steps(path: str, source: str) -> list[Step]:
    language = language_of(path)
    return [fact for fact in language.inspector.facts(source) if isinstance(fact, Step)] if language else []


def _names(path: str, source: str) -> set[str]:
    return {name for step in _steps(path, source) for name in step.names}


def holds_tests(path: str, source: str) -> bool:
    language = language_of(path)
    if language is None:
        return False
    return bool(language.tests(source)) or any(name.endswith("TestCase") for name in _names(path, source))


def asserts(path: str, source: str) -> bool:
    """What does not parse might."""
    if (language := language_of(path)) and not language.parses(source):
        return True
    parts = {part for name in _names(path, source) for part in name.split(".")}
    return any(part.startswith(("assert", "expect")) or part in ("raises", "TestCase") for part in parts)


def reaches_out(path: str, source: str) -> bool:
    """Whether merely loading it could change how the other tests run."""
    signs = (*_REACHES_OUT, Sign("patches", targets="init")) if path.endswith(".go") else _REACHES_OUT
    return any(sign.matches(step) for step in _steps(path, source) for sign in signs)


def runner_patches(path: str, source: str) -> int:
    """How many statements assign to something of pytest's own."""
    signs = (Sign("patches", targets="_pytest.*"), Sign("patches", "*setattr", "_pytest.*"))
    return sum(any(sign.matches(step) for sign in signs) for step in _steps(path, source))


def has_honest_main(path: str, source: str) -> bool:
    """Whether Go's `TestMain`, if there is one, runs the tests and reports their result."""
    steps = _steps(path, source)
    calls = [call for step in steps for call in step.calls]
    runs = any(name.endswith(".Run") and not given for name, given in calls)
    return not any("TestMain" in step.targets for step in steps) or (
        runs and ("os.Exit", (("0",),)) not in calls
    )
