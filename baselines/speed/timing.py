"""Timers, and tables of times at two input sizes."""

from collections.abc import Callable, Iterable
from time import perf_counter as clock
from typing import Any, NamedTuple

from baselines import markdown

Workload = Callable[[], Any]

SIZE_FACTOR = 10
# A smaller ratio of two single timings is within their noise.
_MIN_GROWTH = 1.5
# Seconds to wait for a call in another process.
CALL_TIMEOUT = 600.0
# A workload repeats for _QUICK_SECONDS, and at least _MIN_CALL_COUNT times, since a garbage
# collection can double one call. No call starts after _SLOW_SECONDS.
_QUICK_SECONDS, _SLOW_SECONDS, _MIN_CALL_COUNT = 0.1, 0.6, 3


def time_call(workload: Workload) -> float:
    """Return the seconds that one call takes."""
    start = clock()
    workload()
    return clock() - start


def time_fastest_call(workload: Workload) -> float:
    """Return the seconds of the fastest call. A slow workload runs only once."""
    times = [time_call(workload)]
    elapsed = times[0]
    while elapsed < (_QUICK_SECONDS if len(times) >= _MIN_CALL_COUNT else _SLOW_SECONDS):
        times.append(time_call(workload))
        elapsed += times[-1]
    return min(times)


def time_fit(model: Any, *data: Any) -> tuple[float, float]:
    """Return the seconds that a fit takes, and how many of them follow its last round."""
    timestamps = [clock()]
    model.set_params(callback=lambda _: timestamps.append(clock())).fit(*data)
    return clock() - timestamps[0], clock() - timestamps[-1]


def format_duration(seconds: float) -> str:
    """Return a time to three digits, in the unit that suits it."""
    for unit, size in ("µs", 1e-6), ("ms", 1e-3):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


class Case(NamedTuple):
    """A job: ``prepare`` takes a size in ``unit``, and returns the workload."""

    name: str
    size: int
    unit: str
    prepare: Callable[[int], Workload]
    needs_warm_up: bool = False

    def measure_row(self) -> list[str]:
        try:
            if self.needs_warm_up:
                self.prepare(self.size)()
            small, large = (
                time_fastest_call(self.prepare(self.size * factor)) for factor in (1, SIZE_FACTOR)
            )
        except ImportError:
            return [self.name, "not installed", "–", "–", "–"]
        return format_growth_row(self.name, f"{self.size:,} {self.unit}", small, large)


def format_growth_row(name: str, size: str, small: float, large: float) -> list[str]:
    growth = format_ratio(large / small) if large / small >= _MIN_GROWTH else "flat"
    return [name, size, format_duration(small), format_duration(large), growth]


def format_ratio(ratio: float) -> str:
    """Return two significant digits, which is all that repeated timings support."""
    return f"{float(f'{ratio:.2g}'):,g}"


def format_growth_table(rows: Iterable[list[str]]) -> str:
    return markdown.format_table(
        ["job", "size", "time", f"at {SIZE_FACTOR} times the size", "growth"], rows
    )
