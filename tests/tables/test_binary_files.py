import sys
from datetime import datetime
from decimal import Decimal

import pandas as pd
import pytest
import xlsxwriter

from deap_kst.tables import TableError, read_table, training_data

ROWS = [["a", "y"], [1.5, 2], [3, 4], [5, 6.5]]
COLUMNS = {"a": [1.5, 3, 5], "y": [2, 4, 6.5]}


def read_columns(table):
    data = training_data(table)
    return data.X.join(data.y).to_dict("list")


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["Results"], [], *ROWS, [], ["Total", 12.5]],
        [[], *([None, *row] for row in ROWS)],
        [[str(cell) for cell in row] for row in ROWS],
        [[str(cell).replace(".", ",") for cell in row] for row in ROWS],
        [*ROWS[:2], [], ["#DIV/0!", 1], [None, 1], *ROWS[2:]],
    ],
    ids=[
        "clean",
        "title and total",
        "offset",
        "text",
        "decimal commas",
        "missing cells",
    ],
)
def test_a_sheet_variant_equals_the_clean_sheet(workbook, rows):
    assert read_columns(read_table(workbook(Data=rows))) == COLUMNS


def test_dates_and_booleans_in_a_sheet(workbook):
    rows = [[datetime(2024, 1, day), day > 1, day] for day in (1, 2, 3)]
    table = read_table(workbook(Data=[["day", "wet", "y"], *rows]))
    assert read_columns(table) == {"day_days": [0, 1, 2], "wet_True": [0, 1, 1], "y": [1, 2, 3]}


def test_the_only_sheet_with_data_is_chosen(workbook):
    table = read_table(workbook(Notes=[["Measured in", 2024]], Data=ROWS, Empty=[]))
    assert (read_columns(table), table.notes) == (COLUMNS, ["Read the sheet 'Data'."])


def test_one_of_several_sheets_must_be_named(workbook):
    path = workbook(Old=[["b", "z"], [1, 2], [3, 4]], New=ROWS)
    for sheet in (None, "Newest"):
        with pytest.raises(TableError, match="'Old', 'New'") as error:
            read_table(path, sheet=sheet)
        assert "--sheet" in str(error.value)
    assert read_columns(read_table(path, sheet="new")) == COLUMNS


@pytest.mark.parametrize("index", [None, [7, 3, 5], pd.Index(["p", "q", "r"], name="key")])
def test_parquet_index_is_not_taken_for_the_target(tmp_path, index):
    pytest.importorskip("pyarrow")
    pd.DataFrame(COLUMNS, index=index).to_parquet(tmp_path / "data.parquet")
    assert read_columns(read_table(tmp_path / "data.parquet")) == COLUMNS


def test_parquet_types(tmp_path):
    pytest.importorskip("pyarrow")
    stored = {
        "price": [Decimal("1.10"), Decimal("2.25"), Decimal(3), Decimal(4)],
        "size": pd.Categorical(["big", "small", "big", "big"]),
        "count": pd.array([1, 2, 3, None], dtype="Int64"),
        "day": pd.date_range("2024-01-01", periods=4),
        "parts": [[1], [2, 3], [4], [5]],
        "y": [1, 2, 3, 4],
    }
    pd.DataFrame(stored).to_parquet(tmp_path / "data.parquet")
    assert read_columns(read_table(tmp_path / "data.parquet")) == {
        "price": [1.1, 2.25, 3],
        "size_small": [0, 1, 0],
        "count": [1, 2, 3],
        "day_days": [0, 1, 2],
        "y": [1, 2, 3],
    }


def test_a_missing_library_is_named(read, monkeypatch):
    monkeypatch.delitem(sys.modules, "deap_kst.tables.parquet", raising=False)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(TableError, match="pip install pyarrow"):
        read(b"", "data.parquet")


def test_parquet_keeps_a_categorical_of_integer_codes(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"shop": pd.Categorical([7, 9, 7]), "y": [1, 2, 4]})
    frame.to_parquet(tmp_path / "data.parquet")
    assert read_columns(read_table(tmp_path / "data.parquet"))["shop_9"] == [0, 1, 0]


def write_formulas(path, results):
    """Write y = 2*a with XlsxWriter, which stores `results` without computing anything."""
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "y"])
        for row, result in enumerate(results, 1):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, f"=2*A{row + 1}", None, result)
    return path


def test_formulas_without_results_are_rejected(tmp_path, workbook):
    without_results = workbook(Data=[["a", "y"], *([i, f"=2*A{i + 1}"] for i in (1, 2, 3))])
    for path in (without_results, write_formulas(tmp_path / "zeros.xlsx", [0, 0, 0])):
        with pytest.raises(TableError, match="cell B2 has no computed result. Open .* save it"):
            read_table(path)


def test_stored_results_of_formulas_are_read(tmp_path):
    table = read_table(write_formulas(tmp_path / "data.xlsx", [2, 0, 6]))
    assert read_columns(table) == {"a": [1, 2, 3], "y": [2, 0, 6]}


def test_uncomputed_formulas_in_a_row_of_totals_are_skipped(workbook):
    assert read_columns(read_table(workbook(Data=[*ROWS, ["Total", "=SUM(B2:B4)"]]))) == COLUMNS
