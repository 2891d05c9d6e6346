import gzip

import numpy as np
import pytest

from deap_kst.tables import TableError, prediction_data, training_data

HEADER = "mass,speed,energy\n"
BODY = "1234.5,2.25,10.5\n2.5,-3.5,20\n0.75,4,31\n"
CLEAN = HEADER + BODY
VALUES = [[1234.5, 2.25, 10.5], [2.5, -3.5, 20], [0.75, 4, 31]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAME_AS_CLEAN = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "aligned": "  mass  speed energy\n1234.5   2.25   10.5 \n   2.5\t-3.5 20\n  0.75   4   31\n",
    "underlined": (HEADER + "----,-----,------\n" + BODY).replace(",", "  "),
    "stray spaces": CLEAN.replace(",", " , "),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "empty columns in data only": HEADER + BODY.replace("\n", ",\n"),
    "empty first column": "".join("," + line for line in CLEAN.splitlines(keepends=True)),
    "empty rows at the end": CLEAN + ",,\n,,\n",
    "title": "Results of run 3\n\n" + CLEAN,
    "title with commas": "Trial 4, Oslo, May\n" + CLEAN,
    "title as wide as the table": "My lab data\n" + CLEAN.replace(",", " "),
    "padded title": "Results,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-07-19\nRows,3\nOperator,Kim\nSite,4\n\n" + CLEAN,
    "comments": "# made 2024\n# by a, b, c and d\n" + CLEAN,
    "NumPy's header": "# " + CLEAN.replace(",", " "),
    "Excel's sep line": "sep=;\n" + EUROPEAN,
    "group names": "Inputs,,Output\n" + CLEAN,
    "units": HEADER + "kg,m/s,J\n" + BODY,
    "totals": CLEAN + ",,\nTotal,2.75,61.5\n",
    "footnote": CLEAN + "\nSource: our lab\n",
    "padded footnote": CLEAN + ",,\nSource: our lab,,\n",
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": EUROPEAN.replace("1234,5", "1.234,5"),
    "thousands spaces": EUROPEAN.replace("1234,5", "1\u00a0234,5"),
    "exponent": CLEAN.replace("1234.5", "1.2345E+03"),
    "typographic minus": CLEAN.replace("-", "−"),
    "currency": CLEAN.replace("-3.5", "-$3.50").replace("2.25", "$2.25").replace("10.5", "10.5 €"),
    "percent": CLEAN.replace("0.75", "75%"),
    "accounting minus": CLEAN.replace("-3.5", "(3.5)"),
}


def read_values(table):
    data = training_data(table)
    return np.column_stack([data.X, data.y]).tolist()


@pytest.mark.parametrize("text", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_layout_variant_equals_the_clean_file(read, text):
    table = read(text)
    assert table.columns == ["mass", "speed", "energy"]
    assert read_values(table) == VALUES
    assert len(table.frame) == 3


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        BODY.replace(",", "   "),
        BODY.replace(",", ";").replace(".", ","),
        BODY.replace("\n", ",\n"),
        "Results\n" + BODY,
        "Our results\n\n" + BODY.replace(",", " "),
        "# made by a script of ours\n" + BODY.replace(",", " "),
    ],
)
def test_columns_without_a_header_are_numbered(read, text):
    table = read(text)
    assert table.columns == ["x0", "x1", "x2"]
    assert read_values(table) == VALUES
    assert "no header" in table.notes[-1]


def test_skipped_rows_are_quoted_in_the_notes(read):
    assert read("Results\n" + CLEAN + "Total,2.75,61.5\n").notes == [
        "Skipped 1 row above the data: 'Results'.",
        "Skipped 1 row below the data: 'Total 2.75 61.5'.",
    ]


@pytest.mark.parametrize("first", ["north,NA,?", "north,-,-", "north,low,3", "north,,"])
def test_an_incomplete_first_row_is_neither_header_nor_units(read, first):
    table = read(f",a,y\n{first}\nsouth,2,3\nnorth,5,6\n")
    assert (table.columns, len(table.frame), table.notes) == (["unnamed", "a", "y"], 3, [])


def test_an_incomplete_first_row_without_a_header_is_data(read):
    table = read("north,?,?,3\nsouth,1,2,3\nnorth,4,5,6\n")
    assert (table.has_header, len(table.frame)) == (False, 3)


def test_a_category_called_average_is_no_summary_row(read):
    assert len(read("grade,y\naverage,1\ngood,2\naverage,3\n").frame) == 3


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("dry mass  top speed  energy\n" + BODY.replace(",", " "), "dry mass|top speed|energy"),
        ('"a, b","c\nd",e\n' + BODY, "a, b|c d|e"),
        ("m,s,J\n" + BODY, "m|s|J"),
        ("Na,K,None\n" + BODY, "Na|K|None"),
        ("#,a,y\n" + BODY, "#|a|y"),
        ("a,a,a_2\n" + BODY, "a|a_3|a_2"),
        (",,y,z,w\n" + BODY.replace("\n", ",1,2\n"), "unnamed|unnamed_2|y|z|w"),
        ("Gro\u0308ße,T,t\n" + BODY, "Größe|T|t"),
    ],
)
def test_column_names(read, text, names):
    assert read(text).columns == names.split("|")


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_delimiters_and_numbers_inside_text_do_not_affect_detection(read, delimiter):
    rows = [["note", "a", "y"], *([f'"route {i}; or 6, 7"', str(i), "5"] for i in range(4))]
    assert read_values(read("\n".join(map(delimiter.join, rows)))) == [[i, 5] for i in range(4)]


