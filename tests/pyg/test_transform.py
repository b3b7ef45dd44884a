"""Inputs that are made from the edges follow the deletions, or are refused."""

import dgl
import numpy as np
import pytest
import torch
from torch_geometric import EdgeIndex, nn
from torch_geometric import transforms as T
from torch_geometric.data import Data
from torch_geometric.utils import degree, from_smiles, to_dense_adj

import surrograph as sg
from tests.pyg.plain import RAW, Computes, assert_plain
from tests.zoo.graphs import molecule, nodes

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def bare():
    return Data(nodes().x, nodes().edge_index)


def test_moving_the_normalisation_out_of_the_model_changes_no_effect():
    inside, outside = nn.GCN(4, 8, 2, 1), nn.GCN(4, 8, 2, 1, normalize=False)
    outside.load_state_dict(inside.state_dict())
    options = RAW | {"node": 30, "n_samples": 600}
    truth = sg.explain(inside, bare(), **options).edges.sort_values("edge_id")
    exp = sg.explain(outside, data := bare(), transform=T.GCNNorm(), **options)
    np.testing.assert_allclose(exp.edges.sort_values("edge_id").coef, truth.coef, atol=1e-5)
    assert "edge_weight" not in data and "after transform=" in exp.summary()


@pytest.mark.parametrize(
    "transform", [T.OneHotDegree(9), T.VirtualNode(), T.AddRandomWalkPE(3, None)]
)
def test_a_whole_graph_is_transformed_sample_by_sample(transform):
    data = Data(molecule().x, molecule().edge_index)
    net = nn.GraphSAGE(transform(data.clone()).num_features, 8, 2, 1)

    def model(x, edge_index, batch):
        return nn.global_add_pool(net(x, edge_index), batch)

    samples = sg.explain(model, data, transform=transform, **RAW).samples
    for i, stored in enumerate(samples.outputs):
        edges, kept = torch.tensor(samples.adj_mask(i)), torch.tensor(samples.node_mask(i))
        ready = transform(data.edge_subgraph(edges).subgraph(kept))
        assert stored == pytest.approx(model(ready.x, ready.edge_index, None).item(), abs=1e-4)


def test_a_transform_to_another_form_of_edges():
    model, data, transform = (
        nn.GraphSAGE(4, 8, 2, 1),
        bare(),
        T.ToSparseTensor(layout=torch.sparse_csr),
    )
    exp = sg.explain(model, data, node=30, transform=transform, **RAW)
    assert_plain(exp, lambda edges: model(data.x, data.edge_index[:, edges])[30])


def test_dgls_transforms():
    data, conv = bare(), dgl.nn.GraphConv(4, 1, norm="none")
    transform = dgl.transforms.Compose([dgl.AddSelfLoop(), dgl.GCNNorm("w")])

    def graph(edges):
        made = dgl.graph(tuple(data.edge_index[:, edges]), num_nodes=data.num_nodes)
        made.ndata["feat"] = data.x
        return made

    def model(g, feat):
        return conv(g, feat, edge_weight=g.edata["w"])

    exp = sg.explain(model, graph(slice(None)), node=30, transform=transform, **RAW)
    assert_plain(exp, lambda edges: model(transform(graph(edges)), data.x)[30])
    with pytest.raises(sg.ModelError, match=r"'w' holds weights.*transform="):
        sg.explain(model, transform(graph(slice(None))), node=30, **RAW)


def with_column(make):
    def transform(data):
        column = make(degree(data.edge_index[1], data.num_nodes))
        return data.update({"x": torch.cat([data.x, column[:, None]], 1)})

    return transform


def with_weights(data):
    return T.GCNNorm()(data.update({"edge_weight": torch.rand(data.num_edges) + 0.5}))


@pytest.mark.parametrize(
    "prepare",
    [
        T.GCNNorm(),
        T.GCNNorm(add_self_loops=False),
        with_weights,
        lambda data: data.update(
            {"edge_weight": 1 / degree(data.edge_index[1])[data.edge_index[1]]}
        ),
        T.OneHotDegree(12),
        T.LocalDegreeProfile(),
        T.AddRandomWalkPE(4, attr_name=None),
        T.AddLaplacianEigenvectorPE(2, attr_name=None, is_undirected=True),
        with_column(torch.log1p),
        with_column(lambda d: (d - d.mean()) / d.std()),
    ],
)
def test_a_product_of_the_edges_is_refused_unless_it_is_to_be_held(prepare):
    data = prepare(bare())
    model = nn.GraphConv(data.num_features, 1)
    with pytest.raises(sg.ModelError, match=r"stale.*transform="):
        sg.explain(model, data, node=30, **RAW)
    held = sg.explain(model, data, node=30, transform=lambda graph: graph, **RAW)
    assert_plain(
        held,
        lambda edges: model(
            *data.edge_subgraph(edges).to_namedtuple()[:2],
            data.edge_weight if data.edge_weight is None else data.edge_weight[edges],
        )[30],
    )
    assert len(sg.explain(model, data, node=30, remove="features", **RAW).features)


