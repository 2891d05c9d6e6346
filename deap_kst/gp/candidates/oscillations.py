"""Sinusoids and sawtooth waves, located by a periodogram of unevenly spaced rows."""

import math

import numpy as np

from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.candidates.power_laws import Operand
from deap_kst.gp.candidates.scans import Proposal, ScanProblem, build_affine
from deap_kst.objectives.prior import StructurePrior
from deap_kst.primitives.library import SAWTOOTH, SIN
from deap_kst.trees.edges import apply, power

# The periodogram's bins per cycle of the highest frequency, and its frequencies per peak width.
_BINS_PER_CYCLE, _OVERSAMPLING = 8, 4
# This many of its highest peaks are compared by least squares.
_PEAK_COUNT = 4
# The half-widths of successive grids around a sawtooth's frequency, in cycles over the range.
_SAWTOOTH_WIDTHS = 0.4, 0.06, 0.01
# A phase is recovered only if neighbouring rows correlate this much, over this many cycles.
_MIN_AUTOCORRELATION, _MIN_MODULATED_CYCLES = 0.5, 4


def propose_sinusoid(problem: ScanProblem, argument: Operand, guide: Guide) -> Proposal | None:
    """Return the best ``sin(k*argument + c)``, or None unless it shortens the description."""
    if found := _find_sinusoid(problem, argument):
        return _propose_sine(problem, found[0], guide.config.prior)
    return None


def propose_modulated_sinusoid(
    problem: ScanProblem, argument: Operand, guide: Guide
) -> Proposal | None:
    """Return a sinusoid whose phase has a quadratic or a sinusoidal term beside the linear one.

    Its power is spread over many frequencies, so the periodogram has no peak. The phase of the
    analytic signal is fitted instead, as the target of another regression.
    """
    if not (recovered := _recover_phase(problem, argument.values)):
        return None
    (phase, weights), prior = recovered, guide.config.prior
    inner = ScanProblem(phase * weights, weights, inner_terms=[argument])
    square = Operand(power(argument.edge, 2.0), argument.values**2, prior.get_exponent_cost(2.0))
    parts = [square] * guide.limits.powers
    if found := _find_sinusoid(inner, argument):
        cost = _compute_wave_cost(inner, prior.get_function_cost(SIN) + prior.nesting)
        parts.append(Operand(apply(SIN, found[0].edge), np.sin(found[0].values), cost))
    proposals = []
    for part in parts:
        offset, slope, weight = inner.solve(part.values)
        values = offset + slope * argument.values + weight * part.values
        fitted = Operand(inner.build_edge(part), values, argument.cost + part.cost)
        proposals.append(_propose_sine(problem, fitted, prior))
    return min(filter(None, proposals), key=lambda each: each.length, default=None)


def propose_sawtooth(problem: ScanProblem, argument: Operand, guide: Guide) -> Proposal | None:
    """Return the best ``sawtooth(k*argument + c)``, or None unless it beats a sine and a cubic."""
    if not (found := _find_sinusoid(problem, argument)):
        return None
    prior = guide.config.prior
    sine_cost = _compute_wave_cost(problem, prior.get_function_cost(SIN))
    (_, frequency, sine_gain), u = found, argument.values
    sine_length = problem.compute_length(sine_gain) + sine_cost
    if not sine_length < problem.compute_length():
        return None
    for width in _SAWTOOTH_WIDTHS:
        frequencies = frequency + np.linspace(-width, width, 13) / np.ptp(u)
        # For t in [0, 1), sawtooth(v - t) is sawtooth(v) - step(sawtooth(v) - t) plus a constant.
        fractions = frequencies[:, None] * u % 1
        thresholds, gains = problem.scan_thresholds(fractions, bases=-fractions)
        best = gains.argmax()
        frequency = frequencies[best]
        length = problem.compute_length(gains[best])
        length += _compute_wave_cost(problem, prior.get_function_cost(SAWTOOTH))
        if not (length < sine_length and problem.beats_polynomial(length, u)):
            return None
    shift = round(thresholds[best]) - thresholds[best]
    phase = build_affine(argument, frequency, shift)
    edge = problem.build_edge(Operand(apply(SAWTOOTH, phase.edge), phase.values % 1))
    return Proposal(edge, length + argument.cost)


