"""A search repeats from its seed, and nothing that it has found is lost."""

import itertools
import pickle
import random
import signal
import subprocess
import sys
from inspect import CO_GENERATOR

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import deap_kst as kst

WARM_START_SCRIPT = """
import pickle, sys
import deap_kst as kst
for path in sys.argv[1:]:
    with open(path + ".data", "rb") as stream:
        kst.load(path).set_params(warm_start=True).fit(*pickle.load(stream)).save(path)
"""


def make_callback(number, action):
    """Return a callback that calls ``action`` once, after ``number`` rounds."""
    reports = itertools.count(1)
    return lambda progress: action() if next(reports) == number else None


def send_sigint():
    signal.raise_signal(signal.SIGINT)


def raise_error():
    raise RuntimeError("crashed")


@pytest.fixture(autouse=True)
def _enable_sigint():
    """A test run that was started in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("seed", [0, None])
def test_the_global_generators_are_untouched(kind, noisy, fitted, seed):
    before = pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
    model = kind.fit(*noisy, random_state=seed)
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before  # noqa: NPY002
    assert seed is None or model.front_.equals(fitted.front_)


def test_spawned_workers_give_the_same_model_with_a_users_primitive(kinds, noisy):
    bump = kst.Primitive("bump", "1 / (1 + (x - a)**2)", init=lambda rng: [rng.random()])
    for kind in kinds:
        if "n_jobs" in kind().get_params():
            # joblib's workers start afresh on every platform, and never fork.
            one, two = (kind.fit(*noisy, 2, primitives=[bump, "power"], n_jobs=n) for n in (1, 2))
            assert one.front_.equals(two.front_)


def test_ctrl_c_keeps_the_best_so_far(kind, noisy):
    X, y = noisy
    with pytest.warns(UserWarning, match="interrupted"):
        model = kind.fit(X, y, 1000, callback=make_callback(2, send_sigint))
    assert model.interrupted_
    assert model.front_.loss.min() < model.front_.loss[0]
    assert np.isfinite(kind.compute_outputs(model, X)).all()


@pytest.mark.parametrize("calls", [1, 30, 300, 3000])
def test_ctrl_c_inside_a_round_leaves_a_model_that_can_continue(kind, noisy, calls, tmp_path):
    (X, y), count = noisy, itertools.count(1)

    def profile(frame, event, _):
        is_package_call = event == "call" and frame.f_globals.get("__name__", "").startswith(
            "deap_kst"
        )
        if is_package_call and not frame.f_code.co_flags & CO_GENERATOR and next(count) == calls:
            raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="interrupted"):
        model = kind.fit(X, y, 1000, callback=make_callback(1, lambda: sys.setprofile(profile)))
    assert np.isfinite(kind.compute_outputs(model, X)).all()
    model.save(tmp_path / "model.json")
    resumed = kst.load(tmp_path / "model.json").set_params(**kind(warm_start=True).get_params())
    assert not resumed.fit(X, kind.make_target(y)).interrupted_


def test_an_alarm_is_raised_again_and_leaves_a_model(kind, noisy):
    model = kind(1000, callback=make_callback(1, raise_error))
    with pytest.raises(RuntimeError, match="crashed"):
        model.fit(noisy[0], kind.make_target(noisy[1]))
    assert np.isfinite(kind.compute_outputs(model, noisy[0])).all()


def test_three_rounds_and_three_more_in_a_new_process_equal_six(kinds, noisy, tmp_path):
    (X, y), paths = noisy, [tmp_path / kind.cls.__name__ for kind in kinds]
    for kind, path in zip(kinds, paths, strict=True):
        kind.fit(X, y, 3, **kind.single_island).save(path)
        path.with_suffix(".data").write_bytes(pickle.dumps((X, kind.make_target(y))))
    subprocess.run([sys.executable, "-c", WARM_START_SCRIPT, *paths], check=True)
    for kind, path in zip(kinds, paths, strict=True):
        resumed, uninterrupted = kst.load(path), kind.fit(X, y, 6, **kind.single_island)
        assert resumed.front_.equals(uninterrupted.front_)
        assert_array_equal(kind.compute_outputs(resumed, X), kind.compute_outputs(uninterrupted, X))


def test_a_warm_start_on_other_rows_scores_the_front_again(kind, noisy):
    X, y = noisy[0], kind.make_target(noisy[1])
    model = kind(warm_start=True).fit(X[:30], y[:30])
    before = model.select(-1).score(X[30:], y[30:])
    assert model.fit(X[30:], y[30:]).select(-1).score(X[30:], y[30:]) >= before - 1e-9


def test_a_checkpoint_resumes_to_the_same_model(kind, noisy, tmp_path):
    X, y = (
        noisy[0],
        np.digitize(noisy[1], [-2, 2]) if kind.is_classifier else noisy[0] + noisy[0] % 1,
    )
    path, reports, later_reports = tmp_path / "search.json", [], []
    uninterrupted = kind(2, callback=reports.append).fit(X, y)
    with pytest.raises(RuntimeError, match="crashed"):
        kind(2, checkpoint=path, callback=make_callback(len(reports) - 1, raise_error)).fit(X, y)
    with pytest.raises(kst.ModelFileError, match=r"other data or settings \(data\)"):
        kind(2, checkpoint=path).fit(X + 1, y)
    resumed = kind(2, checkpoint=path, callback=later_reports.append).fit(X, y)
    assert later_reports == reports[-1:]
    assert resumed.front_.equals(uninterrupted.front_)
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_never_replaces_another_file(kind, noisy, tmp_path):
    (path := tmp_path / "notes.txt").write_text("notes")
    with pytest.raises(kst.ModelFileError, match="not a deap-kst checkpoint"):
        kind.fit(*noisy, checkpoint=path)
    assert path.read_text() == "notes"


def test_an_unwritable_checkpoint_is_rejected_before_the_search(kind, noisy, tmp_path):
    reports = []
    with pytest.raises(FileNotFoundError, match="absent"):
        kind.fit(*noisy, checkpoint=tmp_path / "absent" / "search.json", callback=reports.append)
    assert not reports


def test_the_best_so_far_never_gets_worse(kind, noisy):
    # With these rates every child is a mutant, and descent often overshoots.
    settings = {"crossover_pb": 0.0, "learning_rate": 0.5} if kind.cls is kst.SMPFRegressor else {}
    reports = []
    kind.fit(*noisy, 4, callback=reports.append, **settings)
    errors = [report.error for report in reports]
    assert errors == sorted(errors, reverse=True)
    assert reports[-1].done == 1


def test_the_papers_algorithm_returns_the_best_tree_ever_seen(noisy):
    (X, y), reports = noisy, []
    settings = {"population_size": 4, "survivors": 1, "generations": 10, "steps": 3}
    model = kst.SMPFRegressor(**settings, crossover_pb=0, callback=reports.append, random_state=0)
    assert 1 - model.fit(X, y).score(X, y) == pytest.approx(min(each.error for each in reports))


def test_a_long_search_is_no_larger_than_a_short_one(kind, noisy, tmp_path):
    is_smpf = kind.cls is kst.SMPFRegressor
    settings = {"steps": 1, "population_size": 3} if is_smpf else kind.single_island
    model, sizes = kind(warm_start=True, **settings), []
    # A round of islands trains some hundred times as many trees as a generation does.
    for round_count in (10, 190) if is_smpf else (1,) * 20:
        model.set_params(**{kind.round_parameter: round_count}).fit(
            noisy[0], kind.make_target(noisy[1])
        )
        model.save(tmp_path / "model.json")
        sizes.append(np.array([(tmp_path / "model.json").stat().st_size, len(pickle.dumps(model))]))
    # The size oscillates as exploration islands restart, so compare the maxima of the two halves.
    early, late = np.array_split(sizes, 2)
    assert (late.max(axis=0) < 2 * early.max(axis=0)).all()
