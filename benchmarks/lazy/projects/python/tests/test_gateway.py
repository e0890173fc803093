from unittest import mock

import pytest
from billing import gateway


def transport(*replies):
    return mock.Mock(**{"post.side_effect": replies})


def test_charge():
    assert gateway.charge(transport({"status": "paid", "id": "ch_1"}), "visa", 500) == "ch_1"


def test_declined():
    with pytest.raises(gateway.CardDeclined):
        gateway.charge(transport({"status": "declined", "reason": "expired"}), "visa", 500)
