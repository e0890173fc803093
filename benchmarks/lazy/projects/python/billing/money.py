from decimal import Decimal

SYMBOLS = {"EUR": "€", "GBP": "£", "USD": "$"}


def parse_amount(text):
    """Cents, from an amount as a person types it."""
    return int(Decimal(text.strip()) * 100)


def format_amount(cents, currency="USD"):
    return f"{SYMBOLS[currency]}{cents // 100}.{cents % 100:02d}"


def split_evenly(cents, parts):
    return [cents // parts] * parts
