"""Small exports in the shapes of Toast's and Square's, and the ways to save them."""

import csv
import io
import zipfile

import xlsxwriter

ORDERS = ["Location", "Order #", "Opened", "Server", "Amount", "Tax"]
KITCHEN = ["Location", "Check #", "Station", "Expediter Level", "Fired Date", "Fulfilled Date", "Fulfillment Time"]
SQUARE = ["Date", "Time", "Time Zone", "Item", "Net Sales", "Tax", "Transaction ID", "Event Type", "Location"]


def order(number, amount="1.00", opened="9/16/25 1:30 PM", location="Main"):
    return [location, str(number), opened, "Server 1", amount, "0.10"]


def as_csv(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue().encode(encoding)


def orders_csv(*rows):
    return as_csv([ORDERS, *rows])


def as_xlsx(first_row=0, **sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "default_date_format": "m/d/yy h:mm"}) as workbook:
        for title, rows in sheets.items():
            sheet = workbook.add_worksheet(title)
            for line, row in enumerate(rows, first_row):
                for column, cell in enumerate(row):
                    if cell == "#DIV/0!":
                        sheet.write_formula(line, column, "=1/0", None, cell)
                    else:
                        sheet.write(line, column, cell)
    return content.getvalue()


def as_zip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()
