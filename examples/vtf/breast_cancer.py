"""Logistic regression on the Wisconsin breast cancer data (Wolberg, Street and Mangasarian)."""

from pathlib import Path

from common import create_command, plot_score_panels, print_report, save_figure
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from vtf import VarianceTolerance


@create_command
def main(full: bool, output: Path) -> None:
    """Train masks until the ranking is stable, or the paper's 250 with --full."""
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X_train, y_train)
    print(f"Test accuracy {model.score(X_test, y_test):.3f}")

    result = VarianceTolerance(model, n_masks=250 if full else None, random_state=0)
    print_report(result.fit(X_train, y_train))
    model.fit(result.transform(X_train), y_train)
    print(
        f"Test accuracy after a refit on these {model.score(result.transform(X_test), y_test):.3f}"
    )
    save_figure(plot_score_panels(result), output, "breast-cancer")


if __name__ == "__main__":
    main()
