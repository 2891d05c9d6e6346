import pytest

from deap_kst.tables import TableError, prediction_data, training_data

TEXT = "T,t,Heat load\n1,2,3\n4,5,7\n"


def build_csv(name, cells):
    return f"{name},a,y\n" + "".join(f"{cell},{i}.5,{i}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("target", "name"),
    [(None, "Heat load"), (" heat  LOAD ", "Heat load"), ("T", "T"), ("t", "t"), ("0", "T")],
)
def test_the_target_is_a_name_an_index_or_the_last_column(read, target, name):
    data = training_data(read(TEXT), target)
    assert data.y.name == name
    assert {*data.X, name} == {"T", "t", "Heat load"}
    assert name not in data.X
    assert all(dtype == "float64" for dtype in [*data.X.dtypes, data.y.dtype])


def test_dropped_columns_are_neither_features_nor_the_default_target(read):
    data = training_data(read(TEXT), drop=["heat load"])
    assert (list(data.X), data.y.name) == (["T"], "t")


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (TEXT, {"target": "z"}, "no column 'z'. --target .* 'T', 't', 'Heat load'"),
        (TEXT, {"target": "3"}, "index from 0 to 2"),
        (TEXT, {"drop": ["z"]}, "no column 'z'. --drop"),
        (TEXT, {"target": "T", "drop": ["T"]}, "cannot be dropped"),
        (TEXT, {"drop": ["T", "t"]}, "No column is left"),
        ("a,y\n1,2\n", {}, "1 usable row"),
        ("a,b,y\n1,,2\n,3,4\n", {}, "0 usable rows.*'a', 'b'"),
        ("a,y\n1,\n2,\n", {}, "target 'y' is empty"),
        ("a,y\n" + "1,red\n2,blue\n3,grey\n" * 2, {}, "'blue', 'grey', 'red'.*--target"),
    ],
)
def test_a_table_that_cannot_be_fitted_names_the_cause(read, text, arguments, message):
    with pytest.raises(TableError, match=message):
        training_data(read(text), **arguments)


@pytest.mark.parametrize(
    "marker", ["", "NA", " NA ", "?", "n/a", "NaN", "-", "#DIV/0!", "inf", "10²"]
)
def test_incomplete_rows_are_left_out_and_counted(read, marker):
    data = training_data(read(f"a,b,y\n1,2,3\n{marker},5,6\n7,8,9\n1,1,{marker}\n2,3,4\n"))
    assert data.X.to_dict("list") == {"a": [1, 7, 2], "b": [2, 8, 3]}
    assert data.y.to_dict() == {0: 3, 2: 9, 4: 4}
    reason = "a value is missing, infinite or unreadable in"
    assert f"Left out 1 of 5 rows, first data row 4: {reason} 'y'." in data.notes
    assert f"Left out 1 of 4 rows, first data row 2: {reason} 'a'." in data.notes


def test_a_mistyped_number_is_quoted(read):
    data = training_data(read(build_csv("c", [1, 2, "about 3", 4])))
    assert data.X["c"].tolist() == [1, 2, 4]
    assert "in 1 row, first 'about 3' in data row 3" in data.notes[0]


@pytest.mark.parametrize(
    ("cells", "indicators"),
    [
        (["yes", " no ", "yes\0"], {"c_yes": [1, 0, 1]}),
        (["TRUE", "FALSE", "TRUE"], {"c_True": [1, 0, 1]}),
        (["None", "Some", "None"], {"c_Some": [0, 1, 0]}),
        (list("pqrpq"), {"c_p": [1, 0, 0, 1, 0], "c_q": [0, 1, 0, 0, 1], "c_r": [0, 0, 1, 0, 0]}),
        ([2, 4, "5+"] * 4, {"c_2": [1, 0, 0] * 4, "c_4": [0, 1, 0] * 4, "c_5+": [0, 0, 1] * 4}),
    ],
)
def test_categories_become_named_indicators(read, cells, indicators):
    data = training_data(read(build_csv("c", cells)))
    assert data.X.drop(columns="a").to_dict("list") == indicators
    assert all(name in data.notes[0] for name in indicators)


def test_an_indicator_never_takes_the_name_of_a_column(read):
    data = training_data(read("c,c_q,y\np,5,1\nq,6,2\n"))
    assert data.X.to_dict("list") == {"c_q_2": [0, 1], "c_q": [5, 6]}


