"""Training and text encoding for the examples whose base model is a PyTorch module."""

from collections import Counter
from collections.abc import Callable, Sequence

import click
import numpy as np
import torch
from rich.progress import track

PADDING, UNKNOWN = 0, 1


def parse_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (AssertionError, RuntimeError) as error:
        raise click.BadParameter(f"{name!r} is not available: {error}") from error


device_option = click.option(
    "--device",
    type=parse_device,
    default="cpu",
    metavar="NAME",
    help="The PyTorch device for the network, such as cuda.",
)


def train_model(
    model: torch.nn.Module,
    X: np.ndarray,
    y: np.ndarray,
    loss: Callable,
    epochs: int,
    learning_rate: float,
) -> None:
    device = next(model.parameters()).device
    inputs = torch.tensor(X, device=device)
    targets = torch.tensor(y, dtype=torch.float32, device=device)
    optimiser = torch.optim.Adam(model.parameters(), learning_rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    for _ in track(range(epochs), "Training the base model", transient=True):
        for batch in torch.randperm(len(inputs)).to(device).split(64):
            optimiser.zero_grad()
            loss(model(inputs[batch])[:, 0], targets[batch]).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
        schedule.step()
    model.eval()


@torch.no_grad()
def predict(model: torch.nn.Module, X: np.ndarray) -> np.ndarray:
    inputs = torch.tensor(X, device=next(model.parameters()).device)
    return torch.cat([model(batch)[:, 0] for batch in inputs.split(256)]).cpu().numpy()


def build_vocabulary(texts: Sequence[Sequence[str]], size: int | None = None) -> list[str]:
    """The padding, a placeholder for rare tokens, then the commonest tokens."""
    counts = Counter(token for text in texts for token in text)
    return ["<pad>", "<rare>", *(token for token, _ in counts.most_common())][:size]


def encode_texts(texts: Sequence[Sequence[str]], vocabulary: list[str], length: int) -> np.ndarray:
    """Number each text's last `length` tokens, padded in front."""
    number = {token: index for index, token in enumerate(vocabulary)}
    encoded = np.full((len(texts), length), PADDING)
    for row, text in zip(encoded, texts, strict=True):
        numbers = [number.get(token, UNKNOWN) for token in text[-length:]]
        row[length - len(numbers) :] = numbers
    return encoded
