import pytest
from durations import parse


def test_seconds():
    assert parse("90s") == 90


def test_minutes():
    assert parse("5m") == 300


def test_nonsense_is_refused():
    with pytest.raises(ValueError):
        parse("soon")
