"""The shapes of one argument that short formulas are made of, and the grids that locate them."""

import math
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from deap_kst.primitives import Primitive
from deap_kst.primitives.library import (
    CONSTANT,
    EXP,
    GAUSSIAN,
    IDENTITY,
    LOG,
    PIECEWISE,
    POWER,
    SIN,
)
from deap_kst.trees import SUM, Edge, KSTTree, Node
from deap_kst.trees.edges import apply, constant, plain, power, sum_of, transform

# A shape's argument is u if fixed, k*u if scaled, ±k*u if signed, and ±(u - c)/w if centred.
Grid = Literal["fixed", "scaled", "signed", "centred"]


class Shape(NamedTuple):
    """A function of feature 0, and the kind of grid on which its argument is tried."""

    tree: KSTTree
    grid: Grid

    def evaluate(self, u: np.ndarray, scales: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Return ``shape(scales[a, g] * u[a] + shifts[a, g])``, indexed by ``a``, ``g`` and row."""
        return self.tree.evaluate({0: scales[:, :, None] * u[:, None] + shifts[:, :, None]})

    def build_edge(self, argument: Edge, scale: float, shift: float) -> Edge:
        """Return the edge of ``shape(scale * argument + shift)``."""
        terms = argument.scaled(float(scale)), *[constant(float(shift))] * (self.grid == "centred")
        return transform(
            self.tree.root,
            lambda edge: edge._replace(source=Node(SUM, terms)) if edge == plain(0) else edge,
        )

    def build_grid(self, u: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return scales and shifts for each row of ``u``, from nearly linear to saturated."""
        ordered = np.sort(u if self.grid == "centred" else np.abs(u), axis=1)
        low, high = ordered[:, u.shape[1] // 10, None], ordered[:, -1, None]
        if self.grid == "centred":
            centres = ordered[:, np.linspace(0, u.shape[1] - 1, 2 * size).astype(int)]
            steepness = np.geomspace(2, 60, size // 2)
            scales = np.repeat(np.r_[steepness, -steepness] / (high - ordered[:, :1]), 2 * size, 1)
            return scales, -np.tile(centres, 2 * len(steepness)) * scales
        scales = 1 / high
        if self.grid != "fixed":
            ratio = 10 * high / np.maximum(low, 1e-6 * high)
            scales = 0.3 / high * ratio ** np.linspace(0, 1, size)
        scales = np.hstack([scales, -scales]) if self.grid == "signed" else scales
        return scales, np.zeros_like(scales)


@cache
def list_shapes(primitives: tuple[Primitive, ...], as_factor: bool) -> list[Shape]:
    """Return each smooth primitive without parameters, and the simplest saturations.

    :param as_factor: return shapes that will be raised to a fitted power.
    """
    z, one = plain(0), constant(1.0, pinned=True)
    shapes: list[tuple[Edge, Grid]] = [(sum_of(one, z), "signed") if as_factor else (z, "fixed")]
    for primitive in primitives:
        is_smooth = primitive not in (IDENTITY, CONSTANT, *PIECEWISE)
        if primitive.parameters or primitive.formula is None or not is_smooth:
            continue
        if primitive is EXP:
            shapes.append((apply(EXP, z), "fixed" if as_factor else "signed"))
            shapes.append((sum_of(apply(EXP, z), constant(-1.0, pinned=True)), "signed"))
        elif primitive is LOG:
            shapes.append((apply(LOG, z), "scaled" if as_factor else "fixed"))
        elif not (as_factor and primitive is GAUSSIAN):  # that is exp of a squared monomial
            shapes.append((apply(primitive, z), "scaled" if as_factor else "centred"))
        if primitive is SIN and as_factor:
            shapes.append((apply(SIN, sum_of(z, constant(math.pi / 2))), "scaled"))
    if POWER in primitives and not as_factor:
        shapes.append((power(sum_of(one, z), -1.0), "signed"))
        shapes.append((power(sum_of(one, power(z, 2.0)), -1.0), "centred"))
        shapes += [(power(sum_of(one, apply(EXP, z)), -1.0), "centred")] * (EXP in primitives)
    return [Shape(KSTTree([edge]), grid) for edge, grid in shapes]
