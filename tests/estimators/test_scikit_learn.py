import copy
import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import deap_kst as kst

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A random search on shuffled, repeated rows takes another path than on weighted ones. "
        "scikit-learn exempts its own forests and SGD in the same way."
    )
}
ACCURACY_CHECKS = {
    False: [estimator_checks.check_regressors_train],
    True: [estimator_checks.check_classifiers_train, estimator_checks.check_classifiers_classes],
}


class PoorScoreSMPF(kst.SMPFRegressor):
    """The score that one check asks for takes fixed-rate descent thousands of steps."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


@pytest.mark.filterwarnings("ignore")
def test_check_estimator(kind):
    # The checks fit some eighty times, so only the few that require accuracy get a full round.
    if kind.cls is kst.SMPFRegressor:
        model, deferred = PoorScoreSMPF(population_size=2, survivors=1, generations=1, steps=1), []
    else:
        model = kind(n_islands=1, max_complexity=12)
        deferred = ACCURACY_CHECKS[kind.is_classifier]
    expected_failures = EXPECTED_FAILURES | {check.__name__: "run below" for check in deferred}
    results = estimator_checks.check_estimator(
        model, expected_failed_checks=expected_failures, on_fail=None
    )
    assert len(results) > 50
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    for check in deferred:
        check(kind.cls.__name__, kind(n_islands=None))


def test_a_grid_search_over_a_pipeline(kind, noisy):
    X, y = noisy[0], kind.make_target(noisy[1])
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), kind())
    grid = {f"{kind.cls.__name__.lower()}__primitives": [["linear"], "set1"]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y)
    assert {symbol.name for symbol in search.best_estimator_[-1].sympy().free_symbols} <= set(X)
    assert search.best_score_ == pytest.approx(
        cross_val_score(clone(search.best_estimator_), X, y, cv=2).mean()
    )


def test_a_clone_is_unfitted_and_fits_alike(kind, fitted, noisy):
    other = clone(fitted)
    assert not hasattr(other, "fronts_")
    assert other.fit(noisy[0], kind.make_target(noisy[1])).front_.equals(fitted.front_)


def test_every_way_of_storing_gives_identical_predictions(kind, fitted, noisy, tmp_path):
    joblib.dump(fitted, tmp_path / "model.joblib")
    fitted.save(tmp_path / "model.json")
    stored = joblib.load(tmp_path / "model.joblib"), kst.load(tmp_path / "model.json")
    for other in *stored, pickle.loads(pickle.dumps(fitted)), copy.deepcopy(fitted):
        assert type(other) is kind.cls
        assert other.get_params() == fitted.get_params()
        assert other.front_.equals(fitted.front_)
        assert_array_equal(
            kind.compute_outputs(other, noisy[0]), kind.compute_outputs(fitted, noisy[0])
        )


def test_parameters_may_be_numpy_numbers(kind, noisy, fitted, tmp_path):
    kind.fit(*noisy, np.int64(1), random_state=np.int32(0)).save(tmp_path / "model.json")
    assert kst.load(tmp_path / "model.json").front_.equals(fitted.front_)
