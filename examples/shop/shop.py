"""The shop's tools. Its database is made on first use: `SHOP_DB`, or shop.db beside this file."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

SETUP = """
CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, item TEXT, price REAL, status TEXT, delivery TEXT);
CREATE TABLE IF NOT EXISTS refunds (order_id INTEGER REFERENCES orders, amount REAL);
INSERT OR IGNORE INTO orders VALUES
    (1001, 'stand mixer', 249.00, 'delivered', 'signed for at the door'),
    (1002, 'cast-iron pan', 59.50, 'shipped', 'with the courier, due on Friday'),
    (1003, 'kettle', 35.00, 'packing', 'leaves the warehouse tomorrow');
"""


def find_order(order_id: int) -> dict[str, object]:
    """Look up an order: its item, price, status, delivery note and what has been refunded."""
    with _database() as db:
        return _order(db, order_id)


def issue_refund(order_id: int, amount: float) -> str:
    """Pay money back for an order."""
    with _database() as db:
        order = _order(db, order_id)
        left = round(order["price"] - order["refunded"], 2)
        if not 0 < amount <= left:
            raise ValueError(f"The amount must be above 0 and at most {left:.2f}.")
        db.execute("INSERT INTO refunds VALUES (?, ?)", (order_id, amount))
    return f"Refunded {amount:.2f} euros for order {order_id}."


def cancel_order(order_id: int) -> str:
    """Cancel an order that is still being packed."""
    with _database() as db:
        status = _order(db, order_id)["status"]
        if status != "packing":
            raise ValueError(f"Order {order_id} is already {status}.")
        db.execute("UPDATE orders SET status = 'cancelled', delivery = 'none' WHERE id = ?", (order_id,))
    return f"Order {order_id} is cancelled."


def _order(db: sqlite3.Connection, order_id: int) -> dict:
    refunded = "SELECT TOTAL(amount) FROM refunds WHERE order_id = id"
    row = db.execute(f"SELECT *, ({refunded}) AS refunded FROM orders WHERE id = ?", (order_id,)).fetchone()
    if row is None:
        raise LookupError(f"There is no order {order_id}. Ask the customer for its number.")
    return dict(row)


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = os.environ.get("SHOP_DB") or Path(__file__).with_name("shop.db")
    with closing(sqlite3.connect(path, timeout=30)) as db, db:
        db.row_factory = sqlite3.Row
        db.executescript(SETUP)
        # Tickets run side by side, so a check and its write must be one transaction.
        db.execute("BEGIN IMMEDIATE")
        yield db
