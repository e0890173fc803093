from dataclasses import dataclass, field


@dataclass
class Line:
    description: str
    cents: int
    quantity: int = 1


@dataclass
class Invoice:
    number: int
    owner: str
    lines: list[Line] = field(default_factory=list)
    refunded: int = 0


def subtotal(invoice):
    return sum(line.cents * line.quantity for line in invoice.lines)


def refund(invoice, user, cents):
    """Returns what is left to refund."""
    if user.role != "admin" and user.name != invoice.owner:
        raise PermissionError(f"{user.name} may not refund invoice {invoice.number}")
    if cents <= 0:
        raise ValueError("a refund must be positive")
    if cents > subtotal(invoice):
        raise ValueError("a refund cannot exceed the invoice")
    invoice.refunded += cents
    return subtotal(invoice) - invoice.refunded


def late_fee(cents, days_late):
    if days_late <= 0:
        return 0
    return cents * 2 // 100
