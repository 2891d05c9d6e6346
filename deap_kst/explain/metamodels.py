"""Fit a symbolic surrogate to a black box, and measure its fidelity."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state, check_scalar

from deap_kst.estimators.base import FormulaModel
from deap_kst.estimators.classifier import KSTClassifier
from deap_kst.estimators.parameters import check_parameters
from deap_kst.estimators.regressor import KSTRegressor
from deap_kst.explain import queries
from deap_kst.explain.black_boxes import BATCH_SIZE, BlackBox, Rows
from deap_kst.explain.metrics import compute_scores, measure_fidelity
from deap_kst.preprocessing.frames import take_rows


def metamodel(
    black_box: Any,
    X: ArrayLike | None = None,
    *,
    bounds: queries.Bounds | None = None,
    estimator: FormulaModel | None = None,
    max_queries: int | None = None,
    nearby: bool = True,
    batch_size: int = BATCH_SIZE,
    **parameters: Any,
) -> Any:
    """Return an estimator fitted to a black box's outputs.

    A fifth of the rows is held out, and the result's ``fidelity_`` is ``fidelity`` on those.
    Its ``front_`` gives each formula's R² on them, and ``select`` updates ``fidelity_``.

    :param black_box: a fitted estimator or pipeline, a booster, a PyTorch module, or a function
        of many rows. It gets tables of the same kind as ``X``, with the same column types.
    :param X: a sample of the black box's input distribution: an array, or a pandas, polars or
        pyarrow table, which may have categories, dates and missing values.
    :param bounds: instead of ``X``, each feature's ``(low, high)``, or its values as a set or
        a range. A dictionary names the features, and the black box then gets DataFrames.
    :param estimator: the estimator to clone and fit. The default is ``KSTClassifier()`` for a
        classifier, else ``KSTRegressor(loss="squared")``, with ``require_readable=True``.
    :param max_queries: the maximum total number of rows passed to the black box. By default it
        predicts every row of ``X`` once, so that rare classes and outliers are found, and the
        formula is fitted to 2,500 points unless there are such rows.
    :param nearby: whether to query perturbed copies of the rows of ``X`` too.
    :param batch_size: the maximum number of rows in one call of the black box.
    :param parameters: for the estimator, such as ``max_time`` and ``random_state``.
    """
    if (X is None) == (bounds is None):
        raise ValueError("pass either X or bounds, to define the input domain of the metamodel")
    if max_queries is not None:
        check_scalar(max_queries, "max_queries", Integral, min_val=2 * queries.MIN_ROWS)
    box = BlackBox(black_box, check_scalar(batch_size, "batch_size", Integral, min_val=1))
    model = _create_estimator(estimator, box, parameters)
    seed = model.random_state
    rng = np.random.default_rng(None if seed is None else check_random_state(seed).randint(2**31))
    query = partial(_query_targets, model, box)
    if bounds is not None:
        points, targets, held_out_count = queries.sample_bounds(bounds, query, max_queries, rng)
    elif X is not None:
        points, targets, held_out_count = queries.sample_rows(
            X, query, max_queries, rng, nearby=nearby, is_classification=is_classifier(model)
        )

    training, held_out = slice(held_out_count, None), slice(held_out_count)
    if is_classifier(model):
        model.fit_probabilities(take_rows(points, training), targets[training], box.classes)
    else:
        model.fit(take_rows(points, training), targets[training])
    measure_fidelity(model, take_rows(points, held_out), targets[held_out])
    return model


def fidelity(model: Any, black_box: Any, X: Rows) -> dict[str, float]:
    """Return the fidelity of a fitted model to a black box on the rows of ``X``.

    ``r2`` and ``rmse`` compare outputs, or a classifier's probabilities. ``accuracy`` is the
    fraction of the ``rows`` on which two classifiers predict the same class. Each class has a
    ``recall_<class>`` if the black box predicts it in ``X``, and a ``precision_<class>`` if the
    model does. ``balanced_accuracy`` is the mean recall.
    """
    return compute_scores(model, X, _query_targets(model, BlackBox(black_box), X))


def _create_estimator(
    estimator: FormulaModel | None, box: BlackBox, parameters: dict[str, Any]
) -> Any:
    if estimator is None:
        # A black box has no noise, and fidelity is a squared error.
        estimator = KSTRegressor(loss="squared") if box.classes is None else KSTClassifier()
        estimator.set_params(require_readable=True)
    if not isinstance(estimator, FormulaModel):
        raise TypeError(
            "estimator must be a KSTRegressor(), SMPFRegressor() or KSTClassifier(), "
            f"not {estimator!r:.80}"
        )
    model = clone(estimator).set_params(**parameters)
    check_parameters(model)  # before the queries, which may be slow or cost money
    return model


def _query_targets(model: Any, box: BlackBox, rows: Rows) -> np.ndarray:
    if is_classifier(model):
        return box.predict_proba(rows)
    outputs = box.predict(rows)
    return outputs[:, 1:] if box.classes is not None and len(box.classes) == 2 else outputs
