import numpy as np
import pytest

import deap_kst as kst
from deap_kst.primitives.library import SIN
from deap_kst.trees.edges import plain, product_of

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")
plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


def test_bars_are_the_importances_and_attributions(make_model, ishigami, X, ax):
    model = make_model(ishigami)
    assert kst.plot_importances(model, X, ax=ax) is ax
    importances = kst.importances(model, X)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(list(importances))
    assert [text.get_text() for text in ax.get_yticklabels()] == list(importances.index)
    bars = kst.plot_attributions(model, X.iloc[0], [0, 0, 0]).patches
    assert sum(bar.get_width() for bar in bars) == pytest.approx(model.predict(X)[0])


def test_the_interaction_heatmap_is_nonzero_only_for_the_interacting_pair(
    make_model, ishigami, X, ax
):
    kst.plot_interactions(make_model(ishigami), X, ax=ax)
    names = [text.get_text() for text in ax.get_xticklabels()]
    rows, columns = np.nonzero(ax.collections[0].get_array())
    assert {names[i] + names[j] for i, j in zip(rows, columns, strict=True)} == {"ac", "ca"}


def test_the_usage_heatmap_counts_pairs_within_terms(make_model, ishigami, ax):
    kst.plot_usage(make_model(ishigami), ax=ax)
    assert [text.get_text() for text in ax.get_xticklabels()] == ["a", "b", "c"]
    assert ax.collections[0].get_array().tolist() == [[1, 0, 1], [0, 1, 0], [1, 0, 1]]


def test_an_effect_is_the_partial_dependence(make_model, X, ax):
    kst.plot_effects(make_model([product_of(plain(0), plain(1)), plain(2)]), X, "a", ax=ax)
    grid, mean = ax.lines[-1].get_data()
    np.testing.assert_allclose(mean, grid * X["b"].mean() + X["c"].mean())


def test_terms_are_drawn_over_partial_residuals(make_model, X, ax):
    model = make_model([kst.Edge(SIN, 1, 20.0), product_of(plain(0), plain(2))])
    curve, surface = kst.plot_terms(model, X, model.predict(X) + 3)
    grid, values = curve.lines[0].get_data()
    np.testing.assert_allclose(values, 20 * np.sin(grid))
    b, partial_residuals = curve.collections[0].get_offsets().T
    np.testing.assert_allclose(partial_residuals, 20 * np.sin(b) + 3)
    assert sorted(b) == sorted(X["b"])
    assert (surface.get_title(), surface.get_xlabel(), surface.get_ylabel()) == ("a*c", "a", "c")
    corners = np.outer(X["a"].agg(["min", "max"]), X["c"].agg(["min", "max"]))
    assert surface.collections[0].zmax == pytest.approx(corners.max())


def test_a_term_with_an_indicator_has_a_curve_per_level(make_model, X, ax):
    kst.plot_terms(make_model([product_of(plain(0), plain(1))]), X.assign(a=X["a"] > 0), ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a = 0", "a = 1"]
    assert not ax.lines[0].get_ydata().any()
    assert ax.collections[0].get_paths()[0].vertices[:, 0].max() == X["b"].max()  # the histogram
    np.testing.assert_allclose(*ax.lines[1].get_data())


def test_a_term_of_three_features_is_drawn_against_the_most_correlated(make_model, X, ax):
    model = make_model([product_of(plain(0), plain(1), plain(2))])
    kst.plot_terms(model, X + [50, 0, 50], ax=ax)
    assert ax.get_xlabel() == "b"


def test_a_tree_shows_each_edges_curve(X, ax):
    kst.plot_tree(kst.KSTTree([kst.Edge(SIN, 1, 2.0)]), X, ax=ax)
    heights = ax.lines[-1].get_ydata()
    expected = np.sin(np.linspace(X["b"].min(), X["b"].max(), len(heights)))
    assert ax.yaxis_inverted()
    assert np.corrcoef(heights, expected)[0, 1] == pytest.approx(-1)
    assert {text.get_text() for text in ax.texts} == {"b", "2 × sin", "+"}


def test_fit_of_one_class_among_three(make_model, X, ax):
    model = make_model([plain(0)], [plain(1)], [plain(2)], classes=["ant", "bee", "cat"])
    labels = model.predict(X)
    kst.plot_fit(model, X, labels, output="bee", ax=ax)
    expected = zip(model.predict_proba(X)[:, 1], labels == "bee", strict=True)
    np.testing.assert_allclose(sorted(ax.collections[0].get_offsets().tolist()), sorted(expected))


def test_the_front_shows_an_exact_fit(make_model, ishigami, ax):
    model = make_model(ishigami)
    kst.plot_front(model, ax=ax)
    ((complexity, loss),) = ax.collections[0].get_offsets()
    assert complexity == model.trees_[0].complexity
    assert ax.get_ylim()[0] < loss < 1e-20


def test_convergence_follows_the_search_and_survives_saving(X, ax, tmp_path):
    reports, y = [], X["a"].abs() * np.sin(5 * X["b"])
    model = kst.KSTRegressor(n_rounds=3, callback=reports.append, random_state=0).fit(X, y)
    model.save(tmp_path / "model.json")
    points = kst.plot_convergence(kst.load(tmp_path / "model.json"), ax=ax).lines[0].get_xydata()
    assert points[[0, -1]].tolist() == [[1, reports[0].error], [len(reports), reports[-1].error]]
    assert "The minimum loss after each round" in kst.report(model, X)


def test_names_are_never_parsed_as_mathtext(make_model, ishigami, X, ax):
    X.columns = [r"$\undefined{$", "a_b\nc", "x" * 200]
    model = make_model(ishigami, names=X.columns)
    plots = kst.plot_importances, kst.plot_interactions, kst.plot_effects, kst.plot_tree
    for plot in (*plots, kst.plot_terms):
        figure = np.ravel(plot(model, X))[0].figure
        figure.draw_without_rendering()
        texts = {text.get_text() for text in figure.findobj(matplotlib.text.Text)}
        assert {r"$\undefined{$", "a_b c"} <= texts
        assert max(map(len, texts)) < 50
