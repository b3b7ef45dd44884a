import io
import sys
import warnings

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from matplotlib.colors import to_hex

import surrograph as sg
from surrograph._report import colours, plot_edges, text
from surrograph._report.picture import draw, leading_scene, resolve_layout
from surrograph._report.view import View
from surrograph.extend import result_of
from tests.report.results import (
    AWKWARD,
    KARATE,
    MAKERS,
    PATH,
    PLANTED,
    bent,
    both_ways,
    explain,
    linear,
    result,
)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def places(ax):
    return {label.get_text(): np.array(label.get_position()) for label in ax.texts}


def strokes(ax):
    """Each line's points and colour, from the bottom up."""
    drawn = ax.collections[0]
    inks = map(to_hex, drawn.get_edgecolors())
    return [(path.vertices, ink) for path, ink in zip(drawn.get_paths(), inks, strict=True)]


def colour_between(ax, a, b):
    ends = np.array([places(ax)[a], places(ax)[b]])
    joining = [
        ink
        for points, ink in strokes(ax)
        if np.allclose(points[[0, -1]], ends, atol=0.1)
        or np.allclose(points[[-1, 0]], ends, atol=0.1)
    ]
    return joining[-1]


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_edges_are_red_blue_or_grey_and_the_target_is_boxed():
    ax = result("exact").plot()
    assert colour_between(ax, "0", "1") == colours.SUPPORTS
    assert colour_between(ax, "1", "2") == colours.of_effect(-0.3 / 0.5)
    assert colour_between(ax, "2", "3") == colours.TRIVIAL
    (box,) = [points for points, ink in strokes(ax) if ink == colours.INK]
    assert np.allclose(box[:4].mean(axis=0), places(ax)["0"], atol=0.1)
    assert ax.child_axes[0].get_xlim() == pytest.approx((-0.5, 0.5))
    assert colour_between(result("exact").plot(k=1), "1", "2") == colours.TRIVIAL


def test_doubtful_edges_are_grey_unless_q_allows_them():
    exp = result("node")
    edge = exp.edges.query("qvalue > 0.05").iloc[0]
    ends = str(edge["source"]), str(edge["target"])
    assert colour_between(exp.plot(), *ends) == colours.TRIVIAL
    assert colour_between(exp.plot(q=1), *ends) != colours.TRIVIAL


@pytest.mark.parametrize("name", MAKERS)
def test_every_result_draws_every_kind_on_given_axes(name):
    figure, axes = plt.subplots(1, 3, figsize=(12, 4), dpi=30)
    for kind, ax in zip(("graph", "forest", "waterfall"), axes, strict=True):
        assert result(name).plot(kind, ax=ax) is ax
        assert ax.has_data()
    assert plt.get_fignums() == [figure.number]
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        figure.canvas.draw()


def test_a_hub_names_its_leading_edges_without_overlap():
    exp = result("hub")
    ax = exp.plot()
    leading = exp.edges.head(25)
    assert {*leading["source"], *leading["target"]} <= places(ax).keys()
    assert any(f"25 most important of {len(exp.edges)} edges" in words for words in places(ax))
    boxes = [t.get_window_extent() for t in ax.texts if t.get_text().startswith("account")]
    assert not any(a.overlaps(b) for i, a in enumerate(boxes) for b in boxes[:i])


def test_a_picture_stays_small_however_much_is_asked_for():
    ax = result("hub").plot(k=10_000)
    assert any("100 most important of 229 edges" in words for words in places(ax))
    assert len(result("long chain").plot().texts) < 70


def test_forest_draws_the_tables_intervals():
    exp = result("node")
    ax, edges = exp.plot("forest", k=40), exp.edges.head(40)
    bars, dots = ax.collections
    assert np.allclose(np.array(bars.get_segments())[..., 0], edges[["ci_low", "ci_high"]])
    assert np.allclose(dots.get_offsets()[:, 0], edges["coef"])
    hollow = [to_hex(fill) == colours.PAPER for fill in dots.get_facecolors()]
    assert hollow == list(edges["qvalue"] > 0.05)
    assert "40 most important of 78 edges" in ax.get_xlabel()


def test_forest_shows_the_spread_between_models():
    exp = result("several models")
    ax = exp.plot("forest")
    bands = np.array(ax.collections[0].get_segments())[..., 0]
    assert np.allclose(bands, exp.edges[["pred_low", "pred_high"]])
    assert "retraining and sampling, over 5 models" in ax.get_xlabel()
    assert ax.child_axes[0].get_yticklabels()[0].get_text().endswith("5 of 5 agree")


