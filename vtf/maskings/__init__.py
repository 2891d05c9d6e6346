"""How a mask changes a model's input, for each kind of data."""

from vtf.maskings.base import Masking
from vtf.maskings.replacement import ArrayReplacement, TableReplacement
from vtf.maskings.scaling import ScaledTokens, TokenScaling, ValueScaling

__all__ = [
    "ArrayReplacement",
    "Masking",
    "ScaledTokens",
    "TableReplacement",
    "TokenScaling",
    "ValueScaling",
]
