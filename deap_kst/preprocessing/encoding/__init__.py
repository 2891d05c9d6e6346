"""Encoding of a table's columns as the numeric features of a formula."""

from deap_kst.preprocessing.encoding.encoder import TableEncoder
from deap_kst.preprocessing.encoding.fitting import find_representative_rows, fit_encoder

__all__ = ["TableEncoder", "find_representative_rows", "fit_encoder"]
