"""What the report says, in its headline, its first paragraph and its foot."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import surrograph as sg
from surrograph._report import text
from surrograph._report.html import variants
from surrograph._report.view import View
from surrograph.extend import result_of
from tests.report.results import (
    KARATE,
    PATH,
    PLANTED,
    MeansOnly,
    _classifier,
    checked,
    explain,
    linear,
    rebuilt,
    result,
)


def said(exp, tag='<p class="lede">(.*?)</p>', **options):
    words = html.unescape(re.sub("<.*?>", "", re.search(tag, exp.to_html(**options))[1]))
    return words.replace("\N{EN DASH}", "-").replace("\N{MINUS SIGN}", "-")


def headline(exp, **options):
    return said(exp, "<h1>(.*?)</h1>", **options)


def test_planted_effects_in_words():
    assert said(result("exact").refit(rank_by="magnitude")) == (
        "What matters most is edge 0 - 1: on average it raises the raw output by 0.500. "
        "Next come edge 1 - 2 (-0.300) and edge 0 - 4 (+0.100). "
        "3 of 4 edges clearly move the raw output by 0.009 or more."
    )


def test_the_lead_follows_importance_and_not_the_effect():
    edges = result("named").edges
    assert edges["coef"].abs().idxmax() != 0
    assert f"most is edge {edges['source'][0]} - {edges['target'][0]} (" in said(result("named"))
    # So the figures by which the rows are ordered are quoted, and they fall.
    quoted = re.findall(r"importance ([\d.]*\d)", said(result("named")))[:3]
    assert quoted == [text.number(value) for value in edges.query("qvalue < 0.05").importance[:3]]


def test_a_saturated_probabilitys_effects_are_told_in_log_odds():
    exp = result("saturated")
    assert 0 < exp.edges["coef"].abs().max() < 1e-9
    assert ": on average it raises the log-odds of class 1 by 1.50" in said(exp)
    assert said(exp.refit(min_effect=0.01)).startswith("Nothing here matters much, so the graph")
    assert said(exp.refit(scale="margin")).startswith("What matters most")


def test_an_opposing_effect_is_given_as_a_size_with_its_interval():
    def model(adj_mask):
        return -linear(PLANTED)(adj_mask) + 0.2 * (adj_mask[1] & adj_mask[3])

    exp = explain(model, sg.Graph(PATH), 0, n_samples=200)
    top = exp.edges.iloc[0]
    sizes = [f"{-top[name]:.3f}" for name in ("coef", "ci_high", "ci_low")]
    assert "lowers the raw output by {} (95% interval {} to {})".format(*sizes) in said(exp)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("empty", "Nothing that could be removed"),
        ("no effect", "Nothing here matters much"),
        ("no inference", "gives no intervals"),
        ("groups", "What matters most is group near"),
        (
            "edges and features",
            "What matters most is feature 1 (importance 2.00): on average it lowers",
        ),
        ("heterogeneous", "(refunds)"),
        ("parallel", "#1"),
        ("tagged", "(refunds)"),
        ("fragments", "What matters most is group phenol"),
    ],
)
def test_special_results_say_what_they_are(name, words):
    assert words in said(result(name))


def test_the_headline_names_the_prediction_whichever_output_is_explained():
    exp, classes = result("node"), ["honest", "fraud", "mule"]
    assert exp.output == 1
    assert headline(exp, class_names=classes) == "Node 0 is predicted as fraud"
    other = exp.for_output(2)
    assert headline(other, class_names={1: "fraud"}) == "Node 0 is predicted as fraud"
    assert "the probability of mule" in said(other, class_names=classes)
    assert headline(result("exact"), class_names="price") == "Node 0: price is 2.300"


def test_a_saturated_probability_is_not_called_certain():
    exp = explain(linear(PLANTED, 12), sg.Graph(PATH), link=(0, 2), returns="logits")
    assert headline(exp) == "Link 0 - 2 has probability >0.999"
    assert "log-odds of the link" in said(exp)


def test_the_foot_has_what_the_result_records():
    def foot(exp):
        return said(exp, r'(?s)<footer>\s*<dl class="facts">(.*?)</dl>').split()

    assert " ".join(foot(result("tagged"))) == (
        "ModelGCN(9, 2) Data3 nodes and 3 edges Optionsthe defaults Date2031-05-06"
    )
    assert foot(rebuilt(result("nodes only")))[0].startswith("Options")


@pytest.mark.parametrize("rank_by", ["auto", "magnitude"])
@pytest.mark.parametrize("returns", ["logits", "multilabel_logits"])
def test_each_switch_gives_what_a_refit_gives(rank_by, returns):
    exp = explain(_classifier, sg.Graph(KARATE), 5, hops=1, returns=returns, rank_by=rank_by)
    views = variants(View(result_of(exp)))
    assert len(views) == 6
    for view in views:
        readout = view.result.readout
        wanted = exp.refit(output=readout.output, scale=readout.scale).edges
        shown = view.statistics("edges").drop(columns="matters")
        pd.testing.assert_frame_equal(shown, wanted[shown.columns])


def test_a_page_has_a_limited_number_of_classes_and_runs_no_strangers_surrogate():
    weights = np.random.default_rng(0).normal(size=(8, 40))
    exp = explain(lambda mask: mask @ weights, sg.Graph(PATH), 0, returns="logits")
    assert "This file has 10 of the 40 outputs" in exp.to_html()
    assert len(variants(View(result_of(exp.refit(MeansOnly()))))) == 1


def test_a_sanity_check_must_be_of_this_result():
    with pytest.raises(ValueError, match="check of another result"):
        result("node").to_html(sanity=checked(result("exact")))
    with pytest.raises(TypeError, match="got bool"):
        result("node").to_html(sanity=True)


@pytest.mark.parametrize(
    ("value", "shown"),
    [(0.09996, "+0.100"), (-12345, "-12,300"), (3e-7, "+3.00e-7"), (-0.0, "0"), (np.nan, "")],
)
def test_numbers(value, shown):
    assert text.signed(value) == shown.replace("-", text.MINUS)


def test_a_price_has_the_digits_to_show_a_change():
    assert "= 312300 (312000 with" in result("price").summary()
    explainer = sg.Explainer(linear(np.array(PLANTED) * 100, 312_000), sg.Graph(PATH))
    assert "from 312030 to 312020" in repr(explainer.what_if(0, remove=[(0, 4)]))
