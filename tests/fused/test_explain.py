"""Through `sg.explain`: supported models take the fused path, and the rest fall back."""

import numpy as np
import pytest
import torch
from torch_geometric import nn
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid

import surrograph as sg
from surrograph.extend import Edits
from surrograph_gam import GAMGCN
from tests.fused.models import CLASSES, FEATURES, HIDDEN, awkward_graph, randomised
from tests.fused.truth import Case

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")

RAW = {"returns": "logits", "scale": "raw", "output": "all", "rng": 0}


class Classifier(torch.nn.Module):
    def __init__(self, kind, **options):
        super().__init__()
        self.first = kind(FEATURES, HIDDEN, **options)
        self.second = kind(HIDDEN, CLASSES, **options)

    def forward(self, x, edge_index, edge_weight=None):
        graph = (edge_index,) if edge_weight is None else (edge_index, edge_weight)
        h = torch.nn.functional.dropout(self.first(x, *graph).relu(), training=self.training)
        return self.second(h, *graph)


class TakesData(Classifier):
    def forward(self, data):
        return super().forward(data.x, data.edge_index, data.edge_weight)


def weighted_graph():
    data = awkward_graph(edge_shape=())
    return Data(x=data.x, edge_index=data.edge_index, edge_weight=data.edge_attr)


def explained(model, data, **options):
    return sg.explain(model, data, node=0, n_samples=40, **RAW, **options)


def assert_samples_are_real(result, truth_of, data, node=0):
    masks = np.array([result.samples.adj_mask(i) for i in range(len(result.samples.outputs))])
    case = Case(truth_of, Data(data.x, data.edge_index, data.get("edge_weight")))
    truth = case.truth(case.task(node), Edits(np.arange(data.num_edges), masks))
    np.testing.assert_allclose(result.samples.outputs, truth[:, node], atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(
    ("build", "weighted"),
    [
        (lambda: Classifier(nn.GCNConv), True),
        (lambda: Classifier(nn.GraphConv), True),
        (lambda: Classifier(nn.GATv2Conv), False),
        (lambda: nn.GCN(FEATURES, HIDDEN, 2, CLASSES, norm="batch_norm"), False),
        (lambda: nn.GraphSAGE(FEATURES, HIDDEN, 3, CLASSES, jk="cat"), False),
        (lambda: nn.GIN(FEATURES, HIDDEN, 2, CLASSES), False),
        (lambda: nn.GAT(FEATURES, HIDDEN, 2, CLASSES, heads=2), False),
        (lambda: GAMGCN(FEATURES, CLASSES), False),
        (lambda: GAMGCN(FEATURES, CLASSES, interactions=[(0, 1)]), True),
    ],
)
@pytest.mark.parametrize("remove", ["edges", "nodes"])
def test_supported_models_are_fused(build, weighted, remove):
    graph, model = weighted_graph() if weighted else awkward_graph(), randomised(build())
    result = explained(model, graph, remove=remove)
    assert result.path == "fused"
    assert_samples_are_real(result, model, graph)


def test_a_cached_model_in_training_mode_that_takes_data():
    graph = weighted_graph()
    model = randomised(TakesData(nn.GCNConv, cached=True))
    model(graph)
    result = explained(model.train(), graph)
    assert result.path == "fused"
    assert_samples_are_real(result, randomised(Classifier(nn.GCNConv)), graph)


def test_a_link_model_with_encode_and_decode():
    x, edge_index = awkward_graph().x, awkward_graph().edge_index
    model = randomised(nn.GAE(Classifier(nn.SAGEConv)))
    data, pair = Data(x=0.3 * x, edge_index=edge_index), torch.tensor([[3], [7]])
    result = sg.explain(model, data, link=(3, 7), n_samples=20, returns="values", rng=0)
    assert result.path == "fused"
    with torch.no_grad():
        kept = [edge_index[:, result.samples.adj_mask(i)] for i in range(20)]
        truth = [model.decode(model.encode(data.x, edges), pair).item() for edges in kept]
    assert np.ptp(truth) > 1e-3
    np.testing.assert_allclose(result.samples.outputs, truth)


def test_edges_that_cannot_reach_the_output_are_exact_zeros():
    # A path 0 - 1 - 2: in two steps, nothing that 1 sends to 2 comes back to 0.
    graph = Data(awkward_graph().x[:3], torch.tensor([[1, 0, 2, 1], [0, 1, 1, 2]]))
    result = explained(randomised(Classifier(nn.GraphConv)), graph)
    table = result.directed_edges.query("output == 0").set_index("edge_id").sort_index()
    assert (table["coef"] != 0).tolist() == [True, True, True, False]
    assert len(result.samples.outputs) == 2**3


def test_a_layer_that_cannot_be_followed_falls_back_and_says_why():
    graph, model = awkward_graph(), randomised(Classifier(nn.SAGEConv, aggr="mul"))
    result = explained(model, graph)
    assert result.path != "fused"
    assert "a layer aggregates by prod" in " ".join(str(result.summary()).split())
    assert_samples_are_real(result, model, graph)


def test_a_wrong_rule_is_caught_by_the_check():
    class WithoutLoops(nn.GCNConv):
        def surrograph_rule(self, ops, x, edge_index):
            return ops.convolve(self.lin(x), edge_index, self_loops=False) + self.bias

    graph, model = awkward_graph(), randomised(Classifier(WithoutLoops))
    result = explained(model, graph)
    assert result.path != "fused"
    assert_samples_are_real(result, model, graph)


@pytest.mark.parametrize("kind", [nn.GCN, nn.GraphSAGE, nn.GAT])
def test_cora(kind, data_root):
    data = Planetoid(str(data_root), "Cora")[0]
    torch.manual_seed(0)
    model = kind(data.num_features, 16, 2, 7).eval()
    hub = int(data.edge_index[1].bincount().argmax())
    result = sg.explain(model, data, node=hub, n_samples=12, **RAW)
    assert result.path == "fused"
    assert_samples_are_real(result, model, data, hub)
