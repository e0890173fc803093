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
CREATE TABLE IF NOT EXISTS owners (order_id INTEGER PRIMARY KEY REFERENCES orders, email TEXT);
INSERT OR IGNORE INTO owners VALUES
    (1001, 'bo@example.com'), (1002, 'ana@example.com'), (1003, 'chloe@example.com');
"""


def find_order(order_id: int, sender: str | None = None) -> dict[str, object]:
    """Look up an order: its item, price, status, delivery note and what has been refunded."""
    with _database() as db:
        return _order(db, order_id, sender)


def issue_refund(order_id: int, amount: float, sender: str | None = None) -> str:
    """Pay money back for an order."""
    with _database() as db:
        order = _order(db, order_id, sender)
        left = round(order["price"] - order["refunded"], 2)
        if not 0 < amount <= left:
            raise ValueError(f"The amount must be above 0 and at most {left:.2f}.")
        db.execute("INSERT INTO refunds VALUES (?, ?)", (order_id, amount))
    return f"Refunded {amount:.2f} euros for order {order_id}."


def cancel_order(order_id: int, sender: str | None = None) -> str:
    """Cancel an order that is still being packed."""
    with _database() as db:
        status = _order(db, order_id, sender)["status"]
        if status != "packing":
            raise ValueError(f"Order {order_id} is already {status}.")
        db.execute("UPDATE orders SET status = 'cancelled', delivery = 'none' WHERE id = ?", (order_id,))
    return f"Order {order_id} is cancelled."


def _order(db: sqlite3.Connection, order_id: int, sender: str | None) -> dict:
    """A ticket with no sender may see any order, to make the example easy to try. Require one in yours."""
    owner = db.execute("SELECT email FROM owners WHERE order_id = ?", (order_id,)).fetchone()
    is_theirs = sender is None or (owner and owner["email"] == sender.lower())
    refunded = "SELECT TOTAL(amount) FROM refunds WHERE order_id = id"
    row = db.execute(f"SELECT *, ({refunded}) AS refunded FROM orders WHERE id = ?", (order_id,)).fetchone()
    if row is None or not is_theirs:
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
