"""Run after `pip install .`: the names are found through the entry point."""

import pytest
from surrograph_example import Difference, LeaveOut

import surrograph as sg
from surrograph.testing import check_sampler, check_surrogate


def test_the_surrogate_conforms():
    check_surrogate(Difference())


def test_the_sampler_conforms():
    check_sampler(LeaveOut())


@pytest.mark.parametrize("option", [{"surrogate": "difference"}, {"sampler": "leave-out"}])
def test_the_names_are_found(option):
    graph = sg.Graph([[1, 2, 3], [0, 0, 0]])
    exp = sg.explain(lambda kept: kept @ [3.0, -2.0, 1.0], graph, node=0, rng=0, **option)
    assert exp.directed_edges.sort_values("edge_id")["coef"].tolist() == pytest.approx([3, -2, 1])
