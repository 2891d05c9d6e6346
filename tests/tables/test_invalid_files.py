import gzip
import os
import random

import pytest

from deap_kst.tables import TableError, delimited, prediction_data, read_table, training_data
from deap_kst.tables import table as limits

TEXT = "a,b,y\n1.5,north,2\n3,south,4\n5,north,6\n"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no data rows"),
        ("\n \n", {}, "no data rows"),
        ("a,b,y\n", {}, "no data rows"),
        (TEXT, {"skip": 9}, "no data rows"),
        (TEXT, {"skip": -1}, "--skip"),
        (TEXT, {"decimal": ";"}, "--decimal"),
        (TEXT, {"delimiter": "::"}, "--delimiter"),
        (TEXT, {"encoding": "klingon"}, "unknown encoding: klingon"),
        (TEXT, {"name": "data.xls"}, "Save data.xls as .xlsx"),
        (TEXT, {"name": "data.xlsx"}, "Cannot read .*data.xlsx"),
        (gzip.compress(TEXT.encode())[:-9], {"name": "data.gz"}, "Cannot read .*data.gz"),
        ("1," * 10_001, {}, "the limit is 10,000"),
    ],
    ids=range(12),
)
def test_an_unreadable_file_gets_a_message(read, content, options, message):
    with pytest.raises(TableError, match=message):
        read(content, **options)


def test_a_path_that_is_not_a_file_is_rejected(tmp_path):
    with pytest.raises(TableError, match="absent.csv"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(TableError, match="directory"):
        read_table(tmp_path)


def test_a_huge_file_is_rejected_unread(tmp_path):
    path = tmp_path / "huge.csv"
    path.touch()
    os.truncate(path, limits.MAX_BYTES + 1)
    with pytest.raises(TableError, match="limit of 4 GB"):
        read_table(path)


def test_too_many_cells_are_rejected_and_never_truncated(read, workbook, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 6)
    monkeypatch.setattr(delimited, "MAX_CELLS", 6)
    with pytest.raises(TableError, match="limit of 6 cells"):
        read(TEXT)
    with pytest.raises(TableError, match="limit of 6 cells"):
        read_table(workbook(Data=[[1, 2]] * 4))


def test_a_damaged_file_raises_only_table_errors(read):
    rng = random.Random(0)
    fitted = 0
    for _ in range(100):
        characters = list(TEXT)
        for _ in range(rng.randint(1, 5)):
            start = rng.randrange(len(characters))
            characters[start : start + rng.randint(0, 3)] = rng.choice(',;\t \n".#-1x?')
        try:
            table = read("".join(characters))
            data = training_data(table)
        except TableError as error:
            assert not isinstance(error.__cause__, LookupError | TypeError | AttributeError)
            continue
        fitted += 1
        assert prediction_data(table, data.encoding, list(data.X)).loc[data.X.index].equals(data.X)
    assert fitted > 10
