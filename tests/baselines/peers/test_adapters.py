import ast
import ctypes
import os
import pickle
import shlex
import signal
import sys
import threading
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.base import clone

from baselines import (
    EBMRegressor,
    EggpRegressor,
    GplearnRegressor,
    OperonRegressor,
    PySRRegressor,
    RilsRolsRegressor,
)
from baselines.formulas import evaluate_formula
from baselines.peers.pysr_adapter import PYTHON_VARIABLE, split_command

SMALL = {"population_size": 100, "generations": 5}
NAMES = ["E", "a b", "x10"]


@pytest.fixture(scope="module")
def table():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (120, 3)), columns=NAMES)
    return X, X["E"] * np.sin(X["a b"]) + 1 / X["x10"]


def evaluate_model_formula(model, X):
    symbols = [sympy.Symbol(name) for name in X]
    return evaluate_formula(model.sympy(), symbols, X.to_numpy())


def compute_engine_rmse(model, X, y):
    if isinstance(model, GplearnRegressor):
        return model.program_.raw_fitness_
    from pyoperon.sklearn import SymbolicRegressor

    scaled = (np.column_stack([X, y]) - model.shift_) / model.scale_
    predictions = SymbolicRegressor().evaluate_model(model.tree_, np.asfortranarray(scaled[:, :-1]))
    return np.sqrt(np.mean((predictions - scaled[:, -1]) ** 2))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("adapter", [GplearnRegressor, OperonRegressor])
def test_fits_a_frame_repeats_and_pickles(adapter, standardize, table):
    X, y = table
    model = adapter(random_state=0, standardize=standardize, options=SMALL).fit(X, y)
    # The package's own training error shows that the adapter undoes its scaling correctly.
    assert np.sqrt(np.mean((model.predict(X) - y) ** 2)) == pytest.approx(
        compute_engine_rmse(model, X, y) * model.scale_[-1], rel=1e-3
    )
    np.testing.assert_allclose(evaluate_model_formula(model, X), model.predict(X), rtol=1e-9)
    for copy in (clone(model).fit(X, y), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))
    assert model.sympy() in set(model.front_["formula"])
    with pytest.raises(ValueError, match="feature names"):
        model.predict(X[NAMES[::-1]])


def test_gplearns_protected_operators_are_in_the_formula(table):
    from gplearn.functions import _function_map as builtin

    model = GplearnRegressor(options={**SMALL, "generations": 1}).fit(*table)
    div, log, sqrt, inv, sub = (builtin[name] for name in ("div", "log", "sqrt", "inv", "sub"))
    X = pd.DataFrame([[2, 0, -4], [-3, 0.0005, 0], [0, -2, 0.0005], [1, 3, 9]], columns=NAMES)
    programs = [[div, 0, 1], [log, 2], [sqrt, 0], [inv, 1], [div, 0, sub, 1, 1], [log, -0.5]]
    for program in programs:
        model.program_.program = program
        expected = model.program_.execute(X.to_numpy())
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(evaluate_model_formula(model, X), expected, atol=1e-12)


@pytest.mark.parametrize(
    "symbols",
    ["sub,div,square,sqrt,exp,log,sin,cos,tanh", "aq,pow,abs,logabs,sqrtabs,atan,asin,acos,sinh"],
)
@pytest.mark.parametrize("seed", range(3))
def test_operons_formula_is_what_operon_computes(symbols, seed, table):
    from pyoperon.sklearn import SymbolicRegressor

    options = {**SMALL, "allowed_symbols": f"add,mul,constant,variable,{symbols}"}
    model = OperonRegressor(random_state=seed, options=options).fit(*table)
    expected = SymbolicRegressor().evaluate_model(model.tree_, np.array(table[0]))
    np.testing.assert_allclose(model.predict(table[0]), expected, atol=1e-3)


def test_operon_rejects_a_symbol_that_it_could_not_export(table):
    with pytest.raises(ValueError, match="Floor"):
        OperonRegressor(options={"allowed_symbols": "add,floor,variable"}).fit(*table)


@pytest.mark.parametrize("adapter", [GplearnRegressor, OperonRegressor])
def test_the_time_limit_ends_the_search(adapter, table):
    X, y = table
    y = np.random.default_rng(0).normal(y, 0.1)  # no exact fit ends the search
    options = {"population_size": 100, "generations": 10**9}
    start = time.perf_counter()
    adapter(max_time=0.3, random_state=0, options=options).fit(X, y)
    assert 0.1 < time.perf_counter() - start < 30


@pytest.mark.parametrize(
    ("adapter", "module"),
    [(GplearnRegressor, "gplearn.genetic"), (OperonRegressor, "pyoperon.sklearn")],
)
def test_a_missing_package_gives_its_install_command(adapter, module, table, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"pip install {module.partition('.')[0]}"):
        adapter().fit(*table)


