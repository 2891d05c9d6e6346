"""PyTorch modules, which include Keras 3 models on that back end, on their own device."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from array_api_compat import array_namespace

from vtf.arrays import Backend, to_numpy
from vtf.maskings import ScaledTokens
from vtf.networks.base import Network, Pullback, to_output_matrix

# The estimate of a pass's memory omits kernels' workspaces and the allocator's fragmentation.
_DEVICE_MEMORY_FRACTION = 0.25
# Keeps each tensor below the 2³¹ elements that many kernels can index.
_MAX_DEVICE_MEMORY = 8 * 2**30
_RECURRENT_TYPES = (torch.nn.GRU, torch.nn.LSTM, torch.nn.RNN)


class TorchNetwork(Network):
    """A module that takes one batch of floats."""

    def __init__(self, module: torch.nn.Module) -> None:
        self._module = module
        tensors = (*module.parameters(), *module.buffers(), torch.empty(0))
        reference = next(tensor for tensor in tensors if tensor.is_floating_point())
        self._module_dtype = reference.dtype
        # Half precision cannot resolve Adam's steps near a multiplier of 1.
        dtype = torch.promote_types(reference.dtype, torch.float32)
        self.backend = Backend(array_namespace(reference), reference.device, dtype)

    def forward(self, inputs: Any) -> torch.Tensor:
        variable = self._get_differentiable_input(inputs)
        with torch.no_grad():
            return self._to_matrix(self._run(inputs, variable), len(variable))

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """Return `forward` of a NumPy array, as one."""
        return to_numpy(self.forward(self.backend.to_floats(inputs)))

    def linearise(self, inputs: Any) -> tuple[torch.Tensor, Pullback]:
        variable = self._get_differentiable_input(inputs).detach().requires_grad_()
        with torch.enable_grad():
            outputs = self._run(inputs, variable)

        def pullback(gradients: torch.Tensor) -> torch.Tensor:
            # Unlike backward(), this leaves the parameters' own .grad alone.
            cotangent = gradients.reshape(outputs.shape).to(outputs.dtype)
            return torch.autograd.grad(outputs, variable, cotangent)[0]

        return self._to_matrix(outputs, len(variable)), pullback

    def estimate_bytes_per_row(self, sample: Any) -> int:
        """Measure what the module saves for its backward pass, and double it for gradients."""
        weights = {tensor.untyped_storage().data_ptr() for tensor in self._module.parameters()}
        saved = []

        def record(tensor: torch.Tensor) -> torch.Tensor:
            if tensor.untyped_storage().data_ptr() not in weights:
                saved.append(tensor.nbytes)
            return tensor.detach()

        with torch.autograd.graph.saved_tensors_hooks(record, lambda tensor: tensor):
            outputs, _ = self.linearise(sample)
        input_bytes = super().estimate_bytes_per_row(self._get_differentiable_input(sample))
        return input_bytes + 2 * sum(saved) // len(outputs)

    def get_working_memory(self) -> float:
        device = self.backend.device
        runtime = getattr(torch, device.type, None)
        if runtime is None or not hasattr(runtime, "mem_get_info"):
            return super().get_working_memory()
        cached = runtime.memory_reserved(device) - runtime.memory_allocated(device)
        available = runtime.mem_get_info(device)[0] + cached
        return min(_DEVICE_MEMORY_FRACTION * available, _MAX_DEVICE_MEMORY)

    def _run(self, inputs: Any, variable: torch.Tensor) -> torch.Tensor:
        # The copy lets a first layer work in place, which autograd forbids on a leaf.
        with _use_evaluation_mode(self._module):
            outputs = self._call(inputs, variable.to(self._module_dtype, copy=True))
        if not isinstance(outputs, torch.Tensor):
            raise TypeError(f"The module must return one tensor, not a {type(outputs).__name__}.")
        return outputs

    def _to_matrix(self, outputs: torch.Tensor, n_rows: int) -> torch.Tensor:
        return to_output_matrix(outputs.detach(), n_rows, self.backend)

    def _get_differentiable_input(self, inputs: Any) -> torch.Tensor:
        return inputs

    def _call(self, inputs: Any, variable: torch.Tensor) -> Any:
        return self._module(variable)


class EmbeddingNetwork(TorchNetwork):
    """A module that takes token indices, with multipliers on the output of its embedding."""

    def __init__(self, module: torch.nn.Module, name: str) -> None:
        super().__init__(module)
        embeddings = find_embeddings(module)
        if name not in embeddings:
            raise ValueError(f"The model has no embedding {name!r}; it has {list(embeddings)}.")
        self._embedding = embeddings[name]
        self.vocabulary_size = len(next(self._embedding.parameters()))

    def _get_differentiable_input(self, inputs: ScaledTokens) -> torch.Tensor:
        return inputs.scales

    def _call(self, inputs: ScaledTokens, variable: torch.Tensor) -> Any:
        def scale_embeddings(_module: Any, _tokens: Any, embedded: torch.Tensor) -> torch.Tensor:
            if embedded.shape[:-1] != variable.shape:
                raise ValueError("The model must pass its tokens to the embedding unchanged.")
            return embedded * variable.unsqueeze(-1)

        with self._embedding.register_forward_hook(scale_embeddings):
            return self._module(inputs.tokens)


def find_embeddings(module: torch.nn.Module) -> dict[str, torch.nn.Module]:
    """Return a module's embedding layers by name."""
    if hasattr(module, "get_layer"):
        # A Keras model does not register its layers as PyTorch submodules.
        layers: Any = module.layers
        return {layer.name: layer for layer in layers if type(layer).__name__ == "Embedding"}
    return {
        name: layer
        for name, layer in module.named_modules()
        if isinstance(layer, torch.nn.Embedding)
    }


@contextmanager
def _use_evaluation_mode(module: torch.nn.Module) -> Iterator[None]:
    """Disable dropout and batch statistics, then restore every layer's own mode.

    cuDNN's recurrent kernels have a backward pass only in training mode, so those layers use that
    mode with a dropout probability of 0, which computes the same outputs. A subclass may do more
    in training mode, so it runs without cuDNN instead.
    """
    modes = {layer: layer.training for layer in module.modules()}
    recurrent = [layer for layer in modes if isinstance(layer, torch.nn.RNNBase)]
    dropouts = {layer: layer.dropout for layer in recurrent if type(layer) in _RECURRENT_TYPES}
    uses_cudnn = torch.backends.cudnn.enabled
    try:
        torch.backends.cudnn.enabled = uses_cudnn and len(dropouts) == len(recurrent)
        for layer in modes:
            layer.training = False
        for layer in dropouts:
            layer.training, layer.dropout = torch.is_grad_enabled(), 0.0
        yield
    finally:
        torch.backends.cudnn.enabled = uses_cudnn
        for layer, mode in modes.items():
            layer.training = mode
        for layer, dropout in dropouts.items():
            layer.dropout = dropout
