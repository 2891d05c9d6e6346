import gzip
import hashlib
import json

import numpy as np
import pandas as pd
import pytest
import sympy

from baselines.benchmark.problems import StressProblem
from baselines.benchmark.random_formulas import generate_random_problem
from baselines.benchmark.suites import load_suite


@pytest.fixture
def tables(tmp_path):
    a = np.arange(400.0)
    pd.DataFrame({"a": a, "y": 2 * a + 100}).to_csv(tmp_path / "line.csv", index=False)
    return tmp_path


def test_the_papers_functions():
    problems = {problem.name: problem for problem in load_suite("paper")}
    assert [len(p.variables) for p in problems.values()] == [2] * 4 + [4, 6, 8] * 3
    split = problems["sinc"].split(0)
    np.testing.assert_allclose(split.y_test, np.sinc(split.X_test.x0**2 + split.X_test.x1))


def test_noise_is_a_fraction_of_the_rms_and_only_on_training_rows():
    problem = load_suite("paper")[0]
    clean, noisy = problem.split(1), problem.split(1, noise=0.1)
    rms = np.sqrt(np.mean(clean.y_train**2))
    assert np.std(noisy.y_train - clean.y_train) == pytest.approx(0.1 * rms, rel=0.1)
    np.testing.assert_array_equal(noisy.y_test, clean.y_test)
    assert not np.allclose(problem.split(2).y_test, clean.y_test)


def test_a_table_is_split_75_25_without_overlap(tables):
    (problem,) = load_suite(f"tables:{tables}")
    split = problem.split(0)
    assert (len(split.X_train), len(split.X_test)) == (300, 100)
    assert len({*split.X_train.a, *split.X_test.a}) == 400
    np.testing.assert_array_equal(split.y_train, 2 * split.X_train.a + 100)


def test_stress_test_rows_leave_the_training_range(tables):
    problem = StressProblem("stress", "line", pd.read_csv(tables / "line.csv"))
    splits = [problem.split(seed) for seed in range(10)]
    assert {split.X_train.shape for split in splits} == {(100, 2)}
    assert max(s.X_test.nuisance.abs().max() / s.X_train.nuisance.abs().max() for s in splits) > 3


def test_random_formulas_are_varied_finite_and_repeatable():
    problems = load_suite("random:0-29")
    assert len({problem.truth for problem in problems}) == 30
    assert {len(problem.truth.free_symbols) for problem in problems} == set(range(1, 7))
    used = {type(node) for p in problems for node in sympy.preorder_traversal(p.truth)}
    assert used >= {sympy.sin, sympy.cos, sympy.exp, sympy.log, sympy.tanh, sympy.Pow}
    assert all(problem.split(0).y_test.std() > 0.005 for problem in problems)
    assert generate_random_problem(7) == problems[7]


def test_a_draw_with_a_decimal_exponent_is_rejected():
    assert all(
        power.exp.is_Rational for power in generate_random_problem(2018).truth.atoms(sympy.Pow)
    )


def test_suites_in_the_data_directory(data_directory):
    feynman = load_suite("feynman", data_directory)
    assert len(feynman) == 60
    assert all(np.isfinite(problem.split(0).y_train).all() for problem in feynman)
    regression = {problem.name: problem for problem in load_suite("regression", data_directory)}
    assert regression["energy"].table.columns[-1] == "heating_load"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("f,__import__('os').getcwd(),a:0:1", "mine.csv, f"),
        ("f,a + b,a:0:1", "mine.csv, f"),
        ("f,a,a:1:0", "low below high"),
        ("f,log(a),a:-1:1", "not finite"),
    ],
)
def test_invalid_formula_files(tmp_path, row, message):
    (tmp_path / "mine.csv").write_text(f"name,formula,variables\n{row}\n")
    with pytest.raises(ValueError, match=message):
        load_suite(f"formulas:{tmp_path / 'mine.csv'}")[0].split(0)


def test_column_named_target_is_the_target_wherever_it_is(tmp_path):
    table = pd.DataFrame({"target": np.arange(10.0) ** 2, "a": range(10), "b": 1.5})
    table.to_csv(tmp_path / "pmlb.tsv", sep="\t", index=False)
    split = load_suite(f"tables:{tmp_path}")[0].split(0)
    assert list(split.X_train) == ["a", "b"]
    np.testing.assert_array_equal(split.y_train, split.X_train.a**2)


