"""Linear regression on the Boston housing data (Harrison and Rubinfeld, 1978).

Column B is derived from race; the set is used here only because the paper uses it.
"""

from pathlib import Path

import pandas as pd
from common import create_command, data_option, plot_score_panels, print_report, save_figure
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

from vtf import VarianceTolerance


@create_command
@data_option
def main(data: Path, full: bool, output: Path) -> None:
    """Train masks until the ranking is stable, or the paper's 250 with --full."""
    X = pd.read_csv(data / "regression/boston.csv")
    y = X.pop("MEDV")
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    model = LinearRegression().fit(X_train, y_train)
    print(f"Test R² {model.score(X_test, y_test):.3f}")

    result = VarianceTolerance(model, n_masks=250 if full else None, random_state=0)
    print_report(result.fit(X_train, y_train), top=13)
    save_figure(plot_score_panels(result), output, "boston")


if __name__ == "__main__":
    main()
