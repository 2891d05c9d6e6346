"""Elementary functions without branches or library calls, so that LLVM vectorises them.

Each reduces its argument to a short interval and sums a Taylor series there, to within a few
units in the last place.
"""

import math
from typing import Any

import numba
import numpy as np

# Fused multiply-add only: reassociation would undo the argument reductions.
_inline = numba.njit(fastmath={"contract"}, error_model="numpy", forceinline=True)

# Adding this rounds a float to an integer, which is then held in the lowest mantissa bits.
_ROUNDER = 1.5 * 2.0**52
# Constants in two parts, the first short enough that its multiples are exact.
_LN2, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_PI, _PI_LOW = 3.1415926534682512, 1.2154201013012384e-10
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_MAX_ANGLE = 1e9

_EXP = np.array([1 / math.factorial(k + 1) for k in range(12)])
_ATANH = np.array([1 / (2 * k + 1) for k in range(12)])
_SIN = np.array([(-1) ** k / math.factorial(2 * k + 1) for k in range(12)])
_COS = np.array([(-1) ** k / math.factorial(2 * k) for k in range(12)])


@_inline
def _sum_series(c: np.ndarray, x: float) -> float:
    """Sum 12 terms by Estrin's scheme, whose products, unlike Horner's, are independent."""
    x2 = x * x
    x4 = x2 * x2
    low = c[0] + c[1] * x + (c[2] + c[3] * x) * x2
    middle = c[4] + c[5] * x + (c[6] + c[7] * x) * x2
    high = c[8] + c[9] * x + (c[10] + c[11] * x) * x2
    return low + (middle + high * x4) * x4


@_inline
def _to_bits(x: float) -> Any:
    return np.float64(x).view(np.int64)


@_inline
def _from_bits(bits: int) -> Any:
    return np.int64(bits).view(np.float64)


@_inline
def exp(x: float) -> float:
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2 - k * _LN2_LOW
    value = (1 + r * _sum_series(_EXP, r)) * _from_bits(_to_bits(rounded) + 1023 << 52)
    value = math.inf if x > 709 else value
    return 0.0 if x < -708 else value


@_inline
def _log_abs(x: float) -> float:
    magnitude = abs(x)
    k = _to_bits(magnitude) - _SQRT_HALF_BITS >> 52
    mantissa = _from_bits(_to_bits(magnitude) - (k << 52))
    s = (mantissa - 1) / (mantissa + 1)
    value = np.int32(k) * math.log(2) + 2 * s * _sum_series(_ATANH, s * s)
    value = value if magnitude < math.inf else magnitude
    return -math.inf if magnitude == 0 else value


@_inline
def log(x: float) -> float:
    value = _log_abs(x)
    return math.nan if x < 0 else value


@_inline
def power(x: float, p: float) -> float:
    sign = -1.0 if np.floor(p) == p else math.nan
    sign = 1.0 if 2 * np.floor(p / 2) == p else sign
    value = exp(p * _log_abs(x)) * (sign if x < 0 else 1.0)
    return 1.0 if p == 0 else value


@_inline
def _reduce_angle(x: float) -> tuple[float, float]:
    """Return ``r`` and ``(-1)**k`` for ``x = r + k*pi``."""
    rounded = x * (1 / math.pi) + _ROUNDER
    k = rounded - _ROUNDER
    sign = -1.0 if _to_bits(rounded) & 1 else 1.0
    return x - k * _PI - k * _PI_LOW, sign if abs(x) < _MAX_ANGLE else math.nan


@_inline
def sin(x: float) -> float:
    r, sign = _reduce_angle(x)
    return sign * r * _sum_series(_SIN, r * r)


@_inline
def cos(x: float) -> float:
    r, sign = _reduce_angle(x)
    return sign * _sum_series(_COS, r * r)


@_inline
def tanh(x: float) -> float:
    # Near 0 the quotient suffers from cancellation, and the series does not.
    series = x * (1 + x * x * (-1 / 3 + x * x * (2 / 15 - x * x * (17 / 315))))
    quotient = 1 - 2 / (exp(2 * x) + 1)
    return series if abs(x) < 0.01 else quotient


@_inline
def atan(x: float) -> float:
    # Reflect to [0, 1] and halve the angle twice, which leaves at most tan(pi/16).
    magnitude = abs(x)
    t = min(magnitude, 1.0) / max(magnitude, 1.0)
    t = t / (1 + math.sqrt(1 + t * t))
    t = t / (1 + math.sqrt(1 + t * t))
    angle = 4 * t * _sum_series(_ATANH, -t * t)
    return math.copysign(math.pi / 2 - angle if magnitude > 1 else angle, x)


@_inline
def asin(x: float) -> float:
    return atan(x / math.sqrt((1 - x) * (1 + x)))


@_inline
def absolute(x: float) -> float:
    return abs(x)


@_inline
def floor(x: float) -> float:
    return np.floor(x)


@_inline
def heaviside(x: float, value_at_zero: float) -> float:
    value = 1.0 if x > 0 else 0.0
    value = value_at_zero if x == 0 else value
    return value if x == x else math.nan


@_inline
def sign(x: float) -> float:
    return 2 * heaviside(x, 0.5) - 1


@_inline
def maximum(a: float, b: float) -> float:
    return a if (a > b) | (a != a) else b


@_inline
def minimum(a: float, b: float) -> float:
    return a if (a < b) | (a != a) else b


@_inline
def digamma(x: float) -> float:
    # Reflect to z >= 1/2, and apply the recurrence until the asymptotic series is accurate.
    z, value = max(x, 1 - x), 0.0
    for _ in range(16):
        value, z = value - 1 / z, z + 1
    t = 1 / (z * z)
    series = t * (1 / 12 - t * (1 / 120 - t * (1 / 252 - t * (1 / 240 - t / 132))))
    value += log(z) - 0.5 / z - series
    return value if x >= 0.5 else value - math.pi / math.tan(math.pi * x)


@_inline
def finite(x: float) -> float:
    """Return 0 for a derivative such as 0*log(0), whose limit that is."""
    return x if abs(x) < math.inf else 0.0
