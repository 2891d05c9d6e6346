"""Speed of `vtf` against the plain alternatives: ``python -m baselines.speed.vtf``."""

from collections.abc import Callable
from pathlib import Path
from time import process_time
from timeit import repeat
from typing import Any

import click
import numpy as np
from sklearn.feature_selection import RFE
from threadpoolctl import threadpool_limits

from baselines.commands import data_option
from baselines.selection.planted import build_mlp, generate_planted_problem
from baselines.selection.rankers import compute_input_weight_norms
from baselines.selection.tasks import load_boston
from vtf import VarianceTolerance
from vtf.layout import build_value_layout
from vtf.objective import Objective
from vtf.training import MaskTrainer

_N_MASKS = 250


def measure_min_cpu_time(work: Callable[[], Any], repeats: int = 3) -> float:
    """Processor time, which other work on the machine disturbs less than it does the clock."""
    return min(repeat(work, timer=process_time, number=1, repeat=repeats))


def time_batching(data: Path) -> None:
    """Train the same number of masks with the same trainer, together and one at a time."""
    model, X, y, _ = load_boston(data, 0)
    fitted = VarianceTolerance(model.fit(X, y), n_masks=_N_MASKS, progress=False, random_state=0)
    whole_fit = measure_min_cpu_time(lambda: fitted.fit(X, y))
    rng = np.random.default_rng(0)
    layout = build_value_layout(model, X)
    objective = Objective(layout.network, layout.masking, y)
    settings = {
        name: getattr(fitted, name) for name in ("l2", "learning_rate", "batch_size", "max_steps")
    }
    trainer = MaskTrainer(objective, fitted.tolerance_, signed=False, **settings)

    together = measure_min_cpu_time(lambda: trainer.train(_N_MASKS, rng))
    singly = measure_min_cpu_time(lambda: [trainer.train(1, rng) for _ in range(_N_MASKS)])
    click.echo(
        f"{_N_MASKS} masks on Boston: {together:.3f} s together, {singly:.2f} s one at a time, "
        f"{singly / together:.1f} times faster. The whole fit takes {whole_fit:.3f} s."
    )


def time_selection() -> None:
    """Select among 100 features; both sides start from an unfitted MLP."""
    X, y, is_true = generate_planted_problem("interacting", 5000, 100, seed=0)
    model = build_mlp(0)
    selector = VarianceTolerance(model, progress=False, random_state=0)
    elimination = RFE(
        model, n_features_to_select=is_true.sum(), importance_getter=compute_input_weight_norms
    )
    masks = measure_min_cpu_time(lambda: selector.fit(X, y))
    refits = measure_min_cpu_time(lambda: elimination.fit(X, y), repeats=1)
    click.echo(
        f"Selection among 100 features: {masks:.2f} s, against {refits:.1f} s for backward "
        f"elimination, {refits / masks:.1f} times faster."
    )
    for name, kept in {"vtf": selector.get_support(), "elimination": elimination.support_}.items():
        click.echo(
            f"  {name} keeps {kept[is_true].sum()} of {is_true.sum()} true features and "
            f"{kept[~is_true].sum()} of the noise."
        )


@click.command()
@data_option
def main(data: Path | None) -> None:
    """Time batched masks and refit-free selection, on one thread."""
    if data is None:
        raise click.UsageError("The Boston data is read from a directory: give --data.")
    with threadpool_limits(1):
        time_batching(data)
        time_selection()


if __name__ == "__main__":
    main()
