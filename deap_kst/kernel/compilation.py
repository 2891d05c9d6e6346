"""Compile the kernel and the primitives' routines on first use, and call the routines."""

import contextlib
import ctypes
import functools
import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numba.core import event

from deap_kst.kernel import codegen, losses, screening
from deap_kst.kernel.blocks import Blocks, build_blocks
from deap_kst.kernel.bounds import compute_output_bounds
from deap_kst.kernel.lm import levenberg_marquardt
from deap_kst.kernel.loss_codes import SQUARED, KernelLoss, pack_loss
from deap_kst.kernel.successive_halving import run_successive_halving
from deap_kst.kernel.trace import trace
from deap_kst.primitives import Primitive
from deap_kst.primitives.library import CONSTANT, LOG, POWER
from deap_kst.trees import KSTTree
from deap_kst.trees.edges import EXPONENT, plain, sum_of
from deap_kst.trees.program import Program

logger = logging.getLogger("deap_kst")

# A general power takes a logarithm and an exponential, and most edges are small integer powers.
_FIXED_POWERS = {float(p): Primitive(f"power {p}", f"x**{p}") for p in (2, -1, -2)}
_POWER_OF_LOG = Primitive("power of log", "exp(p*x)")


class _CompilationLogger(event.Listener):
    has_logged = False

    def on_start(self, _: event.Event) -> None:
        if not self.has_logged:
            self.has_logged = True
            logger.warning("deap-kst is compiling its kernels. They are cached for later runs.")

    def on_end(self, _: event.Event) -> None:
        pass


_compilation_logger = _CompilationLogger()
_lock = threading.Lock()


@contextlib.contextmanager
def log_compilation() -> Iterator[None]:
    """Log one warning if a cache miss makes numba compile inside this context."""
    with event.install_listener("numba:run_pass", _compilation_logger):
        yield


@functools.cache
def _get_routine(primitive: Primitive) -> Any:
    build = codegen.wrap_function if primitive.formula is None else codegen.compile_formula
    with _lock, log_compilation():
        return build(primitive)


@functools.cache
def get_routine_address(primitive: Primitive) -> int:
    """Return the address of a primitive's routine, compiling it if necessary."""
    return ctypes.cast(_get_routine(primitive), ctypes.c_void_p).value or 0


def _build_minimal_blocks() -> Blocks:
    rows = build_blocks(np.zeros((1, 1)), np.zeros(1), np.ones(1))
    return *rows, pack_loss(SQUARED, 1.0), 0.0


@functools.cache
def compile_kernel() -> None:
    """Compile the kernel, or load it from the cache, by running it on the smallest tree."""
    program, data = Program(sum_of(plain(0))), _build_minimal_blocks()
    tree = get_routine_addresses(program), program.links, program.free, program.numbers
    with log_compilation():
        levenberg_marquardt(*tree, data, get_power_routines(), 0, 0.0, 1.0, False)
        trace(*tree, data)
        losses.compute_row_losses(data[3], data[1][0], data[1][0])
        compute_output_bounds(
            tree[0], np.zeros(2, bool), program.links, program.numbers, np.zeros((1, 2))
        )


@functools.cache
def _compile_variation() -> None:
    """Call the mutations' kernels on zero candidates, with arguments of the right types."""
    table, row, values = np.zeros((1, 1), np.int64), np.zeros(1), np.zeros((1, 1, 1))
    grammar, site_data = (table, row, row > 0, table, 0), (table, values[0], 0)
    data = _build_minimal_blocks()
    with log_compilation():
        run_successive_halving(
            grammar, site_data, (values, values, row), data, (0, 0), 0, table, 0, 0.0, 1.0, 0
        )
        terms = values[0], values[0], table[:0], values[0], 0
        screening.evaluate_terms(terms, table[0, :0])
        screening.match_terms(terms, values[0], values[0])


def compile_search(primitives: Iterable[Primitive]) -> None:
    """Compile or load all that a search needs, so that its time limit excludes compilation."""
    compile_kernel()
    _compile_variation()
    for primitive in (CONSTANT, LOG, *_FIXED_POWERS.values(), *primitives):
        get_routine_address(primitive)


@functools.lru_cache(64)
def get_routine_addresses(program: Program) -> np.ndarray:
    """Return the address of each edge's routine. The array is shared, so do not modify it."""
    primitives = [
        _FIXED_POWERS.get(params[0], POWER)
        if primitive is POWER and pinned & EXPONENT
        else primitive
        for primitive, _, _, params, pinned in program.edges
    ]
    return np.fromiter(map(get_routine_address, primitives), np.int64, len(primitives))


@functools.cache
def get_power_routines() -> tuple[int, int]:
    """Return the routine of a power, and the one that starts from its base's logarithm."""
    return get_routine_address(POWER), get_routine_address(_POWER_OF_LOG)


def train_tree(
    tree: KSTTree,
    data: Blocks,
    steps: int = 0,
    tolerance: float = 0.0,
    null_loss: float = 1.0,
    cross_validate: bool = False,
) -> tuple[float, int]:
    """Train ``tree`` in place by Levenberg-Marquardt. Return its loss and the number of steps.

    :param cross_validate: return the leave-one-out loss.
    """
    program, numbers = tree.program, tree.numbers.copy()
    compile_kernel()
    _, loss, steps = levenberg_marquardt(
        get_routine_addresses(program),
        program.links,
        program.free,
        numbers,
        data,
        get_power_routines(),
        int(steps),
        float(tolerance),
        null_loss,
        cross_validate,
    )
    raise_pending_error()
    if steps:
        tree.numbers = numbers
    return loss, steps


def evaluate_primitive(primitive: Primitive, x: np.ndarray, params: Sequence[float]) -> np.ndarray:
    """Return a primitive's values by its routine, which is several times faster than NumPy."""
    return differentiate_primitive(primitive, x, params)[1]


def differentiate_primitive(
    primitive: Primitive, x: np.ndarray, params: Sequence[float]
) -> np.ndarray:
    """Return a primitive's derivative by ``x``, its values, and its parameter derivatives."""
    out = np.empty((len(params) + 2, *x.shape))
    arrays = np.ascontiguousarray(x), np.array(params, dtype=np.float64), out
    _get_routine(primitive)(*(array.ctypes.data_as(codegen.FLOATS) for array in arrays), x.size)
    raise_pending_error()
    return out


@functools.cache
def _get_loss_routine(function: Callable[[Any, Any], Any]) -> Any:
    return codegen.wrap_loss(function)


def get_loss_address(function: Callable[[Any, Any], Any]) -> int:
    """Return the address of the routine that calls a user's ``loss(y, prediction)``."""
    return ctypes.cast(_get_loss_routine(function), ctypes.c_void_p).value or 0


def compute_row_losses(loss: KernelLoss, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Return each row's loss, by the code that training minimises."""
    compile_kernel()
    # Other memory layouts and read-only arrays would each be compiled again.
    arrays = (np.require(array, np.float64, ["C", "W"]) for array in (y, predictions))
    row_losses = losses.compute_row_losses(loss, *arrays)
    raise_pending_error()
    return row_losses


def raise_pending_error() -> None:
    """Re-raise any exception that a Python primitive raised while the kernel was calling it."""
    if error := vars(codegen.pending).pop("error", None):
        raise error
