import matplotlib.pyplot as plt
import numpy as np
import pytest

from tests.gam.graphs import random_model

NAMES = ["cost $_$", "kind", "size"]


@pytest.fixture
def x():
    rng = np.random.default_rng(0)
    yield np.column_stack([rng.random(80) ** 3, rng.choice([1, 2, 7], 80), rng.normal(size=80)])
    plt.close("all")


@pytest.fixture
def model():
    return random_model(members=2, interactions=[(0, 2), (1, 2)], feature_names=NAMES)


def test_shapes_draw_the_main_effects(model, x):
    figure = model.plot_shapes(x, output=1)
    figure.canvas.draw()
    assert [ax.get_xlabel() for ax in figure.axes] == NAMES
    *members, mean, _ = figure.axes[0].lines
    effects = model.main_effects(np.tile(mean.get_xdata(), (3, 1)).T, per_member=True)[:, :, 0, 1]
    np.testing.assert_allclose([line.get_ydata() for line in members], effects)
    np.testing.assert_allclose(mean.get_ydata(), effects.mean(0))
    shades, counts = [p.get_alpha() for p in figure.axes[0].patches], np.histogram(x[:, 0], 20)[0]
    np.testing.assert_allclose(np.divide(shades, max(shades)), counts / counts.max())
    heights = [bar.get_height() for bar in figure.axes[1].containers[0]]
    np.testing.assert_allclose(heights, model.main_effects([[0, v, 0] for v in (1, 2, 7)])[:, 1, 1])
    assert not model.plot_shapes(x, "kind", categorical=[]).axes[0].containers


def test_importance_is_sorted(model, x):
    figure = model.plot_importance(x, top=4)
    figure.canvas.draw()
    (ax,) = figure.axes
    shares, order = model.importance(x).topk(4)
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], shares)
    assert [t.get_text() for t in ax.get_yticklabels()] == [model.term_names[i] for i in order]


def test_heat_map_has_the_first_feature_across(model, x):
    ax = model.plot_interactions(x, [("size", "kind")], output=0).axes[0]
    cells = ax.collections[0].get_array()
    assert (ax.get_xlabel(), ax.get_ylabel(), cells.shape) == ("size", "kind", (3, 50))
    assert cells[2, 0] == pytest.approx(model.main_effects([[0, 7, x[:, 2].min()]])[0, 4, 0].item())
    model.plot_interactions(x).canvas.draw()


def test_bad_requests_are_named(model, x):
    with pytest.raises(ValueError, match="no term for"):
        model.plot_interactions(x, [(0, 1)])
    with pytest.raises(ValueError, match="no pairs"):
        random_model().plot_interactions(x)
    with pytest.raises(ValueError, match="output must be from 0 to 1"):
        model.plot_shapes(x, output=2)
    with pytest.raises(ValueError, match="80 values"):
        model.plot_shapes(x, categorical=["size"])
    assert not plt.get_fignums()
