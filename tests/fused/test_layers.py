"""PyG's layers, with their options, against really deleting edges, nodes and features."""

import numpy as np
import pytest
import torch
from torch_geometric import nn, utils
from torch_geometric.data import Data

from surrograph.extend import Edits
from tests.fused.models import (
    CLASSES,
    FEATURES,
    HIDDEN,
    Net,
    awkward_graph,
    gin,
    gine,
    label,
    molecule,
    nn_conv,
    pooled,
    randomised,
    two_layers,
)
from tests.fused.truth import Case, on_graph, refusal

BACKWARD = {"flow": "target_to_source"}
BOTH = ("edges", "nodes")


class Squared(nn.GCNConv):
    def message(self, x_j, edge_weight):
        return edge_weight.view(-1, 1) * x_j**2


def hooked(inputs, outputs):
    layer = nn.SAGEConv(inputs, outputs)
    layer.register_message_forward_hook(lambda layer, inputs, out: out.sin())
    return layer


def edge_conv(inputs, outputs):
    return nn.EdgeConv(nn.MLP([2 * inputs, 5, outputs]))


def gated(inputs, outputs):
    steps = [(nn.Linear(inputs, outputs), "x -> x"), (nn.GatedGraphConv(outputs, 2), "x, e -> x")]
    return nn.Sequential("x, e", steps)


def pna(inputs, outputs):
    scalers, degrees = ["identity", "amplification", "attenuation"], torch.tensor([1, 4, 3, 1])
    return nn.PNAConv(inputs, outputs, ["mean", "min", "max", "std"], scalers, degrees)


WEIGHTED = [
    (nn.GCNConv, {}),
    (nn.GCNConv, {"improved": True}),
    (nn.GCNConv, {"add_self_loops": False}),
    (nn.GCNConv, {"normalize": False, "bias": False}),
    (nn.GCNConv, {"normalize": False, "aggr": "mean"}),
    (nn.GCNConv, BACKWARD),
    (Squared, {}),
    (nn.SGConv, {"K": 2}),
    (nn.SSGConv, {"alpha": 0.2, "K": 2}),
    (nn.TAGConv, {"K": 2}),
    (nn.ARMAConv, {"num_stacks": 2, "num_layers": 2}),
    (nn.ChebConv, {"K": 3}),
    (nn.LEConv, {}),
    *[(nn.GraphConv, {"aggr": aggr}) for aggr in ("add", "mean", "max", "min")],
    (nn.GraphConv, BACKWARD),
]
UNWEIGHTED = [
    *[(nn.SAGEConv, {"aggr": aggr}) for aggr in ("mean", "sum", "max", "std", "softmax")],
    (nn.SAGEConv, {"aggr": ["mean", "max"]}),
    (nn.SAGEConv, {"project": True, "normalize": True}),
    (nn.SAGEConv, {"root_weight": False, **BACKWARD}),
    (gin, {}),
    (gin, {"aggr": "max", **BACKWARD}),
    *[
        (kind, options)
        for kind in (nn.GATConv, nn.GATv2Conv)
        for options in (
            {},
            {"heads": 3, "hidden": 3 * HIDDEN, "residual": True, "dropout": 0.5},
            {"heads": 2, "concat": False, "negative_slope": 0.05},
            {"add_self_loops": False},
            BACKWARD,
        )
    ],
    (nn.GATv2Conv, {"share_weights": True}),
    (lambda inputs, outputs: nn.GATConv((inputs, inputs), outputs), {}),
    (nn.TransformerConv, {"heads": 2, "concat": False, "beta": True}),
    (nn.ResGatedGraphConv, {}),
    (nn.FeaStConv, {"heads": 2}),
    (nn.GENConv, {"norm": "layer"}),
    (hooked, {}),
    (edge_conv, {}),
    (gated, {}),
    (pna, {}),
]
WITH_FEATURES = [
    (gine, {}),
    (nn.GATConv, {"edge_dim": 2, "heads": 2, "concat": False}),
    (nn.GATConv, {"edge_dim": 2, "fill_value": 0.5}),
    (nn.GATv2Conv, {"edge_dim": 2}),
    (nn.GATv2Conv, {"edge_dim": 2, "fill_value": "max", **BACKWARD}),
    (nn.TransformerConv, {"edge_dim": 2}),
    (nn_conv, {}),
    (nn_conv, {"aggr": "max"}),
]
LAYERS = [
    *[(*layer, None) for layer in WEIGHTED + UNWEIGHTED],
    *[(*layer, ()) for layer in WEIGHTED],
    *[(*layer, (2,)) for layer in WITH_FEATURES],
]


