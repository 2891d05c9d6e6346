"""An MLP for the formation energy of gold nanoparticles (Barnard and Opletal, 2019)."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import create_command, data_option, plot_score_panels, print_report, save_figure
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from torch import nn
from torch_tools import device_option, predict, train_model

from vtf import VarianceTolerance

BULK_OR_SURFACE = r"bulk|surf|^BCN|^SCN|^q6q6_[BS]|^S_|^Curve"


def fit_mlp(X: np.ndarray, y: np.ndarray, epochs: int, device: torch.device) -> nn.Module:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(X.shape[1], 32), nn.ReLU(), nn.Linear(32, 16), nn.Linear(16, 1))
    train_model(model.to(device), X, y, nn.MSELoss(), epochs, learning_rate=3e-3)
    return model


@create_command
@data_option
@device_option
def main(data: Path, device: torch.device, full: bool, output: Path) -> None:
    """100 epochs, and masks until the ranking is stable; with --full, 1,000 and 150 masks."""
    epochs, n_masks = (1000, 150) if full else (100, None)
    # The total energy is a second label, from which the target follows exactly.
    table = pd.read_csv(data / "vtf/gold_nanoparticles.csv.gz").dropna().drop(columns="Total_E")
    table = table.loc[:, ~table.columns.str.contains(BULK_OR_SURFACE)]
    training, test = train_test_split(table, test_size=0.2, random_state=0)
    mean, scale = training.mean(), training.std().replace(0, 1)
    X_train, X_test = (((part - mean) / scale).astype(np.float32) for part in (training, test))
    y_train, y_test = X_train.pop("Formation_E"), X_test.pop("Formation_E")

    model = fit_mlp(X_train.to_numpy(), y_train.to_numpy(), epochs, device)
    print(f"Test R² {r2_score(y_test, predict(model, X_test.to_numpy())):.4f}")

    result = VarianceTolerance(model, n_masks=n_masks, random_state=0).fit(X_test, y_test)
    print_report(result)
    refit = fit_mlp(result.transform(X_train), y_train.to_numpy(), epochs, device)
    refit_score = r2_score(y_test, predict(refit, result.transform(X_test)))
    print(f"Test R² after a refit on these {refit_score:.4f}")
    save_figure(plot_score_panels(result), output, "gold")

    print("\nWith one multiplier for each family of descriptors:")
    families = X_test.columns.str.replace(r"^(TCN|q6q6|R|angle)_.*", r"\1_*", regex=True)
    print_report(result.set_params(groups=families).fit(X_test, y_test), top=6)


if __name__ == "__main__":
    main()
