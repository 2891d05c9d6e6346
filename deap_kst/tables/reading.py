"""Open a data file by its format, and convert any failure to `TableError`."""

from os import PathLike
from pathlib import Path

from deap_kst.tables.delimited import read_delimited
from deap_kst.tables.table import Table, TableError, check_file_size


def read_table(
    path: str | PathLike[str],
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a text file, which may be gzipped, an Excel workbook or a Parquet file.

    Options left at None are inferred from the file; if it is ambiguous, the error names the option.

    delimiter: one character, "tab", or "space" for any run of spaces and tabs.
    decimal: "." or ",".
    header: whether a row of column names comes before the data.
    skip: the number of rows above the table.
    sheet: the name of a workbook's sheet.
    encoding: of a text file. The default is UTF-8, with or without a byte-order mark.
    """
    if decimal not in (None, ".", ","):
        raise TableError(f"--decimal takes . or , not {decimal!r}.")
    if skip is not None and skip < 0:
        raise TableError(f"--skip takes a number of rows, not {skip}.")
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise TableError(f"Cannot read {suffix} files. Save {path.name} as .xlsx or .csv.")
    try:
        check_file_size(path.stat().st_size)
        if not path.is_file():
            raise TableError(f"Cannot read {path}: it is a directory or a stream, not a file.")
        if suffix in (".xlsx", ".xlsm"):
            from deap_kst.tables.workbook import read_workbook

            return read_workbook(path, sheet, decimal, header, skip)
        if suffix in (".parquet", ".pq"):
            from deap_kst.tables.parquet import read_parquet

            return read_parquet(path, decimal)
        return read_delimited(path, delimiter, decimal, header, skip, encoding or "utf-8-sig")
    except TableError:
        raise
    except UnicodeError as error:
        raise TableError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, such "
            "as cp1252 for Excel's CSV on Western Windows or utf-16 for its Unicode text."
        ) from error
    except ModuleNotFoundError as error:
        raise TableError(f"To read {suffix} files, run: pip install {error.name}") from error
    except Exception as error:  # the parsers raise arbitrary exception types for a corrupt file
        reason = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        raise TableError(f"Cannot read {path}: {reason}") from error
