"""Every export, read back by another program, computes what ``predict`` does."""

import copy
import pickle
import re

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal

import deap_kst as kst
from deap_kst.exports.text import format_parsable
from deap_kst.primitives.library import BUILT_IN, EXP, LOG, POWER
from deap_kst.trees.edges import apply, constant, plain, sum_of

SIGNED_ROWS = np.random.default_rng(0).uniform(-2, 2, (20, 3))
X = pd.DataFrame(np.vstack([SIGNED_ROWS, np.abs(SIGNED_ROWS) / 2]), columns=["a", "b", "c"])
SYMBOLS = sympy.symbols("a b c")


def run_numpy_code(model, rows):
    module = {}
    exec(model.numpy_code(), module)
    return module["predict"](rows)


def run_c_code(library, rows, n_outputs):
    outputs = np.empty((len(rows), n_outputs))
    for row, output in zip(np.ascontiguousarray(rows), outputs, strict=True):
        library.predict(np.ctypeslib.as_ctypes(row), np.ctypeslib.as_ctypes(output))
    return outputs


@np.errstate(all="ignore")
def assert_agrees_where_defined(formula, expected, rows=X):
    """SymPy may simplify away a step at which ``predict`` is undefined, but not the reverse."""
    values = sympy.lambdify(SYMBOLS, formula)(*rows.to_numpy().T) + np.zeros(len(rows))
    is_defined = np.abs(expected) < 1e6
    assert_allclose(values[is_defined], expected[is_defined], rtol=1e-7, atol=1e-13)


@pytest.fixture(scope="module")
def model(make_model, random_trees):
    return make_model(*random_trees)


@pytest.fixture(scope="module")
def expected(model):
    values = model.predict(X)
    assert 0.5 < np.isfinite(values).mean() < 1
    return values


def test_numpy(model, expected):
    assert_allclose(run_numpy_code(model, X), expected, rtol=1e-7, atol=1e-13)
    assert set(re.findall(r"import (\w+)", model.numpy_code())) <= {"numpy", "math"}


def test_c(model, expected, compile_c):
    values = run_c_code(compile_c(model.c_code()), X, expected.shape[1])
    assert_allclose(values, expected, rtol=1e-7, atol=1e-13)


def test_pytorch(model, expected):
    torch = pytest.importorskip("torch")
    module = pickle.loads(pickle.dumps(copy.deepcopy(model.torch())))
    values = module(torch.tensor(X.to_numpy())).detach()
    assert_allclose(values, expected, rtol=1e-7, atol=1e-13)


def test_sympy_and_its_text(model, expected):
    for formula, values in zip(model.sympy(), expected.T, strict=True):
        assert_agrees_where_defined(formula, values)
        assert_agrees_where_defined(sympy.sympify(format_parsable(formula)), values)


def test_text(model, expected, evaluate_text):
    for text, values in zip(model.text(), expected.T, strict=True):
        is_defined = np.abs(values) < 1e6
        actual = evaluate_text(text, X.to_numpy())
        assert_allclose(actual[is_defined], values[is_defined], rtol=1e-7, atol=1e-13)


def test_non_smooth_and_special_functions(make_model, compile_c):
    names = "hinge", "step", "sign", "floor", "abs", "erf", "gamma", "log10"
    primitives = [*map(BUILT_IN.get, names), kst.Primitive("clip", "min(max(x, -1), 0.5)")]
    # The square root makes the argument NaN in the last row.
    argument = sum_of(plain(0), kst.Edge(POWER, 1, 1.0, (0.5,)))
    model = make_model(*([apply(primitive, argument).scaled(-2.0)] for primitive in primitives))
    rows = pd.DataFrame({"a": [-2.5, -1.5, -0.3, 0, 0.4, 3, 200, 1], "b": [0] * 7 + [-1], "c": 0.0})
    expected = model.predict(rows)
    assert np.isnan(expected[-1]).all()
    assert_allclose(run_numpy_code(model, rows), expected)
    assert_allclose(run_c_code(compile_c(model.c_code()), rows, len(primitives)), expected)
    torch = pytest.importorskip("torch")
    values = model.torch()(torch.tensor(rows.to_numpy(), requires_grad=True))
    assert_allclose(values.detach(), expected)
    values.sum().backward()


def test_model_file(model, expected, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = kst.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict(X), expected)
    assert loaded.sympy() == model.sympy()