def test_a_two_valued_target_becomes_an_indicator(read):
    y = training_data(read("a,sick\n1,no\n2,yes\n3,no\n")).y
    assert (y.name, y.tolist()) == ("sick_yes", [0, 1, 0])


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("c", ["01/02/2024", "03/02/2024"] * 3, "day or month could come first"),
        ("c", ["01/02/24", "31/01/24"] * 3, "unknown format"),
        ("Date", [1706659200, 1706745600], "dates as numbers"),
        ("c", ["A17", "B22", "C03"], "identifiers or free text"),
        ("PassengerId", [3, 9, 4], "identifiers"),
        ("", [0, 1, 2], "row numbers"),
        ("c", [1, 2, 3, "<0.1", "<0.1"], "mixes numbers with text, such as '<0.1'"),
        ("c", ["$1", "€2", "$3"], "mixes the currencies '$', '€'"),
        ("c", [f"{i} kg" for i in range(21)] * 3, "numbers with units, such as '0 kg'"),
        ("c", ["same"] * 3, "always holds 'same'"),
        ("c", ["", "", ""], "is empty"),
        ("c", ["", "", 1], "empty in more than half"),
    ],
)
def test_columns_that_cannot_be_features_are_dropped(read, name, cells, reason):
    data = training_data(read(build_csv(name, cells)))
    assert (list(data.X), len(data.X)) == (["a"], len(cells))
    (note,) = data.notes
    assert note.startswith(f"Left out column '{name or 'unnamed'}'")
    assert reason in note


@pytest.mark.parametrize(
    ("name", "cells"), [("year", [1, 2, 3]), ("Id", [0.5, 1]), ("grid", [1, 2])]
)
def test_measurements_that_resemble_identifiers_are_kept(read, name, cells):
    assert training_data(read(build_csv(name, cells))).X[name].tolist() == cells


def test_categories_that_differ_only_in_case_get_a_note(read):
    sites = ["north", "NORTH", "north.", "south"] * 4
    data = training_data(read("site,y\n" + "".join(f"{s},{i}\n" for i, s in enumerate(sites))))
    assert data.X.shape == (16, 4)
    assert "has 'NORTH', 'north', 'north.', which count as different" in data.notes[-1]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-01 12:00"],
        ["2024-01-31T01:00+01:00", "2024-02-01T12:00Z"],
        ["31.01.2024 00:00", "01.02.2024 12:00"],
        ["31/01/2024 00:00", "01/02/2024 12:00"],
        ["1/31/2024 0:00", "2/1/2024 12:00"],
        ["2024/01/31 00:00", "2024/02/01 12:00"],
        ["31 Jan 2024 00:00", "1 Feb 2024 12:00"],
    ],
)
def test_dates_become_days_since_the_first(read, cells):
    assert training_data(read(build_csv("c", cells * 3))).X["c_days"].tolist() == [0, 1.5] * 3


@pytest.mark.parametrize("cells", [[45322, 45323], [20240131, 20240201]])
def test_numbers_in_a_date_column_match_written_dates(read, cells):
    table = read(build_csv("Date", cells))
    encoding = training_data(table).encoding
    for rows in (table, read(build_csv("Date", ["2024-01-31", "2024-02-01"]))):
        assert prediction_data(rows, encoding, ["Date_days"])["Date_days"].tolist() == [0, 1]


def test_a_category_spelled_na_is_kept(read):
    data = training_data(read(build_csv("region", ["NA"] * 210 + ["EU", "APAC"] * 5)))
    assert data.X.sum()[["region_APAC", "region_EU", "region_NA"]].tolist() == [5, 5, 210]
    X = prediction_data(read("region,a\nNA,1\n,2\n"), data.encoding, ["region_NA"])
    assert X["region_NA"].fillna(-1).tolist() == [1, -1]


def test_na_among_yes_and_no_is_missing(read):
    data = training_data(read(build_csv("c", ["yes", "no", "NA", "yes"])))
    assert data.X["c_yes"].to_dict() == {0: 1, 1: 0, 3: 1}


def test_many_incomplete_rows_are_kept_with_an_indicator(read):
    data = training_data(read(build_csv("c", [1, 2, "", 9] * 10)))
    assert data.X[["c", "c_missing"]][:4].to_numpy().tolist() == [[1, 0], [2, 0], [2, 1], [9, 0]]
    assert len(data.X) == 40
    assert "Column 'c' became 'c', 'c_missing'." in data.notes


def test_numeric_codes_can_be_declared_categorical(read):
    data = training_data(read(build_csv("shop", [7, 9, 7, 9])), categorical=["shop"])
    assert data.X["shop_9"].tolist() == [0, 1, 0, 1]


def test_an_auxiliary_column_is_neither_a_feature_nor_the_default_target(read):
    data = training_data(read("a,y,w\n1,2,3\n2,3,\n3,5,1\n"), auxiliary={"weights": "w"})
    assert (list(data.X), data.y.name) == (["a"], "y")
    assert data.auxiliary["weights"].to_dict() == {0: 3, 2: 1}