def test_an_interpreter_without_pysr_gives_the_install_command(table):
    with pytest.raises(ImportError, match="pip install pysr"):
        PySRRegressor(python=f"{shlex.quote(sys.executable)} -I -S").fit(*table)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (r"C:\envs\new\python.exe", [r"C:\envs\new\python.exe"]),
        (r'"C:\Program Files\python.exe" -I', [r"C:\Program Files\python.exe", "-I"]),
        (r"conda run -p \\host\env python", ["conda", "run", "-p", r"\\host\env", "python"]),
    ],
)
def test_windows_command_keeps_its_backslashes(command, expected):
    assert split_command(command, is_windows=True) == expected


@pytest.mark.skipif(os.name == "nt", reason="needs a shell script")
def test_interpreter_path_may_hold_spaces_and_backslashes(table, tmp_path):
    script = tmp_path / r"my envs\python"
    script.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -I -S "$@"\n')
    script.chmod(0o755)
    with pytest.raises(ImportError, match="pip install pysr"):
        PySRRegressor(python=str(script)).fit(*table)


def test_pysr_gets_a_batch_size_below_the_row_count():
    settings = PySRRegressor(max_time=1)._build_settings(np.arange(201.0), seed=0, core_count=1)
    assert settings["batching"] and settings["batch_size"] < 201


def test_gplearn_reports_each_generation(table):
    reports = []
    model = GplearnRegressor(random_state=0, options=SMALL, callback=reports.append).fit(*table)
    assert len(reports) == SMALL["generations"]
    assert min(report.error for report in reports) == pytest.approx(1 - model.score(*table))


def test_eggp_leaves_the_interrupt_handler_installed(table):
    """This must be the first eggp fit, which starts the Haskell runtime."""
    pytest.importorskip("eggp")
    # signal.getsignal does not see a handler that C code installs.
    get_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(
        ("PyOS_getsig", ctypes.pythonapi)
    )
    before = get_handler(signal.SIGINT)
    EggpRegressor(options={"gen": 1, "nPop": 5}).fit(*table)
    assert get_handler(signal.SIGINT) == before


def test_eggp_searches_for_the_whole_limit_and_its_formula_has_its_loss(table):
    pytest.importorskip("eggp")
    X, y = table
    start = time.perf_counter()
    model = EggpRegressor(max_time=1, options={"nPop": 10}).fit(X, y)
    assert time.perf_counter() - start > 1
    error = np.mean((evaluate_model_formula(model, X) - y) ** 2)
    assert error == pytest.approx(model.loss_, rel=1e-6, abs=1e-12)


def test_rils_rols_finds_the_formula_and_leaves_no_thread_or_output(table, capsys):
    pytest.importorskip("rils_rols_cpp")
    X, threads = table[0], set(threading.enumerate())
    y = 2.5 * X["E"] / X["x10"]
    model = RilsRolsRegressor(random_state=0, options={"max_fit_calls": 5000}).fit(X, y)
    np.testing.assert_allclose(evaluate_model_formula(model, X), y, rtol=1e-5)
    assert set(threading.enumerate()) <= threads and capsys.readouterr().out == ""


def test_ebm_counts_a_parameter_for_each_bin():
    pytest.importorskip("interpret")
    X = np.random.default_rng(0).integers(0, [3, 4], (200, 2)).astype(float)
    options = {"interactions": 0, "max_rounds": 100, "smoothing_rounds": 0}
    model = EBMRegressor(max_time=1, random_state=0, options=options).fit(X, X @ [1, 2])
    assert model.n_parameters_ == 1 + 3 + 4
    assert model.score(X, X @ [1, 2]) > 0.95


def test_an_interpreter_that_dies_is_named(table):
    with pytest.raises(RuntimeError, match="-c pass.*exited without a reply"):
        PySRRegressor(python=f"{shlex.quote(sys.executable)} -c pass").fit(*table)


@pytest.mark.skipif(PYTHON_VARIABLE not in os.environ, reason="Julia takes minutes to compile")
def test_pysrs_formula_has_the_loss_that_julia_computed(table):
    X, y = table
    noisy = y + np.random.default_rng(0).normal(0, 0.1, len(y))
    model = PySRRegressor(max_time=2, random_state=0).fit(X, noisy)
    assert np.mean((evaluate_model_formula(model, X) - noisy) ** 2) == pytest.approx(
        model.loss_, rel=1e-3
    )
    assert model.score(X, y) > 0.9
    with pytest.raises(RuntimeError, match="PySR failed.*no_such_option"):
        PySRRegressor(options={"no_such_option": 1}).fit(X, y)


@pytest.mark.skipif(find_spec("pysr") is None, reason="pysr is not installed")
def test_pysrs_source_takes_every_setting():
    """Read, not imported: importing it starts Julia."""
    source = Path(find_spec("pysr").origin).with_name("sr.py").read_text(encoding="utf-8")
    (regressor,) = (n for n in ast.parse(source).body if getattr(n, "name", "") == "PySRRegressor")
    (constructor,) = (n for n in regressor.body if getattr(n, "name", "") == "__init__")
    settings = PySRRegressor(max_time=1)._build_settings(np.arange(5.0), seed=0, core_count=1)
    assert set(settings) <= {argument.arg for argument in constructor.args.kwonlyargs}
