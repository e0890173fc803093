from billing.invoices import late_fee, subtotal
from billing.money import format_amount


def reminder(invoice, days_late):
    due = subtotal(invoice) + late_fee(subtotal(invoice), days_late)
    return f"Dear {invoice.owner}, invoice {invoice.number} is overdue. Please pay {format_amount(due)}."
