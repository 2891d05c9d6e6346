"""Compare vtf on a device with the bare module there, and its scores with those on the CPU."""

import copy
import importlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import click
import numpy as np
import torch
from common import data_option
from sklearn.base import clone
from torch import nn
from torch_tools import device_option

from vtf import VarianceTolerance

EXAMPLES = ["mnist", "imdb", "toxicity"]
BATCH_SIZES = [512, 2048, 8192]


def measure_seconds(work: Callable[[], object], device: torch.device) -> float:
    torch.get_device_module(device).synchronize()
    start = perf_counter()
    work()
    torch.get_device_module(device).synchronize()
    return perf_counter() - start


def measure_bare_rate(
    model: nn.Module, X: np.ndarray, device: torch.device, backward: bool
) -> float:
    """Return the module's best rows a second, differentiating only its input or its embeddings."""
    model = copy.deepcopy(model).requires_grad_(False)
    for layer in model.modules():
        if isinstance(layer, nn.RNNBase):
            layer.train(backward).flatten_parameters()
        elif isinstance(layer, nn.Embedding):
            layer.register_forward_hook(lambda _, __, output: output.requires_grad_(backward))

    def run_passes(batch: torch.Tensor, count: int) -> None:
        for _ in range(count):
            outputs = model(batch.detach().requires_grad_(backward and batch.is_floating_point()))
            if backward:
                outputs.sum().backward()

    def measure_rate(size: int) -> float:
        batch = torch.tensor(X[np.arange(size) % len(X)], device=device)
        run_passes(batch, 2)
        return 10 * size / measure_seconds(lambda: run_passes(batch, 10), device)

    return max(map(measure_rate, BATCH_SIZES))


def report_throughput(
    explainer: VarianceTolerance, X: np.ndarray, y: np.ndarray, device: torch.device
) -> None:
    """Compare the whole `fit` with the time that the bare module needs for the same rows."""
    rates = {mode: measure_bare_rate(explainer.model, X, device, mode) for mode in (True, False)}
    rows: Counter[bool] = Counter()
    with explainer.model.register_forward_pre_hook(
        lambda _, inputs: rows.update({torch.is_grad_enabled(): len(inputs[0])})
    ):
        seconds = measure_seconds(lambda: explainer.fit(X, y), device)
    bare_seconds = sum(rows[mode] / rates[mode] for mode in rates)
    print(
        f"{len(explainer.masks_)} of {explainer.n_masks} masks in {seconds:.1f} s: "
        f"{rows[True]:,} rows forward and backward, and {rows[False]:,} forward only.\n"
        f"The bare module does {rates[True]:,.0f} and {rates[False]:,.0f} rows a second, so it "
        f"needs {bare_seconds:.1f} s. Relative throughput {bare_seconds / seconds:.2f}."
    )


def report_agreement(explainer: VarianceTolerance, X: np.ndarray, y: np.ndarray) -> None:
    """Fit with the same seed on the device and on the CPU, and compare the scores."""
    on_cpu = clone(explainer)
    on_cpu.model.cpu()
    first, second = (each.fit(X, y).scores_ for each in (explainer, on_cpu))
    for score in ["vtf", "rvtw", "contribution", "removal_loss"]:
        errors = np.hypot(first[f"{score}_se"], second[f"{score}_se"])
        agrees = np.isclose(first[score], second[score], rtol=1e-2, atol=2 * errors)
        print(f"{score}: {agrees.mean():.1%} of features agree within two standard errors or 1%.")
    common = ((first["rank"] <= 10) & (second["rank"] <= 10)).sum()
    print(f"{common} of the first 10 ranks are the same features.")


@click.command()
@click.argument("names", type=click.Choice(EXAMPLES), nargs=-1)
@data_option
@device_option
def main(names: tuple[str, ...], data: Path, device: torch.device) -> None:
    """Measure agreement at the reduced size and throughput at the paper's, for each example."""
    for name in names or EXAMPLES:
        print(f"\n{name}")
        prepare_explainer = importlib.import_module(name).prepare_explainer
        report_agreement(*prepare_explainer(data, device, full=False))
        report_throughput(*prepare_explainer(data, device, full=True), device)


if __name__ == "__main__":
    main()
