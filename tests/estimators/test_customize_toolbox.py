import random

import joblib
import numpy as np
import pytest
from deap import gp, tools

import deap_kst as kst

RNG = np.random.default_rng(0)
X = RNG.uniform(0.5, 2, (50, 2))
Y = np.sin(2 * X[:, 0]) / X[:, 1] + RNG.normal(0, 0.05, len(X))


def fit(customize_toolbox, y=Y, **parameters):
    def customize_without_enumeration(toolbox):
        for alias in ("enumerate", "scan", "solve", "divide"):
            toolbox.register(alias, list)
        return customize_toolbox(toolbox)

    defaults = {"n_rounds": 1, "max_complexity": 25, "random_state": 0}
    model = kst.KSTRegressor(
        customize_toolbox=customize_without_enumeration, **defaults | parameters
    )
    return model.fit(X, y)


def create_customizer():
    """Return a closure, which workers receive by value. It draws from both global generators."""

    def mutAddFeature(tree, pset):
        edge = kst.Edge(random.choice(pset.primitives[1:4]), random.randrange(pset.n_features))
        tree.edges = [*tree.edges, edge.weighted(np.random.normal())]  # noqa: NPY002
        return (tree,)

    def customize(toolbox):
        toolbox.add_mutation(mutAddFeature, weight=1, pset=toolbox.guide.limits.pset)
        toolbox.register("select", tools.selTournament, tournsize=3)

    return customize


@pytest.fixture(scope="module")
def model():
    return fit(create_customizer())


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_result_does_not_depend_on_n_jobs(model, backend):
    with joblib.parallel_config(backend=backend):
        parallel = fit(create_customizer(), n_jobs=2)
    assert parallel.front_.equals(model.front_)
    counts = [each.operator_stats_.drop(columns="seconds") for each in (parallel, model)]
    assert counts[0].equals(counts[1])


def test_added_mutation_is_drawn_by_its_weight_beside_the_builtin_ones(model):
    stats = model.operator_stats_
    calls = stats.calls.filter(like="mut")
    assert calls["mutAddFeature"] / calls.sum() == pytest.approx(0.5, abs=0.1)
    assert calls["mutGraft"] > 0 and stats.calls["selTournament"] > 0
    assert "selKnees" not in stats.index
    assert (stats.calls >= stats.accepted).all() and (stats.accepted >= stats.front_entries).all()
    assert ((stats.seconds > 0) == (stats.calls > 0)).all()


def test_front_entries_are_credited_to_the_operator_that_made_them():
    def mutIdentity(tree):
        return (tree,)

    def mutAnswer(_):
        identity, *_ = kst.PrimitiveSet(["identity"], 2)
        return (kst.KSTTree([kst.Edge(identity, 1)]),)

    def customize(toolbox):
        toolbox.register("mutate", kst.mutOneOf, mutations={mutIdentity: 1, mutAnswer: 1})

    stats = fit(customize, 3 * X[:, 1]).operator_stats_
    assert stats.front_entries["mutAnswer"] == stats.front_entries.sum() == 1
    assert stats.calls["mutIdentity"] > 0 == stats.accepted["mutIdentity"]


def test_operators_that_change_nothing_do_not_hang_the_search():
    def customize(toolbox):
        toolbox.register("mutate", lambda tree: (tree,))
        toolbox.register("mate", lambda *trees: trees)

    assert not fit(customize).sympy().free_symbols


def test_decorated_operators_keep_their_limit():
    def customize(toolbox):
        for name in "mate", "mutate":
            toolbox.decorate(name, gp.staticLimit(len, 3))

    model = fit(customize)
    assert 1 < max(map(len, model.archipelagos_[0].front)) <= 3
    assert model.operator_stats_.calls["mutGraft"] > 0


def test_global_generators_are_left_unchanged():
    def get_states():
        return random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002

    before = get_states()
    fit(create_customizer(), n_islands=1)
    assert get_states() == before


def test_timed_parallel_fit_runs_the_operator_and_reports_completion():
    progress = []
    model = fit(create_customizer(), max_time=1.0, n_jobs=2, callback=progress.append)
    assert model.operator_stats_.calls["mutAddFeature"] > 0 and progress[-1].done == 1


@pytest.mark.parametrize("parameters", [{}, {"max_time": 5, "n_jobs": 2}])
def test_mutation_that_returns_no_tuple_is_a_clear_error(parameters):
    def mutForgetful(tree):
        return tree

    with pytest.raises(TypeError, match=r"mutForgetful must return .* \(individual,\)"):
        fit(lambda toolbox: toolbox.add_mutation(mutForgetful, weight=10), **parameters)


def test_model_is_saved_without_the_function(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = kst.load(tmp_path / "model.json")
    assert loaded.customize_toolbox is None and loaded.operator_stats_.empty
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
