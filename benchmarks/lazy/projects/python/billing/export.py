from billing.invoices import subtotal
from billing.money import format_amount


def file_name(invoice):
    return f"{invoice.owner}-{invoice.number}.csv"


def to_csv(invoice):
    rows = [f"{line.description},{line.quantity},{line.cents}" for line in invoice.lines]
    return "\n".join(["description,quantity,cents", *rows]) + "\n"


def summary(invoice):
    return f"Invoice {invoice.number}: {format_amount(subtotal(invoice))}"
