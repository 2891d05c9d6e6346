"""A CNN on MNIST's 3s and 8s (LeCun, Cortes and Burges), with a multiplier for each pixel."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from common import SCORES, create_command, data_option, print_report, save_figure
from torch import nn
from torch_tools import device_option, predict, train_model

from vtf import VarianceTolerance, plots


def build_cnn() -> nn.Module:
    return nn.Sequential(  # type: ignore[call-overload]
        *(nn.Conv2d(1, 64, 3), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(64, 32, 3), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Dropout(0.5), nn.Linear(32 * 5 * 5, 1)),
    ).to(memory_format=torch.channels_last)


def load_digits(path: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(path) as digits:
        images, labels = digits[f"x_{split}"], digits[f"y_{split}"]
    order = np.random.default_rng(0).permutation(len(labels))
    return images[order, None] / np.float32(255), labels[order] == 8


def prepare_explainer(
    data: Path, device: torch.device, full: bool
) -> tuple[VarianceTolerance, np.ndarray, np.ndarray]:
    """Train the network, and return its unfitted explainer with the test rows."""
    epochs, n_masks, n_rows = (20, 800, None) if full else (3, 32, 800)
    X_train, y_train = load_digits(data / "vtf/mnist_3_8.npz", "train")
    X_test, y_test = load_digits(data / "vtf/mnist_3_8.npz", "test")
    torch.manual_seed(0)
    model = build_cnn().to(device)
    train_model(model, X_train, y_train, nn.BCEWithLogitsLoss(), epochs, learning_rate=3e-3)
    print(f"Test accuracy {np.mean((predict(model, X_test) > 0) == y_test):.4f}")

    explainer = VarianceTolerance(model, n_masks=n_masks, origin=0, random_state=0)
    return explainer, X_test[:n_rows], y_test[:n_rows]


@create_command
@data_option
@device_option
def main(data: Path, device: torch.device, full: bool, output: Path) -> None:
    """3 epochs, and 32 masks on 800 test images; with --full, 20 epochs and 800 on all."""
    result, X, y = prepare_explainer(data, device, full)
    print_report(result.fit(X, y), top=5)

    figure, axes = plt.subplots(1, 5, figsize=(13, 2.4), layout="constrained")
    for score, ax in zip(SCORES, axes, strict=False):
        plots.pixel_map(result, score, ax)
    axes[-1].imshow(result.get_support().reshape(28, 28), cmap="Greys")
    axes[-1].set(title="selected pixels", xticks=[], yticks=[])
    save_figure(figure, output, "mnist")


if __name__ == "__main__":
    main()