def test_relative_noise_is_a_fraction_of_each_value():
    problem = load_suite("paper")[0]
    clean, noisy = problem.split(1), problem.split(1, 0.1, "relative")
    assert np.std(noisy.y_train / clean.y_train) == pytest.approx(0.1, rel=0.1)
    assert noisy.noisy and not clean.noisy


def test_a_table_with_text_names_its_column(tmp_path):
    pd.DataFrame({"town": list("abcdefghij"), "y": range(10)}).to_csv(tmp_path / "t.csv")
    with pytest.raises(ValueError, match="town"):
        load_suite(f"tables:{tmp_path}")


@pytest.mark.parametrize(
    ("spec", "message"),
    [("laws", "--data"), ("random:x", "Unknown suite"), ("tables:nowhere", "no .csv")],
)
def test_invalid_suites(spec, message):
    with pytest.raises(ValueError, match=message):
        load_suite(spec)


def test_a_directory_may_mix_formats(tmp_path):
    table = pd.DataFrame({"a": np.arange(10) / 4, "y": np.arange(10.0) ** 2})
    table.to_csv(tmp_path / "german.csv", sep=";", decimal=",", index=False)
    table.to_csv(tmp_path / "pmlb.v2.tsv.gz", sep="\t", index=False)
    (tmp_path / "notes.txt").write_text("Not a table.")
    problems = load_suite(f"tables:{tmp_path}")
    assert [problem.name for problem in problems] == ["german", "pmlb.v2"]
    for problem in problems:
        np.testing.assert_array_equal(problem.table, table)


def test_openml_goes_through_scikit_learns_loader_and_its_cache(tmp_path, monkeypatch):
    arff = "@relation r\n@attribute y numeric\n@attribute a numeric\n@data\n"
    arff += "".join(f"{2 * a},{a}\n" for a in range(12))
    description = {"id": "7", "name": "r", "version": "1", "format": "ARFF", "status": "active"}
    description |= {"description": "", "url": "https://example.invalid/r.arff"}
    description["md5_checksum"] = hashlib.md5(arff.encode()).hexdigest()
    plain = {"data_type": "numeric", "is_ignore": "false", "is_row_identifier": "false"}
    features = [
        {"index": index, "name": name, "is_target": target, "number_of_missing_values": 0, **plain}
        for index, name, target in [(0, "y", "true"), (1, "a", "false")]
    ]
    cached = {
        "api/v1/json/data/7": json.dumps({"data_set_description": description}),
        "api/v1/json/data/features/7": json.dumps({"data_features": {"feature": features}}),
        "api/v1/json/data/qualities/7": "{}",
        "r.arff": arff,
    }
    for name, content in cached.items():
        file = tmp_path / f"openml/openml.org/{name}.gz"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(gzip.compress(content.encode()))
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr("sklearn.datasets._openml.urlopen", lambda *_: pytest.fail("a download"))
    split = load_suite("openml:7")[0].split(0)
    np.testing.assert_array_equal(split.y_train, 2 * split.X_train["a"])


def test_formula_file_sets_distributions_row_count_and_noise(tmp_path):
    (tmp_path / "mine.csv").write_text(
        "name,formula,variables,rows,noise,noise_kind,max_abs_target\n"
        "f,n*sqrt(a)*b,a:1e-8:1:log:+-;b:1:2:uniform:-;n:0:4:integer:+,2000,0.1,relative,2\n"
    )
    split = load_suite(f"formulas:{tmp_path / 'mine.csv'}")[0].split(0)
    X = split.X_train
    assert split.noisy and len(X) == 2000
    assert set(X.n) == {1, 2, 3} and X.b.between(-2, -1).all() and (X.a > 0).all()
    assert 1e-5 < X.a.median() < 1e-4 and np.abs(split.y_test).max() <= 2
    assert np.std(split.y_train / (X.n * np.sqrt(X.a) * X.b)) == pytest.approx(0.1, rel=0.1)
