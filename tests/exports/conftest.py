import ctypes
import shutil
import subprocess
from random import Random

import numpy as np
import pytest
from scipy import special

import deap_kst as kst
from deap_kst.model_selection.front import Candidate, Front
from deap_kst.primitives.library import BUILT_IN

CUSTOM_PRIMITIVES = [
    kst.Primitive("bump", "a / (1 + (b*x + c)**2)"),
    kst.Primitive("root", "abs(x)**(1/3) + sqrt(2)*cosh(a)/3 + exp(1)"),
    kst.Primitive("quarter", "tan(x/9 + pi/2) * cos(a*x)"),
]


@pytest.fixture(scope="session")
def make_model():
    """Return a regressor with the given tree for each output, as if fitted on ``rows``."""

    def make_model(*trees, names=("a", "b", "c"), rows=None):
        model = kst.KSTRegressor()
        model.fronts_ = [Front([Candidate(kst.KSTTree(tree), 0.0)], 0) for tree in trees]
        model.n_features_in_, model.runs_ = len(names), []
        model.feature_names_in_ = np.array(names, dtype=object)
        if rows is not None:
            model._record_statistics(rows)
        return model

    return make_model


@pytest.fixture(scope="session")
def random_trees():
    """Deep trees over three features, with every primitive, both nodes, and some exact numbers."""
    rng, primitives = Random(0), [*BUILT_IN.values(), kst.polynomial(2), *CUSTOM_PRIMITIVES]

    def draw_edges(depth):
        return tuple(draw_edge(depth) for _ in range(rng.randint(1, 3)))

    def draw_edge(depth):
        primitive, source = rng.choice(primitives), rng.randrange(3)
        if depth and primitive.name != "constant" and rng.random() < 0.5:
            source = kst.Node(rng.choice([kst.SUM, kst.PRODUCT]), draw_edges(depth - 1))
        weight = rng.choice([1.0, -1.0, 0.5, np.pi, rng.gauss(0, 1), 1e-7 * rng.gauss(0, 1)])
        return kst.Edge(primitive, source, weight, primitive.draw(rng), rng.randrange(4))

    return [kst.KSTTree(draw_edges(2)) for _ in range(40)]


@pytest.fixture(scope="session")
def evaluate_text():
    """Evaluate a formula in a, b and c as Python does: exactly as it is written."""
    functions = vars(np) | {
        "Abs": np.abs,
        "cot": lambda x: 1 / np.tan(x),
        "Heaviside": np.heaviside,
    }
    functions |= {"Max": np.maximum, "Min": np.minimum, "erf": special.erf, "gamma": special.gamma}

    @np.errstate(all="ignore")
    def evaluate_text(text, rows):
        return eval(text, functions | dict(zip("abc", rows.T, strict=True))) + np.zeros(len(rows))

    return evaluate_text


@pytest.fixture
def compile_c(tmp_path):
    """Compile C strictly, and return the library."""
    if shutil.which("cc") is None:
        pytest.skip("needs a C compiler")

    def compile_c(code):
        (tmp_path / "formula.c").write_text(code)
        flags = "-std=c99 -pedantic -Wall -Wextra -Werror -shared -fPIC".split()  # noqa: SIM905
        subprocess.run(["cc", *flags, "formula.c", "-o", "f.so", "-lm"], cwd=tmp_path, check=True)
        return ctypes.CDLL(str(tmp_path / "f.so"))

    return compile_c
