"""The paper's third experiment: approximate a model that was trained on a real table."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVR

from baselines.benchmark.problems import Split, TableProblem
from baselines.benchmark.suites import resolve_data_path
from baselines.benchmark.table_files import read_table

BLACK_BOXES = ("yacht-mlp", "yacht-svm", "energy-mlp", "energy-svm")


@dataclass(frozen=True)
class PaperBlackBoxProblem(TableProblem):
    """The target is the output of scikit-learn's default MLP or SVM."""

    train_fraction: float = 0.8
    black_box: str = "mlp"

    def _draw(self, rng: np.random.Generator) -> Split:
        unscaled = super()._draw(rng)
        scaler = MinMaxScaler().set_output(transform="pandas").fit(unscaled.X_train)
        X_train, X_test = scaler.transform(unscaled.X_train), scaler.transform(unscaled.X_test)
        target_scale = np.abs(unscaled.y_train).mean()
        model = SVR() if self.black_box == "svm" else MLPRegressor(random_state=rng.integers(2**31))
        # The paper keeps the default 200 epochs, converged or not.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(X_train, unscaled.y_train / target_scale)
        return Split(
            X_train,
            model.predict(X_train),
            X_test,
            model.predict(X_test),
            labels=unscaled.y_test / target_scale,
        )


def load_black_box_problem(name: str, data: Path | None) -> PaperBlackBoxProblem:
    """Return the problem for one of `BLACK_BOXES`."""
    source, _, kind = name.partition("-")
    table = read_table(resolve_data_path(data, f"regression/{source}.csv"))
    return PaperBlackBoxProblem("black-box", name, table, black_box=kind)