@pytest.mark.parametrize(("kind", "options", "edge_shape"), LAYERS, ids=label)
def test_layer(kind, options, edge_shape):
    case = Case(randomised(two_layers(kind, **options)), awkward_graph(edge_shape=edge_shape))
    case.assert_exact(*map(case.task, (0, 3, 7, 14, 23)))


@pytest.mark.parametrize(("kind", "options", "edge_shape"), LAYERS, ids=label)
def test_layer_in_a_pooled_model(kind, options, edge_shape):
    width = CLASSES * options.get("hidden", HIDDEN) // HIDDEN
    model = randomised(pooled(two_layers(kind, **options), width=width))
    for graph in (molecule(edge_shape=edge_shape), awkward_graph(0, 8, 12, edge_shape=edge_shape)):
        case = Case(model, graph, on_graph)
        case.assert_exact(case.task(), remove=BOTH)


@pytest.mark.parametrize("jk", [None, "last", "cat", "max"])
@pytest.mark.parametrize("kind", [nn.GCN, nn.GraphSAGE, nn.GIN, nn.GAT])
def test_ready_made_models(kind, jk):
    norm = {"norm": "layer_norm", "norm_kwargs": {"mode": "node"}} if jk else {"norm": "batch_norm"}
    case = Case(randomised(kind(FEATURES, HIDDEN, 3, CLASSES, 0.3, jk=jk, **norm)), awkward_graph())
    case.assert_exact(*map(case.task, range(0, 24, 5)))


def test_gcnii():
    def body(net, x, edge_index):
        return net.conv(net.conv(x, x, edge_index).tanh(), x, edge_index)

    conv = nn.GCN2Conv(FEATURES, alpha=0.1, theta=0.5, layer=1, shared_weights=False)
    Case(randomised(Net(body, conv=conv)), awkward_graph()).assert_exact()


def test_appnp():
    def body(net, x, *graph):
        return net.spread(net.lin(x), *graph)

    model = Net(body, lin=nn.Linear(FEATURES, CLASSES), spread=nn.APPNP(K=4, alpha=0.1))
    Case(randomised(model), awkward_graph(edge_shape=())).assert_exact()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (nn.RGCNConv, {}),
        (nn.RGCNConv, {"num_bases": 2, "aggr": "max"}),
        (nn.RGCNConv, {"num_blocks": 3}),
        (nn.FastRGCNConv, {}),
    ],
    ids=label,
)
def test_relations(kind, options):
    graph = awkward_graph(dtype=torch.float32)
    graph.edge_type = torch.arange(graph.num_edges) % 3  # and none of the fourth
    encoder = two_layers(kind, num_relations=4, **options)
    case = Case(randomised(encoder, torch.float32), graph)
    case.assert_exact(*map(case.task, range(0, 24, 5)), tolerance=1e-4)
    case = Case(randomised(pooled(encoder, nn.global_mean_pool), torch.float32), graph, on_graph)
    case.assert_exact(case.task(), remove=BOTH, tolerance=1e-4)


def as_matrix(graph, layout):
    matrix = utils.to_dense_adj(graph.edge_index, None, graph.edge_attr, graph.num_nodes)[0].T
    matrix = matrix.contiguous() if layout == torch.strided else matrix.to_sparse(layout=layout)
    return Data(x=graph.x, adj_t=matrix)


@pytest.mark.filterwarnings("ignore:.*[sS]parse")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr], ids=str)
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (nn.GCNConv, {}),
        (nn.SAGEConv, {}),
        (nn.SAGEConv, {"aggr": "max"}),
        (nn.GraphConv, {}),
        (nn.GATConv, {}),
        (gin, {}),
    ],
    ids=label,
)
def test_sparse_adjacency(kind, options, layout):
    model = randomised(two_layers(kind, **options))
    for graph in (awkward_graph(edge_shape=()), molecule(edge_shape=())):
        case = Case(model, as_matrix(graph, layout))
        case.assert_exact(*map(case.task, (0, 3, 7)))
    case = Case(randomised(pooled(model)), case.given, on_graph)
    case.assert_exact(case.task(), remove=BOTH)