def test_a_file_without_numbers_is_split_to_a_constant_width(read):
    assert read("site,tags\nOslo,a;b\nRome,a;b;c\nBern,b;c\n").columns == ["site", "tags"]


def test_numbers_keep_every_digit(read):
    numbers = ["0.00000000000000000001234", "0.30000000000000004", "99999999999999999999999"]
    table = read("a,y\n" + "".join(f"{number},1\n" for number in numbers))
    assert training_data(table).X["a"].tolist() == [float(number) for number in numbers]


def test_gzip(read):
    assert read_values(read(gzip.compress(CLEAN.encode()), "data.csv.gz")) == VALUES


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, encoding):
    content = CLEAN.replace("mass", "Größe").encode(encoding)
    with pytest.raises(TableError, match="--encoding"):
        read(content)
    table = read(content, encoding=encoding)
    assert (table.columns[0], read_values(table)) == ("Größe", VALUES)


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ('a,y\n"1,234",1\n"2,500",2\n', ".", [1234, 2500]),
        ("a\ty\n1,234\t1\n2,500\t2\n", ",", [1.234, 2.5]),
        ("a;y\n1.234;1\n2.500;2\n", ",", [1234, 2500]),
        ("a;y\n1.234;1\n2.500;2\n", ".", [1.234, 2.5]),
        ("a;y\n" + "7;1\n" * 300 + "1.234;1\n2.500;2\n", ",", [1234, 2500]),
        ("a;b;y\n1.5;1,2;1\n2.5;3,4;2\n", ".", [1.5, 2.5]),
    ],
    ids=range(6),
)
def test_an_ambiguous_decimal_mark_must_be_named(read, text, decimal, expected):
    with pytest.raises(TableError, match="--decimal"):
        training_data(read(text))
    assert training_data(read(text, decimal=decimal)).X["a"].tolist()[-2:] == expected


@pytest.mark.parametrize("top", ["0,1,2", "2019,2020,2021", "400,410,425", "400,410,y"])
def test_numbers_that_could_be_names_need_the_header_option(read, top):
    text = f"{top}\n0.5,1.5,2.5\n3.5,4.5,5.5\n6.5,7.5,8.5\n"
    with pytest.raises(TableError, match="--header or --no-header"):
        read(text)
    assert read(text, header=True).columns == top.split(",")
    assert len(read(text, header=False).frame) == 4


def test_skip_sets_the_first_row(read):
    table = read("9,9,9\n" + CLEAN, skip=1)
    assert (table.columns[0], read_values(table)) == ("mass", VALUES)


def test_an_unusual_delimiter_can_be_named(read):
    assert read_values(read(CLEAN.replace(",", ":"), delimiter=":")) == VALUES
    assert read_values(read(CLEAN.replace(",", "\t"), delimiter="tab")) == VALUES


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (CLEAN + "1,2,3,4\n" + BODY, 5),
        ("Title\n" + HEADER + BODY * 100 + "1,2,3,4,5,6\n", 303),
        ("a,y\n1,5,2,5\n3,5,4,5\n", 2),
        ("city a y\nOslo 1 2\nRome 1 2\nNew York 3 4\nBern 5 6\nGraz 7 8\n", 4),
    ],
    ids=["one row", "far down", "bare decimal commas", "spaces in a cell"],
)
def test_a_row_with_too_many_cells_is_rejected_by_its_line(read, text, line):
    with pytest.raises(TableError, match=f"Line {line} has"):
        read(text)


@pytest.mark.parametrize("delimiter", [",", "  "])
def test_a_short_row_keeps_its_index_and_its_cells_do_not_shift(read, delimiter):
    table = read((HEADER + "7,8\n" + BODY).replace(",", delimiter))
    data = training_data(table)
    assert "too few cells to tell their columns, first line 2" in data.notes[0]
    mass = prediction_data(table, data.encoding, ["mass"])["mass"]
    np.testing.assert_array_equal(mass, [np.nan, 1234.5, 2.5, 0.75])


def test_rows_may_omit_a_column_of_occasional_remarks(read):
    table = read("a,y,remark\n1,2\n3,4,windy\n5,6\n7,8\n")
    assert training_data(table, "y").y.tolist() == [2, 4, 6, 8]


def test_aligned_names_that_outnumber_the_columns_are_rejected(read):
    text = "Results of our trial\n" + BODY.replace(",", " ")
    with pytest.raises(TableError, match="4 names for 3 columns.*--no-header"):
        read(text)
    assert read_values(read(text, header=False)) == VALUES


def test_a_single_column_with_decimal_commas_is_not_split(read):
    assert read("a\n1,5\n2,25\n").frame.to_dict("list") == {"a": [1.5, 2.25]}
