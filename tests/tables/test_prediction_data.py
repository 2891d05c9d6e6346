import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from deap_kst.tables import TableError, prediction_data, training_data

nan = np.nan


@pytest.fixture
def encoding(read):
    data = training_data(read("a,b,site,y\n1,2,north,3\n4,5,south,6\n"))
    return json.loads(json.dumps(data.encoding))


def test_columns_are_matched_by_name_and_only_the_needed_ones(read, encoding):
    X = prediction_data(read("SITE;extra;A \nsouth;x;1,5\n"), encoding, ["a", "site_south"])
    assert list(X.to_dict("list").items()) == [("a", [1.5]), ("site_south", [1])]


def test_every_data_row_keeps_its_index(read, encoding):
    table = read("a,site\n?,north\n1,east\n\n,\noops,south\n2,\n3,south\nNA,NA\n,\n")
    X = prediction_data(table, encoding, ["a", "site_south"])
    assert_array_equal(X["a"], [nan, 1, nan, nan, 2, 3, nan])
    assert_array_equal(X["site_south"], [0, nan, nan, 1, nan, 1, nan])
    mistyped, unseen, total = X.attrs["notes"]
    assert "'oops' in data row 4" in mistyped
    assert "unseen in training in 1 row, first 'east' in data row 2" in unseen
    assert total.startswith("No prediction for 6 of 7 rows")


@pytest.mark.parametrize("marker", ["", '""', "NA", "oops"])
def test_a_missing_cell_in_a_single_column_is_a_row(read, encoding, marker):
    X = prediction_data(read(f"a\n{marker}\n1\n{marker}\n2\n3\n\n"), encoding, ["a"])
    assert_array_equal(X["a"], [nan, 1, nan, 2, 3])


@pytest.mark.parametrize("text", ["a,b\n1,2\n,3\n,4\n", "a,b\n1,2\nNA,NA\n?,?\n"])
def test_mostly_empty_columns_are_still_read(read, encoding, text):
    assert_array_equal(prediction_data(read(text), encoding, ["a"])["a"], [1, nan, nan])


def test_a_constant_formula_needs_no_columns_but_gets_every_row(read, encoding):
    assert prediction_data(read("z\n1\n2\n"), encoding, []).shape == (2, 0)


def test_a_missing_column_is_named(read, encoding):
    with pytest.raises(TableError, match="no column 'b', 'site'.*Its columns are 'a', 'y'"):
        prediction_data(read("a,y\n1,2\n"), encoding, ["a", "b", "site_south"])


def test_letter_case_is_significant_if_it_distinguished_training_columns(read):
    encoding = training_data(read("T,t,y\n1,2,3\n4,5,7\n")).encoding
    with pytest.raises(TableError, match="no column 'T'"):
        prediction_data(read("t,y\n1,2\n"), encoding, ["T"])


def test_numbered_columns_do_not_match_named_ones(read):
    encoding = training_data(read("x1,x2,y\n1,2,3\n4,5,7\n")).encoding
    with pytest.raises(TableError, match="no header.*'x1'"):
        prediction_data(read("1,2,4\n"), encoding, ["x1"])


def test_files_without_a_header_match_by_position_with_or_without_the_target(read):
    encoding = training_data(read("9,1,2\n8,3,5\n"), "0").encoding
    for text in ("0,6,4\n", "6,4\n", "x2,x1\n4,6\n"):
        assert prediction_data(read(text), encoding, ["x1", "x2"]).to_numpy().tolist() == [[6, 4]]
    with pytest.raises(TableError, match="4 columns and no header"):
        prediction_data(read("1,6,4,2\n"), encoding, ["x1"])


@pytest.mark.parametrize(
    "damage",
    [
        {"columns": None},
        {"columns": ["a"]},
        {"columns": [{"name": 1}]},
        {"columns": [{"name": "a"}, {"name": "a"}]},
        {"columns": [{"name": "a", "indicators": {"a_p": "p"}}]},
        {"columns": [{"name": "a", "categories": ["p"], "indicators": {"a_q": ["q"]}}]},
        {"target": None},
        {"positions": 3},
        {"positions": ["a"]},
    ],
)
def test_a_damaged_encoding_is_rejected(read, encoding, damage):
    with pytest.raises(TableError, match="damaged"):
        prediction_data(read("a\n1\n"), encoding | damage, ["a"])


def test_a_feature_that_the_encoding_lacks_is_rejected(read, encoding):
    with pytest.raises(TableError, match="which column gives 'c'"):
        prediction_data(read("c\n1\n"), encoding, ["c"])


def test_letter_case_distinguishes_categories(read):
    encoding = training_data(read("unit,y\nmW,1\nkW,2\n")).encoding
    X = prediction_data(read("unit,z\nmW,0\nMW,0\nkW,0\n"), encoding, ["unit_mW"])
    assert_array_equal(X["unit_mW"], [1, nan, 0])
    assert "unseen in training in 1 row, first 'MW'" in X.attrs["notes"][0]


def test_codes_with_leading_zeros_match_in_a_file_of_numerals(read):
    encoding = training_data(read("code,y\n" + "01,1\nA,2\nA,3\n" * 2)).encoding
    assert_array_equal(prediction_data(read("code\n01\n"), encoding, ["code_A"])["code_A"], [0])


def test_an_ambiguous_date_is_rejected(read):
    encoding = training_data(read("day,y\n2024-01-01,1\n2024-01-09,2\n")).encoding
    assert prediction_data(read("day,z\n13/01/2024,0\n"), encoding, ["day_days"]).iat[0, 0] == 12
    with pytest.raises(TableError, match="'01/02/2024'.*day or the month"):
        prediction_data(read("day,z\n01/02/2024,0\n"), encoding, ["day_days"])


def test_an_encoding_of_format_version_1_is_accepted(read):
    site = {"name": "site", "categories": ["n", "s"], "indicators": {"site_s": "s"}}
    encoding = {"columns": [site, {"name": "a"}], "target": "y", "positions": None}
    X = prediction_data(read("a,site\n3,s\n"), encoding, ["site_s", "a"])
    assert X.to_numpy().tolist() == [[1, 3]]


def test_a_unit_in_another_letter_case_is_another_column(read):
    encoding = training_data(read("Power (mW),y\n1,2\n3,5\n")).encoding
    assert prediction_data(read("power (mW)\n7\n"), encoding, ["Power (mW)"]).iat[0, 0] == 7
    with pytest.raises(TableError, match=r"no column 'Power \(mW\)'.*'Power \(MW\)'"):
        prediction_data(read("Power (MW)\n7\n"), encoding, ["Power (mW)"])


def test_a_missing_cell_is_imputed_but_a_short_line_is_not(read):
    encoding = training_data(read("a,y\n" + "1,2\n,3\n5,4\n" * 6)).encoding
    X = prediction_data(read("a,b,c\n5,1,1\n,1,2\n5,1\n5,2,7\n5,3,1\n"), encoding, ["a"])
    assert_array_equal(X["a"], [5, 1, nan, 5, 5])
