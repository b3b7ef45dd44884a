"""DGL's layers, message functions and readouts."""

import pytest
import torch

from tests.fused.models import (
    CLASSES,
    FEATURES,
    HIDDEN,
    Net,
    awkward_graph,
    label,
    molecule,
    randomised,
)
from tests.fused.test_types import RELATIONS, films
from tests.fused.truth import Case, on_graph, refusal

dgl = pytest.importorskip("dgl")
fn, nn = dgl.function, dgl.nn
BOTH = ("edges", "nodes")
LONE = {"allow_zero_in_degree": True}


def converted(data, idtype=torch.int64):
    graph = dgl.graph(tuple(data.edge_index), num_nodes=data.num_nodes, idtype=idtype)
    graph.ndata["feat"], graph.edata["w"] = data.x, data.edge_attr
    graph.edata["kind"] = torch.arange(data.num_edges) % 2
    return graph


def two_layers(kind, extra=lambda graph: {}, readout=None):
    def body(net, graph):
        h = net.a(graph, graph.ndata["feat"], **extra(graph)).flatten(1).tanh()
        h = net.b(graph, h, **extra(graph)).flatten(1)
        if readout is None:
            return h
        with graph.local_scope():
            graph.ndata["h"] = h
            return readout(graph)

    return randomised(Net(body, a=kind(FEATURES, HIDDEN), b=kind(HIDDEN, CLASSES)))


def weighted(graph):
    return {"edge_weight": graph.edata["w"]}


class Passing(torch.nn.Module):
    def __init__(self, inputs, outputs, step):
        super().__init__()
        self.lin, self.step = torch.nn.Linear(inputs, outputs), step

    def forward(self, graph, h):
        with graph.local_scope():
            graph.ndata["h"] = self.lin(h)
            self.step(graph)
            return graph.ndata["h"]


def by_dot_products(graph):
    graph.apply_edges(fn.u_dot_v("h", "h", "score"))
    graph.edata["a"] = dgl.ops.edge_softmax(graph, graph.edata["score"], norm_by="src")
    graph.update_all(fn.u_mul_e("h", "a", "m"), fn.mean("m", "h"))


def by_functions(graph):
    def message(edges):
        return {"m": (edges.src["h"] - edges.dst["h"]).sin() * edges.data["w"][:, None]}

    graph.update_all(message, fn.min("m", "h"))
    graph.update_all(message, fn.sum("m", "h"), lambda nodes: {"h": nodes.data["h"].cos()})