@pytest.mark.parametrize(
    "edges",
    [
        [plain(0).weighted(1.23456789012e-6), plain(1).weighted(-4e23), constant(1000.0)],
        [kst.Edge(POWER, 0, 0.5, (-1.37,), 1), kst.Edge(LOG, 2, -2.25)],
        [apply(EXP, sum_of(plain(0).weighted(-0.3), plain(1)))],
    ],
)
def test_latex(make_model, edges):
    pytest.importorskip("lark")
    from sympy.parsing.latex import parse_latex

    model = make_model(edges)
    formula = parse_latex(model.latex(), backend="lark")
    assert_agrees_where_defined(formula, model.predict(X))


def test_a_constant_has_a_value_for_each_row(make_model, compile_c):
    model = make_model([constant(3.0)])
    assert_array_equal(run_numpy_code(model, X), np.full(len(X), 3.0), strict=True)
    function = compile_c(model.c_code()).predict
    function.restype = np.ctypeslib.as_ctypes_type(float)
    assert function(np.ctypeslib.as_ctypes(np.zeros(3))) == 3
    torch = pytest.importorskip("torch")
    assert model.torch()(torch.zeros(5, 3)).tolist() == [3.0] * 5


def test_an_exponential_with_a_large_offset_does_not_overflow(make_model):
    model = make_model([apply(EXP, sum_of(plain(0).weighted(0.5), constant(-1000.0)))])
    years = X + 2000
    assert_allclose(run_numpy_code(model, years), np.exp(X.a / 2))
    assert_agrees_where_defined(model.sympy(), model.predict(years), years)


def test_numpy_code_takes_columns_by_name_and_checks_their_number(make_model):
    model = make_model([plain(0), plain(1).weighted(-1.0)])
    assert_array_equal(run_numpy_code(model, X[["c", "b", "a"]]), X.a - X.b)
    with pytest.raises(ValueError, match="3 columns"):
        run_numpy_code(model, np.ones((4, 2)))


def test_pytorch_trains_the_free_coefficients_and_differentiates_the_inputs(make_model):
    torch = pytest.importorskip("torch")
    model = make_model([kst.Edge(POWER, 0, 1.0, (2.0,), pinned=2), constant(0.0)])
    module, rows = model.torch(), torch.tensor(X.to_numpy(), requires_grad=True)
    (gradients,) = torch.autograd.grad(module(rows).sum(), rows)
    assert_allclose(gradients, model.gradient(X))

    optimizer, y = torch.optim.LBFGS(module.parameters()), torch.tensor((3 * X.a**2 - 1).to_numpy())

    def compute_loss():
        optimizer.zero_grad()
        error = ((module(rows) - y) ** 2).mean()
        error.backward()
        return error

    optimizer.step(compute_loss)
    assert_allclose(module.numbers.detach(), [3, -1], rtol=1e-3)


@pytest.mark.parametrize(
    ("edge", "names"),
    [
        (kst.Edge(LOG, 0, 5.0), "abc"),
        (kst.Edge(POWER, 1, 5.0, (2.0,), pinned=2), "abc"),
        (kst.Edge(POWER, 0, 5.0, (3.0,), pinned=2), "abc"),
        (kst.Edge(POWER, 0, 5.0, (2.0,), pinned=2), "bac"),
    ],
)
def test_a_state_dict_loads_only_into_its_own_formula(make_model, tmp_path, edge, names):
    torch = pytest.importorskip("torch")
    square = kst.Edge(POWER, 0, 1.5, (2.0,), pinned=2)
    torch.save(torch.nn.Sequential(make_model([square]).torch()).state_dict(), tmp_path / "w.pt")
    state = torch.load(tmp_path / "w.pt", weights_only=True)

    other = make_model([edge], names=list(names)).torch()
    with pytest.raises(RuntimeError, match="different formula"):
        torch.nn.Sequential(other).load_state_dict(state)
    assert other.numbers.tolist() == [5.0]
    same = make_model([square.weighted(7.0)]).torch().float()
    torch.nn.Sequential(same).load_state_dict(state)
    assert same.numbers.tolist() == [1.5]


def test_a_function_primitive_has_no_code(make_model):
    model = make_model([kst.Edge(kst.Primitive("twice", lambda x: 2 * x), 0)])
    for export in model.numpy_code, model.c_code:
        with pytest.raises(ValueError, match="'twice' is a Python function"):
            export()