def _compute_wave_cost(problem: ScanProblem, function_cost: float) -> float:
    """Add the digits of a wave's amplitude, phase and frequency; the last is one of n."""
    return function_cost + 2 * math.log(len(problem.target))


def _propose_sine(problem: ScanProblem, phase: Operand, prior: StructurePrior) -> Proposal | None:
    part = Operand(apply(SIN, phase.edge), np.sin(phase.values))
    length = problem.compute_length(problem.compute_gain(part.values[None])) + phase.cost
    length += _compute_wave_cost(problem, prior.get_function_cost(SIN))
    return Proposal(problem.build_edge(part), length) if length < problem.compute_length() else None


def _find_sinusoid(problem: ScanProblem, argument: Operand) -> tuple[Operand, float, float] | None:
    """Return the best sinusoid's phase, its cycles per unit, and the decrease of the loss."""
    u = argument.values
    frequencies = _find_peak_frequencies(u, problem.residual * problem.envelope_column)
    if not len(frequencies):
        return None
    angles = 2 * np.pi * frequencies[:, None] * u
    sines, cosines = problem.project_columns(np.array([np.sin(angles), np.cos(angles)]))
    ss, sc, cc = np.vecdot(sines, sines), np.vecdot(sines, cosines), np.vecdot(cosines, cosines)
    sr, cr = sines @ problem.residual, cosines @ problem.residual
    a, b = cc * sr - sc * cr, ss * cr - sc * sr
    gains = np.nan_to_num((a * sr + b * cr) / (ss * cc - sc * sc + 1e-9 * (ss + cc) ** 2))
    best = gains.argmax()
    if not gains[best] > 0:
        return None
    phase = build_affine(argument, 2 * np.pi * frequencies[best], math.atan2(b[best], a[best]))
    return phase, frequencies[best], gains[best]


def _find_peak_frequencies(u: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """Return the highest peaks of the periodogram, in cycles per unit of ``u``.

    The rows are binned on a fine grid for an FFT. Uneven samples resolve more than half a cycle
    per row, so only the smallest gap between rows sets the Nyquist limit.
    """
    distinct = np.unique(u)
    if len(distinct) <= _PEAK_COUNT:
        return np.empty(0)
    extent = distinct[-1] - distinct[0]
    max_cycles = min(len(distinct), extent / np.diff(distinct).min() / 2)
    bin_count = 2 ** math.ceil(math.log2(_BINS_PER_CYCLE * max_cycles))
    bins = np.rint((u - distinct[0]) / extent * bin_count).astype(np.intp)
    spectrum = np.fft.rfft(np.bincount(bins, signal), _OVERSAMPLING * bin_count)
    heights = np.abs(spectrum[: int(_OVERSAMPLING * max_cycles) + 1])
    left, middle, right = heights[:-2], heights[1:-1], heights[2:]
    peaks = np.flatnonzero((middle > left) & (middle >= right))
    peaks = peaks[np.argsort(-middle[peaks])[:_PEAK_COUNT]]
    # The vertex of the parabola through each peak and its neighbours.
    shifts = (left - right)[peaks] / (left - 2 * middle + right)[peaks] / 2
    return (peaks + 1 + shifts) / _OVERSAMPLING / extent


def _recover_phase(problem: ScanProblem, u: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return each row's unwrapped phase as a sine's, and its weight; None for no clear wave."""
    order = np.argsort(u)
    signal = (problem.residual * np.sign(problem.envelope_column))[order]
    is_smooth = signal[1:] @ signal[:-1] > _MIN_AUTOCORRELATION * (signal @ signal)
    if not is_smooth or np.count_nonzero(np.diff(signal > 0)) < 2 * _MIN_MODULATED_CYCLES:
        return None
    grid = np.linspace(u.min(), u.max(), 2 * len(u))
    spectrum = np.fft.rfft(np.interp(grid, u[order], signal), 2 * len(grid))
    analytic = np.fft.ifft(spectrum, 2 * len(grid))[: len(grid)]
    phase = np.unwrap(np.angle(analytic)) + np.pi / 2
    return np.interp(u, grid, phase), np.interp(u, grid, np.abs(analytic))
