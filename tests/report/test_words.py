"""What the report says, in its headline and its first paragraph."""

import html
import re

import numpy as np
import pytest

import surrograph as sg
from surrograph._report import text
from tests.report.results import PATH, PLANTED, explain, linear, result


def said(exp, tag='<p class="lede">(.*?)</p>', **options):
    words = html.unescape(re.sub("<.*?>", "", re.search(tag, exp.to_html(**options))[1]))
    return words.replace("\N{EN DASH}", "-").replace("\N{MINUS SIGN}", "-")


def headline(exp, **options):
    return said(exp, "<h1>(.*?)</h1>", **options)


def test_planted_effects_in_words():
    assert said(result("exact")) == (
        "What matters most is edge 0 - 1: on average it raises the raw output by 0.500. "
        "Next in that direction: edge 0 - 4 (+0.100). "
        "Strongest the other way: edge 1 - 2 (-0.300). 3 of 4 edges have an effect."
    )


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
        ("no effect", "No edge has a clear effect"),
        ("no inference", "gives no intervals"),
        ("groups", "What matters most is group near"),
        ("edges and features", "What matters most is feature 1: on average it lowers"),
        ("heterogeneous", "(refunds)"),
        ("parallel", "#1"),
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
    assert headline(result("exact"), class_names="price") == "Node 0: price is 2.30"


def test_a_saturated_probability_is_not_called_certain():
    exp = explain(linear(PLANTED, 12), sg.Graph(PATH), link=(0, 2), returns="logits")
    assert headline(exp) == "Link 0 - 2 has probability >0.999"
    assert "so sure" in exp.to_html()
    assert "so sure" not in exp.refit(scale="margin").to_html()


@pytest.mark.parametrize(
    ("value", "shown"),
    [(0.09996, "+0.100"), (-12345, "-12,300"), (3e-7, "+3.00e-7"), (-0.0, "0"), (np.nan, "")],
)
def test_numbers(value, shown):
    assert text.signed(value) == shown.replace("-", text.MINUS)
