"""Test runners: finding a project's suite, running it, and reading its named results and coverage."""

from pathlib import Path

from doggedly.core.ports.sandbox import Sandbox
from doggedly.core.ports.tests import Tests
from doggedly.core.settings import Settings
from doggedly.runners.suites import Suites


def open_tests(sandbox: Sandbox, home: Path, settings: Settings) -> Tests:
    return Suites(sandbox, home, settings)
