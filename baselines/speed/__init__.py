"""Speed benchmarks: ``python -m baselines.speed``, and ``python -m baselines.speed.NAME``."""
