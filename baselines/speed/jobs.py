"""Each feature of the libraries as a job to time, within one process."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import autograd.numpy as anp
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import scale
from sympy.core.cache import clear_cache

import baselines
import deap_kst as kst
from baselines.selection.planted import build_mlp
from baselines.speed.inputs import build_model_with_edges, generate_noisy_rows, get_fitted_model
from baselines.speed.timing import Case, Workload
from baselines.speed.toolboxes import build_kst_setup
from deap_kst.extras import require
from deap_kst.kernel.compilation import compile_search
from vtf import VarianceTolerance


def generate_search_cases() -> Iterator[Case]:
    short: dict[str, Any] = {"n_rounds": 2, "random_state": 0}
    by_formula = kst.Primitive("bump", "1 / (1 + (x - a)**2)")
    by_function = kst.Primitive("bump", lambda x, a: 1 / (1 + (x - a) ** 2))
    compile_search([*kst.paper_primitives(1), by_formula, by_function])

    def prepare_evolution(rows: int = 300, generations: int = 10) -> Workload:
        return partial(build_kst_setup(*generate_noisy_rows(rows, 5)).evolve, generations)

    def prepare_classifier(rows: int) -> Workload:
        X, y = generate_noisy_rows(rows)
        return partial(kst.KSTClassifier(**short).fit, X, y > np.median(y))

    def prepare_metamodel(queries: int) -> Workload:
        X, y = generate_noisy_rows(300)
        black_box = HistGradientBoostingRegressor(max_iter=30).fit(X, y)
        return partial(kst.metamodel, black_box, X, max_queries=queries, **short)

    smpf, regressor = kst.SMPFRegressor(generations=1, random_state=0), kst.KSTRegressor(**short)
    yield Case("a toolbox under `eaSimple`, 10 generations", 300, "rows", prepare_evolution)
    yield Case("the same on 300 rows", 10, "generations", partial(prepare_evolution, 300))
    yield Case(
        "`SMPFRegressor`, 1 generation", 300, "rows", partial(_prepare_fit, smpf, n_features=5)
    )
    yield Case("`KSTRegressor`, 2 rounds", 300, "rows", partial(_prepare_fit, regressor))
    yield Case("the same on 300 rows", 10, "features", partial(_prepare_fit, regressor, 300))
    for kind, primitive in ("formula", by_formula), ("function", by_function):
        custom = clone(regressor).set_params(primitives=[primitive, "power", "sin"], n_rounds=1)
        yield Case(
            f"your primitive as a {kind}, 1 round", 300, "rows", partial(_prepare_fit, custom)
        )
    yield Case("`KSTClassifier`, 2 rounds", 300, "rows", prepare_classifier)
    yield Case("`metamodel` of boosted trees, 2 rounds", 250, "queries", prepare_metamodel)


def generate_model_cases() -> Iterator[Case]:
    model = get_fitted_model()

    def prepare_call(use: Callable[..., Any], row_count: int) -> Workload:
        return partial(use, generate_noisy_rows(row_count)[0])

    def prepare_frame_prediction(rows: int) -> Workload:
        frame, named = pd.DataFrame(generate_noisy_rows(rows)[0]).add_prefix("x"), copy.copy(model)
        named.feature_names_in_ = frame.columns.to_numpy(object)
        return partial(named.predict, frame)

    def prepare_export(method: str, edges: int) -> Workload:
        export = getattr(build_model_with_edges(edges), method)
        export()
        # SymPy's cache would hold the last call's results.
        return lambda: (clear_cache(), export())

    def prepare_save(path: Path, edges: int) -> Workload:
        return partial(build_model_with_edges(edges).save, path)

    def prepare_load(path: Path, edges: int) -> Workload:
        prepare_save(path, edges)()
        return partial(kst.load, path)

    def prepare_report(rows: int) -> Workload:
        require("matplotlib.pyplot", "plot")
        return partial(kst.report, model, *generate_noisy_rows(rows))

    yield Case("`predict`", 1, "row", partial(prepare_call, model.predict))
    yield Case("`predict` on a DataFrame", 1, "row", prepare_frame_prediction)
    yield Case("`predict`", 100_000, "rows", partial(prepare_call, model.predict))
    for name in "gradient", "hessian":
        yield Case(f"`{name}`", 10_000, "rows", partial(prepare_call, getattr(model, name)))
    attributions = partial(kst.attributions, model, baseline=generate_noisy_rows(10)[0])
    yield Case("`attributions`", 100, "rows", partial(prepare_call, attributions))
    yield Case("`report`", 300, "rows", prepare_report)
    for name in "sympy", "text", "latex", "numpy_code", "c_code", "torch":
        yield Case(f"`{name}`", 10, "edges", partial(prepare_export, name))
    with TemporaryDirectory() as directory:
        yield Case("`save`", 10, "edges", partial(prepare_save, Path(directory, "model.json")))
        yield Case("`load`", 10, "edges", partial(prepare_load, Path(directory, "model.json")))


def generate_baseline_cases() -> Iterator[Case]:
    """Each does a fixed amount of work, since a time limit would hide its growth."""
    methods = {
        "2 generations": baselines.GplearnRegressor(options={"generations": 2}),
        "3 generations": baselines.OperonRegressor(options={"generations": 3}),
        "1 iteration": baselines.PySRRegressor(options={"niterations": 1}),
        "10 iterations": baselines.SymbolicMetamodel(max_iter=10),
        "1 term": baselines.SymbolicPursuit(max_terms=1),
        "2 terms": baselines.PolynomialPursuit(max_terms=2),
    }
    for workload, method in methods.items():
        fitting = partial(_prepare_fit, method.set_params(random_state=0), n_features=5)
        yield Case(
            f"`{type(method).__name__}`, {workload}", 100, "rows", fitting, needs_warm_up=True
        )


def generate_vtf_cases() -> Iterator[Case]:
    X, y = _generate_standardized_rows(1_000)
    network = build_mlp(0).fit(X, y)

    def predict(X: Any) -> Any:
        hidden = anp.maximum(anp.dot(X, network.coefs_[0]) + network.intercepts_[0], 0)
        return anp.dot(hidden, network.coefs_[1][:, 0]) + network.intercepts_[1][0]

    def compute_gradient(X: np.ndarray) -> np.ndarray:
        is_active = X @ network.coefs_[0] + network.intercepts_[0] > 0
        return is_active * network.coefs_[1][:, 0] @ network.coefs_[0].T

    def build_torch_module() -> Any:
        torch = require("torch", "torch")
        layers = [torch.nn.Linear(*weights.shape) for weights in network.coefs_]
        for layer, weights, bias in zip(layers, network.coefs_, network.intercepts_, strict=True):
            layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
        return torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1])

    def prepare_explainer(make_model: Callable[[], Any], rows: int) -> Workload:
        explainer = VarianceTolerance(make_model(), n_masks=32, progress=False, random_state=0)
        return partial(explainer.fit, *_generate_standardized_rows(rows))

    models = {
        "a linear model": lambda: LinearRegression().fit(X, y),
        "a scikit-learn network": lambda: network,
        "the same as a PyTorch module": build_torch_module,
        "as an autograd function": lambda: predict,
        "with `predict` and `gradient`": lambda: SimpleNamespace(
            predict=predict, gradient=compute_gradient
        ),
        "with only `predict`": lambda: SimpleNamespace(predict=predict),
    }
    for name, make_model in models.items():
        yield Case(name, 300, "rows", partial(prepare_explainer, make_model))


def _prepare_fit(model: Any, rows: int, n_features: int = 10) -> Workload:
    return partial(model.fit, *generate_noisy_rows(rows, n_features))


def _generate_standardized_rows(row_count: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = generate_noisy_rows(row_count)
    return scale(X), scale(y)