def test_a_normalised_matrix_is_refused():
    ready = T.GCNNorm()(bare())
    adj = to_dense_adj(ready.edge_index, edge_attr=ready.edge_weight)[0]
    with pytest.raises(sg.ModelError, match="'adj' holds weights"):
        sg.explain(lambda x, adj: adj @ x, Data(ready.x, adj=adj), node=30, **RAW)


def test_other_inputs_are_named_as_held_in_place():
    data = bare().update({"edge_weight": torch.rand(bare().num_edges)})
    exp = sg.explain(nn.GraphConv(4, 1), data, node=30, **RAW)
    assert "Held in place when an edge goes: x, edge_weight" in " ".join(exp.summary().split())


def test_ordinary_molecules_hold_no_product():
    def model(x, edge_index):
        return x[edge_index[0]].float().sum()

    for smiles in ["CC(C)(C)CC(C)C", "c1ccccc1N(C)C(=O)O", "C1CC1C(F)(F)F", "OCC(O)CO"]:
        assert (
            sg.explain(model, from_smiles(smiles), **RAW | {"n_samples": 400}).nodes.coef.min() > 0
        )


def test_a_transform_that_loses_the_target_is_refused():
    with pytest.raises(sg.ModelError, match=r"changes which nodes.*forward="):
        sg.explain(nn.SAGEConv(4, 1), bare(), node=3, transform=T.VirtualNode(), **RAW)
    with pytest.raises(TypeError, match="must return a graph"):
        sg.explain(nn.SAGEConv(4, 1), bare(), node=3, transform=lambda graph: None, **RAW)


def test_a_model_that_holds_the_graphs_edges_is_refused_until_forward_sets_them():
    data = bare()
    model = Computes(
        lambda self, g: self.conv(g.x, self.ends), conv=nn.SAGEConv(4, 1), ends=data.edge_index
    )

    def forward(model, graph):
        model.ends = graph.edge_index
        return model(graph)

    with pytest.raises(sg.ModelError, match=r"own edges, in 'ends'.*forward="):
        sg.explain(model, data, node=30, **RAW)
    exp = sg.explain(model, data, node=30, forward=forward, **RAW)
    assert_plain(exp, lambda edges: model.conv(data.x, data.edge_index[:, edges])[30])
    assert model.ends is data.edge_index


def test_a_cache_in_a_closure_is_renewed_and_left_as_found():
    data, memo = bare(), {}

    def model(x, edge_index):
        if "adj" not in memo:
            memo["adj"] = to_dense_adj(edge_index, max_num_nodes=len(x))[0]
        return memo["adj"].T @ x

    for is_warm in (False, True):
        before = dict(memo)
        exp = sg.explain(model, data, node=30, **RAW)
        assert memo.keys() == before.keys() and (not is_warm or memo["adj"] is before["adj"])
        assert_plain(
            exp,
            lambda edges: (
                to_dense_adj(data.edge_index[:, edges], max_num_nodes=60)[0].T[30] @ data.x
            ),
        )
        model(data.x, data.edge_index)


def test_an_edge_index_keeps_its_class_and_order():
    data, conv = bare(), nn.SAGEConv(4, 1)
    data.edge_index = EdgeIndex(data.edge_index, sparse_size=(60, 60)).sort_by("col")[0]

    def model(x, edge_index):
        assert edge_index.is_sorted_by_col and edge_index.sparse_size() == (len(x), len(x))
        return conv(x, edge_index)

    exp = sg.explain(model, data, node=30, **RAW)
    assert_plain(exp, lambda edges: conv(data.x, data.edge_index.as_tensor()[:, edges])[30])


@pytest.mark.parametrize("smiles", ["Cc1ccccc1", "ClC(Cl)(Cl)C#N"])
def test_an_atoms_codes_are_not_taken_for_its_degree(smiles):
    molecule = from_smiles(smiles)
    exp = sg.explain(
        lambda x, edge_index: x[edge_index[0]].float().sum()[None], molecule, returns="values"
    )
    assert len(exp.nodes) == molecule.num_nodes
