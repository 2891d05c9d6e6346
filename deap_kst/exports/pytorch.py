"""Trees as a PyTorch module."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from typing import Any

import sympy
import torch

from deap_kst.primitives import Primitive
from deap_kst.primitives.functions import X, to_elementwise
from deap_kst.trees import SUM, Edge, KSTTree, Node


class FormulaModule(torch.nn.Module):
    """Maps a tensor of shape (..., features) to (...), or to (..., outputs) for several trees.

    Its parameters are the trees' free coefficients, in double precision. Pinned ones stay fixed.
    A ``state_dict`` loads only into a module with the same structure, constants and feature names.

    :ivar feature_names: the features, in the order of the input's last axis.
    """

    def __init__(self, trees: Sequence[KSTTree], names: Sequence[str]) -> None:
        super().__init__()
        self.roots, self.feature_names = [tree.root for tree in trees], list(names)
        for root in self.roots:
            for edge in root.walk():
                _compile_primitive(edge.primitive)
        parameters = [value for tree in trees for value in tree.numbers[tree.program.free].tolist()]
        self.numbers = torch.nn.Parameter(torch.tensor(parameters, dtype=torch.float64))
        self.register_buffer("fingerprint", _compute_fingerprint(self.roots, self.feature_names))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        stored = state_dict.get(prefix + "fingerprint")
        if stored is not None and stored.tolist() != self.get_buffer("fingerprint").tolist():
            raise RuntimeError(
                "the state_dict belongs to a different formula: its structure, fixed constants "
                "or feature names differ from this module's"
            )
        super()._load_from_state_dict(state_dict, prefix, *args)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        if rows.shape[-1] != len(self.feature_names):
            raise ValueError(
                f"the last axis must hold {len(self.feature_names)} features, "
                f"but the shape is {tuple(rows.shape)}"
            )
        rows, parameters = rows.to(self.numbers.dtype), iter(self.numbers.unbind())
        outputs = [
            _evaluate_edge(root, rows, parameters).expand(rows.shape[:-1]) for root in self.roots
        ]
        return torch.stack(outputs, dim=-1) if len(outputs) > 1 else outputs[0]


def _compute_fingerprint(roots: Sequence[Edge], names: Sequence[str]) -> torch.Tensor:
    """Hash everything that determines the module's function, except its parameters' values."""
    records: list[object] = [list(names)]
    for edge in (edge for root in roots for edge in root.walk()):
        coefficients = enumerate((edge.weight, *edge.params))
        pinned = [float(value) if edge.pinned >> i & 1 else None for i, value in coefficients]
        source = (
            (edge.source.op, len(edge.children))
            if isinstance(edge.source, Node)
            else int(edge.source)
        )
        records.append((edge.primitive.formula, source, pinned))
    return torch.tensor(list(hashlib.sha256(ascii(records).encode()).digest()), dtype=torch.uint8)


def _evaluate_edge(
    edge: Edge, rows: torch.Tensor, parameters: Iterator[torch.Tensor]
) -> torch.Tensor:
    """Evaluate an edge. Takes its free coefficients, then its children's, from ``parameters``."""
    weight, *params = [
        rows.new_tensor(value) if edge.pinned >> index & 1 else next(parameters)
        for index, value in enumerate((edge.weight, *edge.params))
    ]
    if isinstance(edge.source, Node):
        child_values = [_evaluate_edge(child, rows, parameters) for child in edge.children]
        x = reduce(torch.add if edge.source.op == SUM else torch.mul, child_values)
    else:
        x = rows[..., edge.source]
    return weight * _compile_primitive(edge.primitive)(x, *params)


@cache
def _compile_primitive(primitive: Primitive) -> Callable[..., torch.Tensor]:
    if primitive.formula is None:
        raise ValueError(f"primitive {primitive.name!r} is a NumPy function, not a formula")
    # PyTorch's functions take tensors only, so constants such as sqrt(2) are evaluated first.
    expression = to_elementwise(primitive.expression).replace(
        lambda part: part.is_number and not part.is_Rational, lambda part: part.evalf(17)
    )
    return sympy.lambdify([X, *primitive.symbols], expression, [_NAMESPACE, "numpy"])


def _compute_sign(x: torch.Tensor) -> torch.Tensor:
    return torch.where(x.isnan(), x, x.sign())


def _compute_gamma(x: torch.Tensor) -> torch.Tensor:
    sign = torch.where((x < 0) & (x.floor() % 2 == 1), -1.0, 1.0)
    return torch.where((x < 0) & (x == x.floor()), torch.nan, sign * x.lgamma().exp())


def _accept_scalars(function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    def call(*operands: Any) -> torch.Tensor:
        tensor = next(each for each in operands if torch.is_tensor(each))
        return function(*(x if torch.is_tensor(x) else tensor.new_tensor(x) for x in operands))

    return call


# PyTorch's own sign and heaviside map NaN to a number, and the latter has no derivative.
_NAMESPACE = vars(torch) | {
    "cot": lambda x: 1 / torch.tan(x),
    "gamma": _compute_gamma,
    "heaviside": lambda x, at_zero: torch.where(x == 0, at_zero, (_compute_sign(x) + 1) / 2),
    "maximum": _accept_scalars(torch.maximum),
    "minimum": _accept_scalars(torch.minimum),
    "sign": _compute_sign,
}
