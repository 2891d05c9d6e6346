"""Seeded damage to model files and formulas ends in a working result or a deliberate error.

``DEAP_KST_FUZZ=50`` tries fifty times as many cases.
"""

import copy
import json
import os
from collections import Counter
from random import Random

import numpy as np
import pytest
import sympy

import deap_kst as kst
from deap_kst.primitives.parsing import FUNCTIONS, parse_formula

SCALE = int(os.environ.get("DEAP_KST_FUZZ", 1))
# Each leaves a file in the working directory if it is ever run.
CODE = ["open('ran', 'w')", "exp(open('ran', 'w'))", "\"open('ran', 'w')\"", "x[open('ran', 'w')]"]
NUMBERS = [0, 1, -1, 2, 3, 999, 10**9 - 1, 10**400, 0.5, -2.5, 1e308, 1e-320, np.nan, np.inf]
VALUES = [*NUMBERS, *CODE, None, True, "", "x", "9**9**9**9", "\ud800", [], {}, [[]], [None]]
TOKENS = [*FUNCTIONS, *CODE, *"xa()+-*/^,.[]:'\\\n\0é", "**", "lambda", "9", "1e999", "1j", "pi"]


@pytest.fixture(autouse=True)
def _assert_no_code_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not (tmp_path / "ran").exists()


def walk_entries(value):
    """Yield each container within a document, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from walk_entries(value[key])


def damage_document(document, rng):
    document = copy.deepcopy(document)
    for _ in range(rng.randint(1, 3)):
        (container, key), (other, other_key) = rng.choices(list(walk_entries(document)), k=2)
        if (chance := rng.random()) < 0.15:
            del container[key]
        else:
            pool = NUMBERS if type(container[key]) in (int, float) else VALUES
            container[key] = copy.deepcopy(other[other_key] if chance < 0.3 else rng.choice(pool))
    return document


def try_loading(path):
    try:
        model = kst.load(path)
    except kst.ModelFileError:
        return "rejected"
    assert model.predict(np.ones((2, len(model.names_)))).shape == (2,)
    assert model.text() and model.latex() and model.c_code() and len(model.front_)
    model.save(path)
    return "loaded"


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.filterwarnings("ignore:The parameters .* cannot be restored")
@pytest.mark.parametrize("fixture_name", ["version_1_path", "current_path"])
def test_a_damaged_model_file_loads_or_is_rejected(request, fixture_name, write_file):
    rng, outcomes, path = Random(0), Counter(), request.getfixturevalue(fixture_name)
    document = json.loads(path.read_text())
    for _ in range(200 * SCALE):
        outcomes[try_loading(write_file(damage_document(document, rng)))] += 1
    for _ in range(50 * SCALE):
        data = bytearray(path.read_bytes())
        data[rng.randrange(len(data))] = rng.randrange(256)
        outcomes[try_loading(write_file(bytes(data)))] += 1
    assert min(outcomes["loaded"], outcomes["rejected"]) > 10


@pytest.mark.parametrize("code", CODE)
def test_code_instead_of_a_formula_is_rejected(document, write_file, code):
    document["primitives"][-1]["formula"] = code
    with pytest.raises(kst.ModelFileError, match="not allowed in a formula"):
        kst.load(write_file(document))


def generate_formula(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(["x", "x", "a", "pi", "0", "2", "9", "999", "0.5", "1e300", "1e-300"])
    if rng.random() < 0.3:
        return f"{rng.choice([*FUNCTIONS, '-'])}({generate_formula(rng, depth - 1)})"
    operator = rng.choice(["+", "-", "*", "/", "**"])
    return f"({generate_formula(rng, depth - 1)}{operator}{generate_formula(rng, depth - 1)})"


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
def test_a_random_formula_parses_or_is_rejected():
    rng, outcomes = Random(0), Counter()
    for _ in range(400 * SCALE):
        text = generate_formula(rng, 3)
        if rng.random() < 0.5:
            cut = rng.randint(0, len(text))
            text = text[:cut] + "".join(rng.choices(TOKENS, k=rng.randint(1, 2))) + text[cut:]
        try:
            primitive = kst.Primitive("fuzzed", text)
        except ValueError:
            outcomes["rejected"] += 1
        else:
            assert isinstance(primitive.expression, sympy.Expr)
            outcomes["parsed"] += 1
    assert min(outcomes["parsed"], outcomes["rejected"]) > 50


@pytest.mark.parametrize(
    "text",
    ["9**9**9**9", "(" * 5000 + "x" + ")" * 5000, "-" * 9000 + "x", "x+" * 10**5 + "x", "9" * 9000],
    ids=len,
)
def test_a_formula_that_would_exhaust_time_or_stack_is_rejected(text):
    with pytest.raises(ValueError, match="formula"):
        parse_formula(text, {"x": sympy.Symbol("x")})
