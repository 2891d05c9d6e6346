import openpyxl
import pytest

from deap_kst.tables import read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file and read it."""

    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    """Save sheets, each a list of rows, as a workbook and return its path."""

    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "data.XLSX")
        return tmp_path / "data.XLSX"

    return workbook
