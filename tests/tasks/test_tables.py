"""networkx graphs and pandas frames give what the framework's own graph gives."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GCN, GCNConv, GraphSAGE, to_hetero
from torch_geometric.utils import from_networkx

import surrograph as sg

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")
HOW = {"returns": "logits", "rng": 0, "n_samples": 64}


@pytest.fixture
def people():
    torch.manual_seed(0)
    graph = nx.Graph([("zoe", "bo"), ("bo", "cy"), ("cy", "zoe"), ("cy", "ada")])
    for number, (_, attributes) in enumerate(graph.nodes(data=True)):
        attributes.update(age=number + 1, debt=np.sin(number), y=number % 2, job="cook")
    nx.set_edge_attributes(graph, dict(zip(graph.edges, [1, 2, 3, 4], strict=True)), "weight")
    return graph


def frames_of(graph):
    nodes = pd.DataFrame([{"id": name, **data} for name, data in graph.nodes(data=True)])
    return nodes, nx.to_pandas_edgelist(graph.to_directed())


def assert_same(exp, wanted):
    assert exp.prediction == pytest.approx(wanted.prediction)
    columns = ["source", "target", "coef"]
    pd.testing.assert_frame_equal(exp.edges[columns], wanted.edges[columns], atol=1e-6)


def test_a_pyg_model(people):
    model, data = GCN(2, 8, 2, 3), from_networkx(people, ["age", "debt"])
    data.x = data.x.float()
    wanted = sg.explain(model, data, node="ada", node_names=list(people), **HOW)
    nodes, edges = frames_of(people)
    for graph in (people, (nodes, edges), {"nodes": nodes.set_index("id"), "edges": edges}):
        assert_same(sg.explain(model, graph, node="ada", **HOW), wanted)
    exp = sg.explain(model, people, node="ada", remove="features", node_labels="job", **HOW)
    assert set(exp.features.feature) == {"age", "debt"}
    swapped = sg.explain(model, people, node="ada", feature_names=["debt", "age"], output=0, **HOW)
    truth = model(data.x.flip(1), data.edge_index).softmax(1)[3, 0].item()
    assert swapped.prediction == pytest.approx(truth)


def test_vectors_and_required_weights(people):
    layer, data = GCNConv(3, 2), from_networkx(people)
    data = Data(torch.randn(4, 3), data.edge_index, edge_weight=data.weight.float())
    nx.set_node_attributes(people, dict(zip(people, data.x, strict=True)), "embedding")

    def model(x, edge_index, edge_weight):
        return layer(x, edge_index, edge_weight)

    wanted = sg.explain(model, data, node="cy", node_names=list(people), **HOW)
    assert_same(sg.explain(model, people, node="cy", **HOW), wanted)


def test_a_dgl_model(people):
    dgl = pytest.importorskip("dgl")
    model, data = dgl.nn.SAGEConv(2, 3, "mean"), from_networkx(people, ["age", "debt"])
    graph = dgl.graph(tuple(data.edge_index))
    graph.ndata["feat"] = data.x.float()
    wanted = sg.explain(model, graph, node="cy", node_names=list(people), **HOW)
    for given in (people, frames_of(people)):
        assert_same(sg.explain(model, given, node="cy", **HOW), wanted)


def test_frames_with_types():
    torch.manual_seed(0)
    nodes = {
        "user": pd.DataFrame({"user_id": ["ada", "bo"], "age": [1.0, 2.0]}),
        "film": pd.DataFrame({"year": [0.5, -1.0, 2.0]}, index=["alien", "heat", "up"]),
    }
    rates = pd.DataFrame({"user": ["bo", "ada", "ada"], "film": ["up", "up", "heat"]})
    edges = {("user", "rates", "film"): rates, ("film", "rev_rates", "user"): rates.iloc[:, ::-1]}
    data = HeteroData(
        user={"x": torch.tensor([[1.0], [2]])}, film={"x": torch.tensor([[0.5], [-1], [2]])}
    )
    data["user", "rates", "film"].edge_index = ends = torch.tensor([[1, 0, 0], [2, 2, 1]])
    data["film", "rev_rates", "user"].edge_index = ends.flip(0)
    model = to_hetero(GraphSAGE(1, 4, 2, 2), data.metadata())
    names = {"user": ["ada", "bo"], "film": ["alien", "heat", "up"]}
    wanted = sg.explain(model, data, node=("user", "ada"), node_names=names, **HOW)
    assert_same(sg.explain(model, (nodes, edges), node=("user", "ada"), **HOW), wanted)


def test_an_edit_between_calls_is_seen(people):
    model = GCN(2, 8, 2, 3)
    explainer = sg.Explainer(model, people, **HOW)
    before = explainer.explain("ada")
    people.nodes["cy"]["debt"] = 9.0
    people.add_edge("ada", "bo", weight=1)
    after = explainer.explain("ada")
    assert after.prediction != before.prediction
    assert_same(after, sg.explain(model, people, "ada", **HOW))


def test_a_plain_function_gets_masks(people):
    exp = sg.explain(np.sum, people, node="ada")
    assert exp.edges.coef.tolist() == pytest.approx([2] * 4)


def test_bad_frames(people):
    model, (nodes, edges) = GCN(2, 8, 2, 3), frames_of(people)
    for graph, options, message in [
        ((nodes[:3], edges), {}, "names the node 'ada'"),
        ((pd.concat([nodes, nodes]), edges), {}, "'zoe' has more than one row"),
        (({"user": nodes}, edges), {}, "With types"),
        ((nodes, edges), {"node_labels": "title"}, "Unknown node attribute 'title'"),
        ((nodes, edges), {"feature_names": ["age", "dept"]}, "'dept'"),
        ((nodes.assign(age=[1, None, 2, 3]), edges), {}, "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            sg.explain(model, graph, node="zoe", **options)
