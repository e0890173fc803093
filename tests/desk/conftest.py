import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """The example desk, over a database of its own."""
    monkeypatch.setenv("SHOP_DB", str(tmp_path / "shop.db"))
    monkeypatch.setattr(sys, "path", [*sys.path])
    return Path(__file__).parents[2] / "examples/shop/desk.toml"


@pytest.fixture
def refunds(tmp_path):
    def read():
        with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
            return db.execute("SELECT * FROM refunds").fetchall()

    return read
