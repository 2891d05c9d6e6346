"""The loss of a frozen model as a function of its input mask."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import product
from math import inf
from typing import NamedTuple

import numpy as np

from vtf.arrays import Array, to_numpy
from vtf.losses import LOSSES, encode_targets, infer_loss
from vtf.maskings import Masking
from vtf.networks.base import Network, raise_mmap_threshold

# A row's activation bytes measure its cost, deterministically. A sample of rows covers this many.
_SAMPLE_BYTES = 2**27
_MIN_SAMPLE_SIZE = 128
# A row may have a mask of its own, which takes this many bytes a feature with its temporaries.
_MASK_BYTES_PER_FEATURE = 16


class MinibatchResult(NamedTuple):
    """Each mask's excess loss and gradient, and the L1 norm of each row's loss derivative."""

    excess: Array
    gradients: Array
    derivative_sizes: Array


class Objective:
    """Evaluates many masks at once, in blocks that keep to `max_bytes` of working memory.

    Losses are reported as the excess over the unmasked model's loss on the same rows.
    `compute_gradient` takes and returns arrays on the model's device. The other methods take
    either kind, and return NumPy arrays.

    :ivar sample_size: the number of rows that are cheap to evaluate; infinite without `subsample`.
    """

    def __init__(
        self,
        network: Network,
        masking: Masking,
        y: np.ndarray,
        *,
        loss: str | None = None,
        classes: np.ndarray | None = None,
        max_bytes: float | None = None,
        subsample: bool = True,
    ) -> None:
        raise_mmap_threshold()
        self.network, self.masking, self.backend = network, masking, network.backend
        self.n_features, self.n_rows = masking.affected_rows.shape
        self.all_rows = np.arange(self.n_rows)
        ones = np.ones(self.n_features)
        sample = masking.apply(
            self.backend.to_floats(ones[None]), self.backend.to_indices(self.all_rows[None, :8])
        )
        row_bytes = network.estimate_bytes_per_row(sample)
        self.sample_size = max(_SAMPLE_BYTES / row_bytes, _MIN_SAMPLE_SIZE) if subsample else inf
        row_bytes += _MASK_BYTES_PER_FEATURE * self.n_features
        self.max_bytes = max_bytes or network.get_working_memory()
        self.block_size = max(1, int(self.max_bytes // row_bytes))

        self.base_outputs = outputs = self.compute_outputs(ones, self.all_rows)
        if not np.isfinite(outputs).all():
            raise ValueError("The model's outputs on X are not all finite.")
        self.loss_name = loss or network.loss or infer_loss(outputs, y)
        self.loss = LOSSES[self.loss_name]
        self.targets = encode_targets(y, self.loss_name, outputs.shape[1], classes)
        self.base_losses = self.loss.value(outputs, self.targets)
        self.base_loss = float(self.base_losses.mean())
        self._targets = self.backend.to_floats(self.targets)
        self._base_losses = self.loss.value(self.backend.to_floats(outputs), self._targets)

    @cached_property
    def zero_mask_excess(self) -> float:
        return float(self.compute_excess(np.zeros((1, self.n_features)))[0])

    def compute_explained_loss(self) -> float:
        """Return the smaller loss reduction: from the zero mask or from the null model."""
        null_excess = self.loss.null_loss(self.targets) - self.base_loss
        if null_excess > 0 and not self.zero_mask_excess < null_excess:
            return null_excess
        return self.zero_mask_excess

    def compute_gradient(self, masks: Array, rows: Array, weights: Array) -> MinibatchResult:
        """Differentiate the weighted sum of the excess loss, for each mask on its row of `rows`."""
        xp = self.backend.xp
        excess, gradients = self.backend.create_zeros(len(masks)), xp.zeros_like(masks)
        sizes = xp.zeros_like(weights)
        for group, part in self._iterate_blocks(*rows.shape):
            block, block_weights = rows[group, part], weights[group, part]
            outputs, pullback = self.network.linearise(self.masking.apply(masks[group], block))
            targets = self._targets[block.reshape(-1)]
            losses = self.loss.value(outputs, targets).reshape(block.shape)
            excess[group] += xp.sum(block_weights * (losses - self._base_losses[block]), axis=1)
            derivatives = self.loss.derivative(outputs, targets)
            sizes[group, part] = xp.sum(abs(derivatives), axis=1).reshape(block.shape)
            input_gradients = pullback(derivatives * block_weights.reshape(-1, 1))
            gradients[group] += self.masking.reduce_gradients(input_gradients, block)
        return MinibatchResult(excess, gradients, sizes)

    def compute_excess(self, masks: Array) -> np.ndarray:
        """Return each mask's mean excess loss over all rows."""
        totals = self.backend.create_zeros(len(masks))
        for group, _, excess in self._iterate_excess(masks, self.all_rows):
            totals[group] += self.backend.xp.sum(excess, axis=1)
        return to_numpy(totals) / self.n_rows

    def compute_row_excess(self, masks: Array, rows: np.ndarray) -> np.ndarray:
        """Return the excess loss of each mask on each of `rows`."""
        row_excess = self.backend.create_zeros(len(masks), len(rows))
        for group, part, excess in self._iterate_excess(masks, rows):
            row_excess[group, part] = excess
        return to_numpy(row_excess)

    def convert_to_excess(self, outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the excess loss that `outputs` would have on each of `rows`."""
        return self.loss.value(outputs, self.targets[rows]) - self.base_losses[rows]

    def compute_outputs(self, mask: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the outputs on `rows` under one mask, or under a mask for each row."""
        masks = self.backend.to_floats(mask)
        if mask.ndim == 1:
            masks = self.backend.xp.broadcast_to(masks, (len(rows), self.n_features))
        return self._forward_rows(rows, lambda part: masks[part])

    def compute_scaled_outputs(
        self, mask: np.ndarray, rows: np.ndarray, features: np.ndarray, scale: float
    ) -> np.ndarray:
        """Return the output on each of `rows`, with its entry of `features` set to `scale`."""
        backend = self.backend
        shared_mask, scaled = backend.to_floats(mask), backend.to_indices(features[:, None])
        indices = backend.to_indices(np.arange(self.n_features))
        return self._forward_rows(
            rows, lambda part: backend.xp.where(indices == scaled[part], scale, shared_mask)
        )

    def compute_output_derivatives(
        self, mask: np.ndarray, rows: np.ndarray, features: np.ndarray, direction: np.ndarray
    ) -> np.ndarray:
        """Return ∂(outputs · direction)/∂w for pairs of `rows` and `features`, in one pass."""
        backend, order = self.backend, np.argsort(rows, kind="stable")
        starts = np.searchsorted(rows[order], np.arange(self.n_rows + 1))
        pair_rows, pair_features = map(backend.to_indices, (rows[order], features[order]))
        masks, cotangent = backend.to_floats(mask[None]), backend.to_floats(direction)
        all_rows, derivatives = backend.to_indices(self.all_rows), backend.create_zeros(len(rows))
        for part in _split_range(self.n_rows, self.block_size):
            block = all_rows[part]
            outputs, pullback = self.network.linearise(self.masking.apply(masks, block[None]))
            input_gradients = pullback(backend.xp.ones_like(outputs) * cotangent)
            jacobian = self.masking.reduce_gradients(input_gradients, block[:, None])
            pairs = slice(starts[part.start], starts[part.stop])
            derivatives[pairs] = jacobian[pair_rows[pairs] - part.start, pair_features[pairs]]
        return to_numpy(derivatives)[np.argsort(order)]

    def _forward_rows(self, rows: np.ndarray, get_masks: Callable[[slice], Array]) -> np.ndarray:
        if not len(rows):
            return self.base_outputs[:0]
        indices = self.backend.to_indices(rows[:, None])
        outputs = [
            self.network.forward(self.masking.apply(get_masks(part), indices[part]))
            for part in _split_range(len(rows), self.block_size)
        ]
        return to_numpy(self.backend.xp.concat(outputs))

    def _iterate_excess(
        self, masks: Array, rows: np.ndarray
    ) -> Iterator[tuple[slice, slice, Array]]:
        masks, indices = self.backend.to_floats(masks), self.backend.to_indices(rows)
        for group, part in self._iterate_blocks(len(masks), len(rows)):
            block = indices[part]
            outputs = self.network.forward(self.masking.apply(masks[group], block[None]))
            outputs = outputs.reshape(-1, len(block), outputs.shape[1])
            losses = self.loss.value(outputs, self._targets[block])
            yield group, part, losses - self._base_losses[block]

    def _iterate_blocks(self, n_masks: int, n_rows: int) -> Iterator[tuple[slice, ...]]:
        rows_at_once = max(1, min(n_rows, self.block_size))
        masks_at_once = self.block_size // rows_at_once
        return product(_split_range(n_masks, masks_at_once), _split_range(n_rows, rows_at_once))


def _split_range(length: int, max_width: int) -> list[slice]:
    """Split `length` into as few slices as `max_width` allows, of nearly equal widths."""
    count = -(-length // max_width)
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
