import numpy as np
import pytest

plt = pytest.importorskip("matplotlib.pyplot")
plots = pytest.importorskip("vtf.plots")

NAMES = [r"$\broken{$", "a_b", "<i>", *"defgh"]


@pytest.fixture
def result(planted, explain_linear):
    yield explain_linear(*planted, feature_names=NAMES)
    plt.close("all")


@pytest.mark.parametrize("score", ["vtf", "rvtw", "contribution"])
def test_bars_are_the_best_scores_and_names_stay_text(score, result):
    ax = plots.ranking(result, score, top=3)
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == NAMES[:3]
    assert [bar.get_width() for bar in ax.patches] == result.scores_[score][:3].tolist()


def test_default_bars_are_the_gains_in_ranking_order(result):
    ax = plots.ranking(result)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(result.table_.index)
    assert [bar.get_width() for bar in ax.patches] == result.table_["gain"].tolist()


def test_every_run_is_drawn(result):
    drawn = plots.masks(result, top=1).collections[0].get_offsets()[:, 0]
    np.testing.assert_array_equal(drawn, result.masks_[:, 0])


def test_highlights_wrap_and_shade_the_important_word(result):
    ax = plots.highlights(result, [0, 7, 1], width=12)
    ax.figure.canvas.draw()
    assert [(text.get_text(), text.get_position()[1]) for text in ax.texts] == [
        (NAMES[0], 0),
        ("h", 0),
        ("a_b", 1),
    ]
    important, noise, _ = (sum(bar.get_facecolor()) for bar in ax.patches)
    assert important < noise


def test_pixel_map_peaks_at_the_pixel_in_use(rng, explain, result):
    X = rng.normal(size=(100, 1, 3, 4))
    pixels = explain(lambda images: images[:, 0, 2, 1], X, X[:, 0, 2, 1])
    image = plots.pixel_map(pixels, "rvtw").images[0].get_array()
    assert np.unravel_index(image.argmax(), image.shape) == (2, 1)
    assert plots.pixel_map(pixels).images[0].get_array()[2, 1] == 1
    with pytest.raises(ValueError, match="rows that are images"):
        plots.pixel_map(result)
