"""Column names are escaped in every export."""

import ctypes
import re
import subprocess
from contextlib import suppress

import numpy as np
import pytest
import sympy

from deap_kst.exports.latex import format_latex_names
from deap_kst.exports.text import format_parsable
from deap_kst.primitives.library import EXP
from deap_kst.trees.edges import apply, plain

NAMES = (
    *("E", "I", "N", "pi", "lambda", "a b", "a_b", "x1", "x_1", "x10", "np", "X", "sin", "a-b"),
    *("1/0", '"""', "*/ oops /*", "??/", "{body}", "back\\", "a\nb", "\x1b[2J", "50% $&#~^"),
    *("größe", "温度", "<b>", r"\input{x}"),
)
ROW = np.random.default_rng(0).uniform(size=len(NAMES))
VALUE = ROW @ np.arange(2, len(NAMES) + 2)


@pytest.fixture(scope="module")
def model(make_model):
    return make_model([plain(j).weighted(j + 2.0) for j in range(len(NAMES))], names=NAMES)


def test_sympy(model):
    for formula in model.sympy(), sympy.sympify(format_parsable(model.sympy())):
        assert {symbol.name for symbol in formula.free_symbols} == set(NAMES)
        values = dict(zip(map(sympy.Symbol, NAMES), ROW, strict=True))
        assert float(formula.xreplace(values)) == pytest.approx(VALUE)


def test_text_quotes_ambiguous_names(model):
    text = model.text()
    assert text.isprintable()
    assert all(part in text for part in ("*'a-b'", "*'a b'", "*a_b", "*'pi'", "*größe"))


def test_numpy(model):
    module = {}
    exec(model.numpy_code("formula"), module)
    assert module["FEATURES"] == list(NAMES)
    assert module["formula"]([ROW]) == pytest.approx([VALUE])


def test_c(model, compile_c):
    library = compile_c(model.c_code("formula"))
    names = (ctypes.c_char_p * len(NAMES)).in_dll(library, "formula_features")
    assert tuple(name.decode() for name in names) == NAMES
    library.formula.restype = ctypes.c_double
    assert library.formula(np.ctypeslib.as_ctypes(ROW)) == pytest.approx(VALUE)


def test_pytorch(model):
    torch = pytest.importorskip("torch")
    assert model.torch().feature_names == list(NAMES)
    assert model.torch()(torch.tensor(ROW)).item() == pytest.approx(VALUE)


def test_latex_names_are_distinct_and_render(model):
    formatted = format_latex_names(NAMES)
    assert len(set(formatted.values())) == len(NAMES)
    assert (formatted["lambda"], formatted["x10"], formatted["a_b"]) == (
        r"\lambda",
        "x_{10}",
        r"\mathrm{a\_b}",
    )
    assert r"\input" not in model.latex()
    assert "<b>" not in model.latex()
    mathtext = pytest.importorskip("matplotlib.mathtext")
    # Matplotlib lacks LaTeX's escape for an ampersand.
    text = model.latex().replace(r"\&", "")
    assert "&" not in text
    assert mathtext.MathTextParser("path").parse(f"${text}$").width > 0


@pytest.mark.parametrize("name", ["f(); g", "", "for", "f\n"])
def test_invalid_function_names_are_rejected(model, name):
    for export in model.numpy_code, model.c_code:
        with pytest.raises(ValueError, match="cannot name a function"):
            export(name)


def test_every_accepted_c_function_name_compiles(make_model, compile_c):
    command = ["cc", "-std=c99", "-E", "-dD", "-"]
    header = subprocess.run(command, input="#include <math.h>", capture_output=True, text=True)
    names = {
        *re.findall(r"\b[A-Za-z_]\w*", header.stdout),
        "main",
        "printf",
        "abs",
        "x",
        "x0",
        "n0",
    }
    model, sources = make_model([apply(EXP, plain(0))]), {}
    for name in sorted(names):
        with suppress(ValueError):
            sources[name] = model.c_code(name)
    assert {"exp", "double"} <= names - sources.keys()
    library = compile_c("".join(sources.values()))
    library.x0.restype = ctypes.c_double
    assert library.x0(np.ctypeslib.as_ctypes(np.ones(3))) == np.e


@pytest.mark.parametrize("name", ["np", "FEATURES", "len", "class"])
def test_a_python_function_name_cannot_hide_what_the_module_uses(model, name):
    with pytest.raises(ValueError, match="reserves that name"):
        model.numpy_code(name)
