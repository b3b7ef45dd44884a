"""An edit is read as its writer meant it, or refused."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GCNConv, SAGEConv
from torch_geometric.utils import to_undirected

import surrograph as sg

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")
# Each sum of these tells which neighbours a node has, and how often.
X = 10.0 ** torch.arange(6)[:, None]


def total(x, edge_index, edge_attr=None):
    messages = x[edge_index[0]] * (1 if edge_attr is None else edge_attr)
    return torch.zeros_like(x).index_add(0, edge_index[1], messages)


def star(*leaves):
    ends = to_undirected(torch.tensor([[0] * len(leaves), leaves]))
    return sg.Explainer(total, Data(X, ends), returns="values")


FORMS = [
    lambda ends: list(zip(*ends, strict=True)),
    lambda ends: set(zip(*ends, strict=True)),
    lambda ends: ends,
    torch.tensor,
    lambda ends: np.array(ends, np.int32).T,
    lambda ends: tuple(torch.tensor(ends)),
    lambda ends: list(torch.tensor(ends).T),
    lambda ends: to_undirected(torch.tensor(ends)),
    lambda ends: pd.DataFrame({"source": ends[0], "target": ends[1]}),
]


@pytest.mark.parametrize("form", FORMS)
def test_every_call_reads_the_same_forms(form):
    edges, whole = form([[0, 0, 0], [2, 3, 5]]), star(1, 2, 3, 4, 5)
    assert star(1).what_if(0, add=edges).prediction == 101110
    assert sorted(star(1).additions(0, candidates=edges).coef) == [100, 1000, 100000]
    assert whole.what_if(0, remove=edges).prediction == 10010
    assert sorted(whole.explain(node=0, candidates=edges).edges.target) == [2, 3, 5]


@pytest.mark.parametrize(
    "edit",
    [
        {"add": torch.tensor([[0, 0], [4, 5]])},
        {"remove": np.array([[0, 0], [1, 2]])},
        {"remove": (0, 1)},
        {"remove": torch.tensor([0, 1])},
    ],
)
def test_what_has_two_readings_is_refused(edit):
    with pytest.raises(ValueError, match=r"two ways|could be one edge"):
        star(1, 2, 3).what_if(0, **edit)


def test_a_bare_pair_to_add_has_one_reading():
    assert star(1).what_if(0, add=(0, 4)).prediction == 10010


@pytest.mark.parametrize(("amounts", "back"), [([3.0, 3, 5, 5], 7), ([3.0, 3, 5, 6], 3)])
def test_set_reaches_the_other_direction_of_undirected_edges_only(amounts, back):
    data = Data(X, torch.tensor([[1, 0, 2, 0], [0, 1, 0, 2]]), torch.tensor(amounts)[:, None])
    explainer, edit = (
        sg.Explainer(total, data, returns="values"),
        {"edges": {(1, 0): {"edge_attr": 7}}},
    )
    assert explainer.what_if(0, set=edit).prediction == 570
    assert explainer.what_if(1, set=edit).prediction == back


def test_the_first_edge_of_a_relation():
    def model(x_dict, edge_index_dict, edge_attr_dict):
        return {
            "n": sum(total(X, ends, edge_attr_dict[key]) for key, ends in edge_index_dict.items())
        }

    data = HeteroData({"n": {"x": X}})
    data["n", "old", "n"].update(
        {"edge_index": torch.tensor([[1], [0]]), "edge_attr": torch.ones(1, 1)}
    )
    data["n", "new", "n"].update(
        {"edge_index": torch.empty(2, 0).long(), "edge_attr": torch.ones(0, 1)}
    )
    explainer = sg.Explainer(model, data, returns="values")
    assert explainer.what_if(("n", 0), add={"new": [(3, 0, {"edge_attr": 2})]}).prediction == 2010
    with pytest.raises(ValueError, match="no edge of this type, whose edge_attr"):
        explainer.what_if(("n", 0), add={"new": [(3, 0)]})


@pytest.mark.parametrize(("conv", "has_all"), [(GCNConv, False), (SAGEConv, True)])
def test_a_counterfactual_is_exhaustive_only_over_all_edges_that_matter(conv, has_all):
    data = Data(torch.ones(4, 1), to_undirected(torch.tensor([[0, 1, 2], [1, 2, 3]])))
    explainer = sg.Explainer(conv(1, 1), data, returns="values")
    found = explainer.counterfactual(explainer.explain(node=0), value=99)
    assert not found and found.exhaustive == has_all
    assert ("every set" in repr(found)) == has_all