def test_widths_follow_importance_and_what_hardly_matters_stays_pale():
    ax, edges = result("exact").plot(), result("exact").edges
    widths = ax.collections[0].get_linewidths()[:4]
    assert np.corrcoef(widths[1:], edges["importance"][2::-1])[0, 1] == pytest.approx(1)
    assert colour_between(result("saturated").plot(), "0", "1") == colours.of_effect(0)


def test_each_name_is_nearest_to_its_own_node_or_has_a_line_to_it():
    xy = np.array(list(nx.spring_layout(nx.karate_club_graph(), seed=0).values()))
    view = View(result_of(result("named")))
    drawing = draw(view, leading_scene(view, 80, None, 0.05), resolve_layout(view, xy), (500, 370))
    nodes = drawing.placement.xy
    assert len(drawing.names) > 20
    for node, name in drawing.names.items():
        assert int(name.label.text.split()[1]) == node
        if name.points_at is None:
            assert np.linalg.norm(name.label.nearest(nodes) - nodes, axis=1).argmin() == node
        else:
            assert np.linalg.norm(name.points_at - nodes, axis=1).argmin() == node


def test_overlapping_fragments_are_all_shaded_and_named():
    ax, groups = result("fragments").plot(), result("fragments").groups
    assert {f"{g.group} {text.signed(g.coef)}" for g in groups.itertuples()} <= places(ax).keys()
    inks, widths = [ink for _, ink in strokes(ax)], ax.collections[0].get_linewidths()
    shares = groups.set_index("group")["coef"] / groups["coef"].abs().max()
    ring, inside = (inks.index(colours.of_effect(shares[name])) for name in ("phenol", "hydroxyl"))
    assert ring < inside and widths[ring] > widths[inside]


@pytest.mark.parametrize("dpi", [72, 100, 150])
def test_a_group_of_one_atom_is_shaded_at_any_resolution(dpi):
    ax, effects = result("fragments").plot(), result("fragments").groups.set_index("group")["coef"]
    ax.figure.set_dpi(dpi)
    ax.figure.canvas.draw()
    ink = colours.of_effect(effects["chloro"] / effects.abs().max())
    tint = list(bytes.fromhex(colours.mix(ink, colours.PAPER, 0.6)[1:]))
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[..., :3]
    assert (pixels == tint).all(axis=2).sum() > 100


def test_a_subgraph_has_only_its_own_edges_in_colour():
    explainer = sg.Explainer(linear(PLANTED, 2), sg.Graph(PATH))
    exp = explainer.explain(0)
    for chosen in (exp.subgraph(1), explainer.select(exp, 1)):
        ax = chosen.plot()
        assert ax.get_title() == "Node 0: 1 of 4 edges"
        for edge in exp.edges.itertuples():
            grey = colour_between(ax, str(edge.source), str(edge.target)) == colours.TRIVIAL
            assert grey == (edge.edge_id not in set(chosen.edges["edge_id"]))
    last = result("hub").subgraph(120)
    assert any("100 most important of the 120 edges" in words for words in places(last.plot()))


def test_a_counterfactual_crosses_out_what_it_deletes():
    def model(adj_mask):
        return np.array([0, linear(PLANTED, -0.2)(adj_mask)])

    explainer = sg.Explainer(model, sg.Graph(PATH), returns="logits")
    exp = explainer.explain(0)
    ax = explainer.counterfactual(exp).plot(class_names=["safe", "fraud"])
    assert ax.get_title() == "Node 0: deleting 1 edge takes it from fraud to safe"
    found = places(ax)
    assert np.allclose(found["\N{MULTIPLICATION SIGN}"], (found["0"] + found["1"]) / 2)
    assert "no counterfactual" in explainer.counterfactual(exp, value=0.99).plot().get_title()


@pytest.mark.parametrize("names", [None, [f"n{i}" for i in range(5)]])
def test_added_pairs_are_dashed_and_may_leave_the_players_nodes(names):
    graph = sg.Graph(PATH, node_names=names)
    view = View(result_of(explain(linear(PLANTED), graph, graph.name(4), hops=1)))
    ax = plot_edges(view, np.array([], int), added=[(4, 2)], texts={2: "n2"}, title="")
    styles = ax.collections[0].get_linestyles()
    (dashed,) = [points for (points, _), (_, on) in zip(strokes(ax), styles, strict=True) if on]
    assert np.allclose(
        dashed[[0, -1]], [places(ax)[str(graph.name(node))] for node in (4, 2)], atol=0.1
    )


def test_waterfall_of_planted_effects():
    ax = result("exact").plot("waterfall", k=2)
    bars = [(bar.get_x(), bar.get_width()) for bar in ax.patches]
    assert np.allclose(bars, [(2, 0.5), (2.5, -0.3), (2.2, 0.1), (2.3, 0)])
    assert names(ax)[3:] == ["2 other edges", "remainder (not additive)", "prediction"]


