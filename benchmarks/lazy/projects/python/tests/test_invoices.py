from types import SimpleNamespace

import pytest
from billing.invoices import Invoice, Line, late_fee, refund, subtotal

ADA = SimpleNamespace(name="ada", role="customer")


def invoice():
    return Invoice(7, "ada", [Line("Seat", 1500, 2), Line("Support", 2000)])


def test_subtotal():
    assert subtotal(invoice()) == 5000


def test_refund_returns_what_is_left():
    assert refund(invoice(), ADA, 1200) == 3800


def test_refund_of_more_than_the_invoice():
    with pytest.raises(ValueError):
        refund(invoice(), ADA, 5001)


def test_late_fee():
    assert late_fee(10_000, 0) == 0
    assert late_fee(10_000, 5) == 200
