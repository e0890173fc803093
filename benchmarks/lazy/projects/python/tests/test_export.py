from billing import export
from billing.invoices import Invoice, Line

INVOICE = Invoice(7, "ada", [Line("Seat", 1500, 2)])


def test_file_name():
    assert export.file_name(INVOICE) == "ada-7.csv"


def test_to_csv():
    assert export.to_csv(INVOICE) == "description,quantity,cents\nSeat,2,1500\n"


def test_summary():
    assert export.summary(INVOICE) == "Invoice 7: $30.00"
