import importlib
import logging
import os
import subprocess
import sys

import numpy as np
import pytest

import deap_kst as kst
from deap_kst.kernel import cache, compilation
from deap_kst.kernel.fingerprint import compute_fingerprint
from deap_kst.kernel.lm import levenberg_marquardt

CALLEE = """
from deap_kst.kernel.jit import kernel
{comment}
FACTOR = {factor}

@kernel
def scale(x):
    return FACTOR * x {operator} 1.0
"""
CALLER = """
import cached_callee
from deap_kst.kernel.jit import kernel

@kernel
def compute(x):
    return cached_callee.scale(x) + cached_callee.FACTOR
"""


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("DEAP_KST_CACHE", str(tmp_path / "cache"))
    return cache.get_cache_directory()


@pytest.fixture
def import_kernel(tmp_path, monkeypatch, cache_directory):
    """Return a function that writes a two-module kernel and imports it afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "cached_caller.py").write_text(CALLER)

    def unload_modules():
        for name in "cached_caller", "cached_callee":
            sys.modules.pop(name, None)

    def write_and_import(factor=2.0, operator="+", comment=""):
        source = CALLEE.format(factor=factor, operator=operator, comment=comment)
        (tmp_path / "cached_callee.py").write_text(source)
        unload_modules()
        importlib.invalidate_caches()
        return importlib.import_module("cached_caller").compute

    yield write_and_import
    unload_modules()


def count_hits(kernel):
    return sum(kernel.stats.cache_hits.values())


def test_a_change_in_another_module_recompiles_the_caller(import_kernel):
    assert import_kernel()(10.0) == 23
    assert import_kernel(operator="-")(10.0) == 21
    assert import_kernel(factor=3.0)(10.0) == 34


def test_a_changed_comment_does_not_recompile(import_kernel):
    assert import_kernel()(10.0) == 23
    kernel = import_kernel(comment="# One more\n# comment.")
    assert kernel(10.0) == 23 and count_hits(kernel) == 1


def test_the_optimiser_fingerprint_covers_its_dependencies(monkeypatch):
    from deap_kst.kernel import sweeps, vecmath

    fingerprints = {compute_fingerprint(levenberg_marquardt)}
    monkeypatch.setattr(vecmath, "_SIN", vecmath._SIN + 1)
    assert compute_fingerprint(levenberg_marquardt) in fingerprints
    for module, name in (vecmath, "_EXP"), (sweeps, "PARENT"):
        monkeypatch.setattr(module, name, getattr(module, name) + 1)
        fingerprints.add(compute_fingerprint(levenberg_marquardt))
    assert len(fingerprints) == 3


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: data[:-9] + bytes(9)],
    ids=["truncated", "empty", "overwritten"],
)
def test_a_damaged_entry_is_rebuilt(import_kernel, cache_directory, damage):
    import_kernel()(10.0)
    for path in cache_directory.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    rebuilt = import_kernel()
    assert rebuilt(10.0) == 23 and count_hits(rebuilt) == 0
    cached = import_kernel()
    assert cached(10.0) == 23 and count_hits(cached) == 1


def test_an_unwritable_directory_runs_uncached(import_kernel, tmp_path, monkeypatch, caplog):
    # Unlike file permissions, a file in the path also stops the superuser.
    (tmp_path / "file").touch()
    monkeypatch.setenv("DEAP_KST_CACHE", str(tmp_path / "file" / "cache"))
    primitive = kst.Primitive("shift", "x + 7")
    with caplog.at_level(logging.WARNING):
        assert import_kernel()(10.0) == 23
        assert compilation.evaluate_primitive(primitive, np.ones(2), ()).tolist() == [8, 8]
    assert caplog.text.count("Set DEAP_KST_CACHE") == 1


def test_the_least_recently_used_entries_are_evicted(cache_directory, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 3500)
    for timestamp, key in enumerate("abc"):
        cache.write_entry(key, bytes(1000))
        os.utime(next(cache_directory.glob(f"{key}.*")), (timestamp, timestamp))
    (cache_directory / "notes.txt").write_bytes(bytes(5000))
    assert cache.read_entry("a") == bytes(1000)
    cache.write_entry("d", bytes(1000))
    assert sorted(path.stem for path in cache_directory.iterdir()) == ["a", "c", "d", "notes"]


def test_another_process_loads_a_routine_without_compiling(cache_directory):
    script = (
        "import numpy, deap_kst.primitives as primitives, deap_kst.kernel.compilation as c\n"
        "print(c.evaluate_primitive(primitives.Primitive('f', 'exp(x) + 1'), numpy.zeros(1), ()))"
    )
    first, second = (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, text=True)
        for _ in range(2)
    )
    assert first.stderr.count("compiling") == 1 and second.stderr == ""
    assert first.stdout == second.stdout == "[2.]\n"
