from billing import money


def test_parse_amount():
    assert money.parse_amount(" 12.50 ") == 1250


def test_format_amount():
    assert money.format_amount(1205) == "$12.05"
    assert money.format_amount(99, "EUR") == "€0.99"


def test_split_evenly():
    assert money.split_evenly(900, 3) == [300, 300, 300]
