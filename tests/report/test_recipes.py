"""The call that a page states gives that page's numbers. Each test runs it."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import surrograph as sg
from surrograph._report import text
from surrograph.extend import result_of
from tests.report.readers import Mouse
from tests.report.results import (
    KARATE,
    PATH,
    PLANTED,
    MeansOnly,
    _classifier,
    bent,
    explain,
    linear,
)

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")
CLUB = sg.Graph(KARATE)
MODELS = [bent(156, seed) for seed in range(3)]


def stated(exp):
    return html.unescape(re.search('(?s)<pre class="recipe">(.*?)</pre>', exp.to_html())[1])


def run(recipe, **scope):
    exec(recipe, scope)
    return scope["exp"]


def assert_repeats(exp, folder, **scope):
    exp.save(folder / "a.sgx")
    recipe = stated(exp)
    assert stated(sg.load(folder / "a.sgx")) == recipe
    again, shown = result_of(run(recipe, **scope)), result_of(exp).for_output()
    for table in shown.analysis.tables:
        pd.testing.assert_frame_equal(again.table(table), shown.table(table))


def club(model=_classifier, **options):
    return explain(model, CLUB, 5, **{"hops": 1, "rng": None} | options)


@pytest.mark.parametrize(
    "derive",
    [
        lambda exp: exp,
        lambda exp: exp.refit(surrogate="interactions"),
        lambda exp: exp.for_output(2).refit(scale="margin", min_effect=0.1),
        lambda exp: exp.refit(output="all"),
        lambda exp: sg.Explainer(_classifier, CLUB).reestimate(exp, exp.subgraph(3), rest="kept"),
    ],
    ids=["explain", "interactions", "another output", "all outputs", "reestimate"],
)
def test_a_node_and_what_follows_from_it(derive, tmp_path):
    exp = explain(_classifier, CLUB, 3, hops=1, returns="logits", precision=0.05, rng=None)
    assert_repeats(derive(exp), tmp_path, model=_classifier, graph=CLUB)


def test_a_contrast(tmp_path):
    exp = club(returns="logits", output=2, versus=0, class_names=["a", "b", "c"])
    assert_repeats(
        exp.refit(scale="probability", output=2), tmp_path, model=_classifier, graph=CLUB
    )


def test_one_of_several_models(tmp_path):
    exp = club(MODELS).refit(confidence=0.9).for_model(1).refit(rank_by="support")
    assert_repeats(exp, tmp_path, models=MODELS, graph=CLUB)


def test_what_a_file_cannot_hold_is_a_variable(tmp_path):
    names, surrogate = [f"<member {i}>" for i in range(34)], MeansOnly()
    graph, groups = sg.Graph(KARATE, node_names=names), {"pair": [(names[5], names[6])]}
    exp = explain(MODELS[0], graph, names[5], hops=1, groups=groups).refit(surrogate)
    assert "groups=groups,  # your dict" in stated(exp)
    assert_repeats(exp, tmp_path, model=MODELS[0], graph=graph, groups=groups, surrogate=surrogate)


def test_a_subgraph_that_was_searched_for_is_a_variable(tmp_path):
    explainer = sg.Explainer(linear(PLANTED), sg.Graph(PATH), rng=0)
    exp = explainer.explain(0)
    subgraph = exp.refit(rank_by="support").subgraph(2)
    again = explainer.reestimate(exp, subgraph)
    assert_repeats(again, tmp_path, model=explainer.model, graph=explainer.graph, subgraph=subgraph)


def test_a_typed_link_an_edge_and_one_of_many_graphs(tmp_path):
    edges = {("user", "buys", "item"): [[0, 1, 1], [0, 0, 1]]}
    typed = sg.Graph.from_types(edges, {"user": 2, "item": 2})

    def score(masks):
        return np.hstack(list(masks.values())) @ [1.0, 2.0, 4.0]

    exp = explain(score, typed, link=(("user", "buys", "item"), 0, 1)).refit(confidence=0.9)
    assert_repeats(exp, tmp_path, model=score, graph=typed)

    def per_edge(mask):
        return np.full((8, 1), mask @ PLANTED)

    path = sg.Graph(PATH)
    assert_repeats(explain(per_edge, path, edge=(1, 2)), tmp_path, model=per_edge, graph=path)
    (exp,) = sg.Explainer(MODELS[0], n_samples=300).explain_many(graphs=[CLUB])
    assert_repeats(exp, tmp_path, model=MODELS[0], graph=CLUB)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"groups": {"acid": "C(=O)O"}, "replacement": "C"},
        {"replacement": None, "rank_by": "auto"},
    ],
)
def test_a_molecule(options, tmp_path):
    torch = pytest.importorskip("torch")
    chem = pytest.importorskip("surrograph_chem")
    from torch_geometric.utils import from_smiles

    def model(x, edge_index):
        return torch.sin(x[:, 0] + 0.3 * x[:, 4]).sum().float() ** 2

    exp = chem.explain(model, "OC(=O)CCl", from_smiles, returns="values", **options)
    assert stated(exp).startswith("import surrograph_chem")
    assert_repeats(exp.refit(confidence=0.9), tmp_path, model=model, featuriser=from_smiles)


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_the_call_follows_the_pages_switches(browser):
    reader = Mouse(browser, 1280)
    reader.open(club(returns="logits").to_html())
    reader.choose("#output", 2)
    reader.choose("#scale", "margin")
    again = run(reader.text(".recipe"), model=_classifier, graph=CLUB)
    assert (again.output, again.scale) == (2, "margin")
    assert reader.each("#rows .effect") == list(map(text.signed, again.edges["coef"][:10]))