LAYERS = {
    **{
        f"GraphConv {norm}": [lambda a, b, norm=norm: nn.GraphConv(a, b, norm, **LONE)]
        for norm in ("both", "left", "right", "none")
    },
    "GraphConv weighted": [lambda a, b: nn.GraphConv(a, b, **LONE), weighted],
    **{
        f"SAGEConv {how}": [lambda a, b, how=how: nn.SAGEConv(a, b, how)]
        for how in ("mean", "gcn", "pool")
    },
    "GATConv": [lambda a, b: nn.GATConv(a, b // 3, 3, residual=True, **LONE)],
    "GATv2Conv": [lambda a, b: nn.GATv2Conv(a, b, 1, **LONE)],
    "GINConv": [lambda a, b: nn.GINConv(torch.nn.Linear(a, b), learn_eps=True)],
    "GINConv max": [lambda a, b: nn.GINConv(torch.nn.Linear(a, b), "max"), weighted],
    "SGConv": [lambda a, b: nn.SGConv(a, b, 2, **LONE)],
    "RelGraphConv": [lambda a, b: nn.RelGraphConv(a, b, 2), lambda g: {"etypes": g.edata["kind"]}],
    "dot products": [lambda a, b: Passing(a, b, by_dot_products)],
    "functions": [lambda a, b: Passing(a, b, by_functions)],
}
pytestmark = pytest.mark.filterwarnings("ignore:The input graph for the user-defined edge")


@pytest.mark.parametrize("name", LAYERS)
def test_layer(name):
    case = Case(two_layers(*LAYERS[name]), converted(awkward_graph(edge_shape=())), on_graph)
    case.assert_exact(*map(case.task, (0, 3, 7, 23)), tolerance=1e-6)
    model = two_layers(*LAYERS[name], readout=lambda graph: dgl.sum_nodes(graph, "h"))
    case = Case(model, converted(molecule(edge_shape=())), on_graph)
    case.assert_exact(case.task(), remove=BOTH, tolerance=1e-6)


def attention_pooling(graph):
    graph.ndata["a"] = dgl.softmax_nodes(graph, "h")
    return dgl.sum_nodes(graph, "h", "a")


def mean(graph):
    return dgl.mean_nodes(graph, "h") + dgl.mean_edges(graph, "w")


def largest(graph):
    return nn.MaxPooling()(graph, graph.ndata["h"])


@pytest.mark.parametrize("remove", [("edges",), BOTH], ids="+".join)
@pytest.mark.parametrize("readout", [mean, largest, attention_pooling], ids=label)
def test_readout(readout, remove):
    model = two_layers(*LAYERS["GINConv"], readout=readout)
    case = Case(model, converted(molecule(edge_shape=()), torch.int32), on_graph)
    case.assert_exact(case.task(), remove=remove, batch=case.samples(remove)[:5])


@pytest.mark.parametrize("aggregate", ["sum", "max"])
def test_relations_between_types(aggregate):
    def layer(inputs, outputs):
        convs = {name: nn.GraphConv(inputs, outputs, **LONE) for _, name, _ in RELATIONS}
        return nn.HeteroGraphConv(convs | {"in": nn.SAGEConv(inputs, outputs, "mean")}, aggregate)

    def body(net, graph):
        return net.b(graph, {k: h.tanh() for k, h in net.a(graph, graph.ndata["feat"]).items()})

    data = films()
    edges = {relation: tuple(ends) for relation, ends in data.edge_index_dict.items()}
    graph = dgl.heterograph(edges, data.num_nodes_dict)
    graph.ndata["feat"] = data.x_dict
    model = randomised(Net(body, a=layer(FEATURES, HIDDEN), b=layer(HIDDEN, CLASSES)))
    case = Case(model, graph, on_graph)
    for first in (0, graph.num_nodes("actor")):
        case.assert_exact(*map(case.task, range(first, first + 4)))


def test_links_read_by_index():
    def forward(model, graph, pairs):
        z = model(graph)
        return (z[pairs[0]] * z[pairs[1]]).sum(-1)

    case = Case(two_layers(*LAYERS["SAGEConv mean"]), converted(molecule(edge_shape=())), forward)
    case.assert_exact(case.task(0, 4), case.task(7, 1))


@pytest.mark.parametrize(
    "step",
    [
        lambda g: g.update_all(fn.copy_u("h", "m"), lambda nodes: {"h": nodes.mailbox["m"][:, 0]}),
        lambda g: g.ndata.update(h=dgl.ops.copy_u_sum(dgl.to_simple(g), g.ndata["h"])),
        lambda g: g.ndata.update(h=dgl.ops.copy_u_sum(g, g.ndata["h"]) / g.num_edges() ** 2),
        lambda g: g.ndata.update(h=dgl.ops.copy_u_max(g, g.ndata["h"]).clamp(min=-1)),
    ],
)
def test_other_uses_of_the_graph_are_refused_and_leave_dgl_as_found(step):
    kernels = dict(vars(dgl.ops.spmm)), dict(vars(dgl.backend))
    model = two_layers(lambda a, b: Passing(a, b, step))
    refusal(model, converted(awkward_graph(edge_shape=())), 0, forward=on_graph)
    assert kernels == (vars(dgl.ops.spmm), vars(dgl.backend))


@pytest.mark.parametrize(
    "changed",
    [
        lambda g: dgl.add_self_loop(g, fill_data=0.5),
        lambda g: g.remove_self_loop().add_self_loop(["kind"]),
        lambda g: dgl.reverse(g, copy_edata=True),
    ],
)
def test_graphs_that_are_made_of_the_given_edges(changed):
    def step(g):
        other = changed(g)
        g.ndata["h"] = dgl.ops.u_mul_e_sum(other, g.ndata["h"], other.edata["w"])

    model = two_layers(lambda a, b: Passing(a, b, step))
    Case(model, converted(awkward_graph(edge_shape=())), on_graph).assert_exact()
    pooled = two_layers(lambda a, b: Passing(a, b, step), readout=lambda g: dgl.sum_nodes(g, "h"))
    case = Case(pooled, converted(molecule(edge_shape=())), on_graph)
    case.assert_exact(case.task(), remove=BOTH)
