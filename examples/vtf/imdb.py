"""An LSTM on IMDB reviews (Maas et al., 2011), with a multiplier for each word."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from common import SCORES, create_command, data_option, print_report, save_figure
from torch import nn
from torch_tools import PADDING, build_vocabulary, device_option, encode_texts, predict, train_model

from vtf import VarianceTolerance, plots

# Not the paper's 500: the masks explain the test loss, which overfitting would dominate.
EPOCHS = 5


class SentimentLSTM(nn.Module):
    def __init__(self, n_words: int, n_units: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(n_words, 32, padding_idx=PADDING)
        self.embedding.weight.data *= 0.05
        self.dropout = nn.Dropout(0.3)
        self.lstm = nn.LSTM(32, n_units, batch_first=True)
        self.head = nn.Linear(n_units, 1)

    def forward(self, words: torch.Tensor) -> torch.Tensor:
        states, _ = self.lstm(self.dropout(self.embedding(words)))
        return self.head(states[:, -1])


def prepare_explainer(
    data: Path, device: torch.device, full: bool
) -> tuple[VarianceTolerance, np.ndarray, np.ndarray]:
    """Train the network, and return its unfitted explainer with the test rows."""
    length, n_units = (200, 100) if full else (100, 32)
    n_masks, n_rows = (2000, None) if full else (64, 4000)
    reviews = pd.read_csv(data / "vtf/imdb_reviews.csv.gz")
    texts = reviews["review"].str.lower().str.replace("<br />", " ").str.findall(r"[a-z0-9']+")
    in_train = (reviews["split"] == "train").to_numpy()
    vocabulary = build_vocabulary(texts[in_train], 2000)
    X, y = encode_texts(texts, vocabulary, length), reviews["label"].to_numpy()
    X_test, y_test = X[~in_train], y[~in_train]
    torch.manual_seed(0)
    model = SentimentLSTM(len(vocabulary), n_units).to(device)
    train_model(model, X[in_train], y[in_train], nn.BCEWithLogitsLoss(), EPOCHS, learning_rate=3e-3)
    print(f"Test accuracy {np.mean((predict(model, X_test) > 0) == y_test):.4f}")

    explainer = VarianceTolerance(
        model,
        n_masks=n_masks,
        embedding="embedding",
        feature_names=vocabulary,
        batch_size=128,  # Most words are missing from a smaller batch.
        random_state=0,
    )
    return explainer, X_test[:n_rows], y_test[:n_rows]


@create_command
@data_option
@device_option
def main(data: Path, device: torch.device, full: bool, output: Path) -> None:
    """100 words a review, 32 units, and 64 masks on 4,000 test reviews.

    With --full: 200 words, 100 units, and 2,000 masks on all test reviews.
    """
    result, X, y = prepare_explainer(data, device, full)
    print_report(result.fit(X, y))
    vocabulary = result.feature_names

    figure, axes = plt.subplot_mosaic(
        [[*SCORES], ["text"] * len(SCORES)],
        figsize=(12, 6),
        height_ratios=[6, 1],
        layout="constrained",
    )
    for score in SCORES:
        plots.ranking(result, score, ax=axes[score])
    review = "i had heard it was a great film and the cast is excellent but the plot is boring and "
    review += "the ending is the worst i have seen so do not waste your time"
    words = review.split()
    plots.highlights(result, encode_texts([words], vocabulary, len(words))[0], ax=axes["text"])
    save_figure(figure, output, "imdb")


if __name__ == "__main__":
    main()