@pytest.mark.filterwarnings("ignore:.*[sS]parse")
@pytest.mark.parametrize("layout", [torch.strided, torch.sparse_coo], ids=str)
def test_products_with_a_matrix(layout):
    def body(net, x, adj_t):
        return torch.mm(adj_t.t(), (adj_t @ net.lin(x)).tanh())

    model = randomised(Net(body, lin=nn.Linear(FEATURES, CLASSES)))
    Case(model, as_matrix(awkward_graph(edge_shape=()), layout)).assert_exact()


@pytest.mark.parametrize("kind", [nn.GCNConv, nn.SAGEConv, nn.GATConv, edge_conv], ids=label)
def test_removing_features(kind):
    encoder, remove = two_layers(kind), ("edges", "features")
    case = Case(randomised(encoder), awkward_graph())
    case.assert_exact(*map(case.task, (0, 5, 23)), remove=remove)
    case = Case(randomised(pooled(encoder)), molecule(), on_graph)
    case.assert_exact(case.task(), remove=(*remove, "nodes"))
    case.assert_exact(case.task(), remove=("features",))


def test_removing_features_that_are_categories():
    def body(net, x, edge_index):
        return net.conv(net.table(x).sum(1), edge_index)

    graph = awkward_graph()
    graph.x = (2 * graph.x.abs()).long()
    model = Net(body, table=torch.nn.Embedding(9, HIDDEN), conv=nn.GCNConv(HIDDEN, CLASSES))
    Case(randomised(model), graph).assert_exact(remove=("features",))


@pytest.mark.parametrize("kind", [nn.GCNConv, nn.SAGEConv, nn.GATConv])
def test_float32_on_a_graph_with_uneven_degrees(kind):
    graph = awkward_graph(nodes=150, edges=700, dtype=torch.float32)
    case = Case(randomised(two_layers(kind), torch.float32), graph)
    case.assert_exact(*map(case.task, range(0, 150, 10)), tolerance=2e-5)


def test_attention_whose_weights_underflow():
    graph = awkward_graph()
    graph.x *= 1000
    model = Net(lambda net, *graph: net.a(*graph), a=nn.GATConv(FEATURES, CLASSES, heads=2))
    Case(randomised(model), graph).assert_exact()


def test_tiny_weights_beside_self_loops():
    graph = awkward_graph(dtype=torch.float32, edge_shape=())
    graph.edge_attr *= 1e-6
    Case(randomised(two_layers(nn.GCNConv), torch.float32), graph).assert_exact(tolerance=2e-5)


@pytest.mark.parametrize(
    ("kind", "options", "edge_shape"),
    [
        (nn.GCNConv, {}, None),
        (nn.GCNConv, {}, ()),
        (nn.GraphConv, {}, ()),
        (nn.SAGEConv, {"root_weight": False}, None),
        (nn.GATConv, BACKWARD, None),
        (gine, {}, (2,)),
    ],
)
def test_the_edges_of_a_shortcut_are_those_that_move_the_output(kind, options, edge_shape):
    graph = awkward_graph(nodes=30, edges=20, edge_shape=edge_shape)
    # A ring gives each node an edge from another. Without one, a lone loop's weight would cancel.
    ring = torch.stack([torch.arange(30), torch.arange(30).roll(1)])
    graph.edge_index = torch.cat([graph.edge_index, ring], 1)
    if edge_shape is not None:
        graph.edge_attr = torch.cat([graph.edge_attr, graph.edge_attr.new_ones(30, *edge_shape)])
    case, count = Case(randomised(two_layers(kind, **options)), graph), graph.num_edges
    batch = Edits(np.arange(count), ~np.eye(count + 1, count, dtype=bool))
    outputs = case.truth(case.task(0), batch)
    moved = np.abs(outputs[:-1] - outputs[-1]).max(2) > 1e-13
    for node in range(30):
        assert (
            case.shortcut(case.task(node)).edges.tolist() == np.flatnonzero(moved[:, node]).tolist()
        )


@pytest.mark.parametrize(
    ("kind", "options", "reason"),
    [
        (nn.MFConv, {}, "nonzero"),
        (nn.SAGEConv, {"aggr": "mul"}, "aggregates by prod"),
    ],
)
def test_layers_that_cannot_be_followed_are_refused(kind, options, reason):
    assert reason in refusal(randomised(two_layers(kind, **options)), awkward_graph(), 0)