@pytest.mark.parametrize("name", ["groups", "edges and features", "shapley", "heterogeneous"])
def test_waterfall_counts_every_player_once(name):
    *_, remainder = result(name).plot("waterfall", k=2).patches
    assert remainder.get_width() == pytest.approx(0, abs=1e-9)
    assert remainder.get_x() == pytest.approx(result(name).prediction)


def test_waterfall_states_what_does_not_add_up():
    exp = result("node")
    *_, remainder = exp.plot("waterfall").patches
    gap = exp.prediction - exp.baseline - exp.edges["coef"].sum()
    assert abs(gap) > 0.01
    assert remainder.get_width() == pytest.approx(gap)


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("kind", ["graph", "forest", "waterfall"])
def test_names_are_not_read_as_mathematics(kind):
    ax = result("awkward").plot(kind, title="$a^$", class_names=["$b^$"])
    ax.figure.savefig(io.BytesIO(), dpi=30)  # matplotlib would fail to parse these
    written = " ".join([*places(ax), *names(ax)])
    assert all(name.replace("\n", " ") in written for name in AWKWARD)


def test_a_sentence_is_drawn_in_word_order():
    words = ["the", "plot", "is", "silly", "and", "crude"]
    tree = both_ways([(1, 0), (2, 1), (2, 3), (3, 4), (3, 5)])
    exp = explain(bent(10), sg.Graph(tree, node_labels=words))

    def in_a_row(ax):
        x, y = np.array([places(ax)[word] for word in words]).T
        return (np.diff(x) > 0).all() and np.ptp(y) == 0

    assert in_a_row(exp.plot())
    assert not in_a_row(exp.plot(layout="network"))


def test_positions_can_be_given():
    xy = np.array([[0, 0], [1, 0], [2, 1], [3, 0], [-1, 2]])
    for layout in (xy, dict(enumerate(xy.tolist()))):
        found = places(result("exact").plot(layout=layout))
        drawn = np.array([found[str(i)] for i in range(5)]) - found["0"]
        assert np.allclose(drawn / drawn[1, 0], xy * [1, -1])
    graph = nx.karate_club_graph()
    assert "33" in places(result("node").plot(layout=nx.circular_layout(graph)))


def test_fidelity_curves_follow_the_evaluation():
    explainer = sg.Explainer(bent(156), sg.Graph(KARATE), n_samples=400)
    evaluation = explainer.evaluate(explainer.explain(0, rng=0), k=[5, 20, 10])
    ax, table = evaluation.plot(x="k"), evaluation.table.sort_values("k")
    methods = [entry.get_text() for entry in ax.get_legend().get_texts()]
    assert set(methods) == set(table["method"])
    for method, line in zip(methods, ax.lines, strict=True):
        assert np.allclose(line.get_xydata(), table[table["method"] == method][["k", "fidelity"]])
    assert len(evaluation.plot(metrics=["fid_plus", "fid_minus"]).lines) == 2 * len(methods)
    with pytest.raises(ValueError, match="Unknown metric 'speed'"):
        evaluation.plot(metrics="speed")


def test_plotting_leaves_global_state_alone():
    before, state = dict(plt.rcParams), np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (places(result("node").plot()) for _ in range(2))
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert dict(plt.rcParams) == before
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pie"}, "Unknown kind of plot"),
        ({"k": 0}, "k must be"),
        ({"q": 5}, "q must be"),
        ({"layout": "spiral"}, "Unknown layout"),
        ({"layout": "molecule"}, "molecule"),
        ({"layout": np.zeros((2, 2))}, "each of 5 nodes"),
        ({"layout": {0: (0, 0)}}, "no position for node 1"),
        ({"layout": np.full((5, 2), np.nan)}, "finite"),
        ({"kind": "forest", "table": "nodes"}, "has no nodes"),
        ({"kind": "waterfall", "layout": "network"}, "takes no layout="),
        ({"class_names": ["a", "b", "c"]}, "3 entries for 1 output"),
        ({"ax": [1, 2]}, "one matplotlib Axes"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError, ImportError), match=message):
        result("exact").plot(**options)
    assert not plt.get_fignums()


def test_a_waterfall_needs_a_baseline():
    def model(adj_mask):
        return linear(PLANTED)(adj_mask) if adj_mask.any() else np.nan

    exp = explain(model, sg.Graph(PATH), 0, n_samples=60)
    with pytest.raises(ValueError, match="no finite output"):
        exp.plot("waterfall")
    assert "undefined" in exp.to_html()


def test_a_missing_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"surrograph\[plot\]"):
        result("exact").plot()
