"""Test runners: named results from pytest, unittest, node, Vitest, Jest, Go, Cargo and JUnit XML."""

from pathlib import Path

from doggedly.core.ports.sandbox import Sandbox
from doggedly.core.ports.tests import Tests
from doggedly.core.settings import Settings
from doggedly.runners.suites import Suites


def open_tests(sandbox: Sandbox, home: Path, settings: Settings) -> Tests:
    return Suites(sandbox, home, settings)
