"""The zoo's PyG entries whose graphs hold more than nodes, edges and their features."""

from functools import partial

import torch
from torch_geometric import nn
from torch_geometric.data import Data, TemporalData
from torch_geometric.data.hypergraph_data import HyperGraphData
from torch_geometric.utils import subgraph, to_dense_adj

from tests.zoo import production_models as m
from tests.zoo.graphs import CLASSES as C
from tests.zoo.graphs import WIDTH as W
from tests.zoo.graphs import chain, molecule, nodes, sampled, typed, with_true_counts
from tests.zoo.kinds import EDGES_CROPPED, FUSED, STACKED, STACKED_CROP, UNLABELLED, Kind, without
from tests.zoo.pyg_kinds import as_batch, by_type, given, link, node, relations, usual, whole
from tests.zoo.pyg_models import H, Two, Typed

WRITES = ("author", "writes", "paper")


def itself(model, graph, *pairs):
    return model(graph, *pairs)


def batch():
    return sampled(nodes(), {None: [30, 7, 50]})


def typed_batch():
    return sampled(typed(), {"paper": [15, 3]})


def seeds(name, model, call, path=STACKED_CROP, graph=batch, target=1):
    return Kind(name, model, graph, call, path, target={"node": target}, cut=with_true_counts)


def trimming(suffix):
    return given(
        *(f"{n}{suffix}" for n in ("x", "edge_index", "num_sampled_nodes", "num_sampled_edges"))
    )


SAMPLED = [
    seeds("Sampled batch", Two, usual, FUSED),
    seeds("Sampled batch, seeds' rows only", m.Seeds, itself, path=FUSED),
    seeds("Sampled batch, trim_to_layer", lambda: m.Trims(nn.GCNConv), trimming("")),
    seeds(
        "Typed batch, seeds' rows only",
        lambda: m.TypedSeeds(relations),
        itself,
        graph=typed_batch,
        target=("paper", 1),
        path=FUSED,
    ),
    seeds(
        "Typed batch, trim_to_layer",
        lambda: m.Trims(relations),
        trimming("_dict"),
        graph=typed_batch,
        target=("paper", 0),
    ),
]


def relational():
    data = nodes(extra=["edge_type"])
    return Data(edge_index=data.edge_index, edge_type=data.edge_type, num_nodes=60)


def distmult(model, g, pairs, relation):
    return model.decode(model.encode(g.edge_index, g.edge_type), pairs, relation)


def transactions():
    data = nodes(extra=["edge_attr"])
    return data.update({"y": torch.arange(data.num_edges) % C})


def no_authors():
    data = typed()
    data["author"].x = torch.empty(0, W)
    for name in ("writes", "rev_writes"):
        data[name].edge_index = torch.empty(2, 0, dtype=torch.long)
    return data


RELATIONS = [
    link(
        "R-GCN with DistMult",
        lambda: nn.GAE(m.RelationalEncoder(), m.DistMult()),
        FUSED,
        distmult,
        (2, 30, 33),
        relational,
        **UNLABELLED,
    ),
    node(
        "A row per edge",
        m.ClassifiesEdges,
        graph=transactions,
        call=given("x", "edge_index", "edge_attr"),
        target={"edge": 40},
        path=STACKED_CROP,
    ),
    node(
        "A row per edge of one type",
        lambda: m.ClassifiesTypedEdges(relations),
        graph=typed,
        call=by_type,
        target={"edge": (WRITES, 20)},
        options={"returns": "logits"},
        warns="another type",
        path=STACKED_CROP,
    ),
    node(
        "A node type with no nodes",
        lambda: Typed(relations),
        graph=no_authors,
        call=by_type,
        target={"node": ("paper", 15)},
    ),
]


def events():
    source = torch.randint(20, (40,))
    target = (source + torch.randint(1, 3, (40,))) % 20
    return TemporalData(source, target, torch.arange(1, 41), torch.randn(40, 2), num_nodes=20)


def some_events(graph, edges, nodes):
    return TemporalData(*(graph[name][edges] for name in ("src", "dst", "t", "msg")))


def series(*shape):
    return lambda: Data(torch.randn(*shape), chain(20))


def supports():
    forward = to_dense_adj(chain(20, directed=True))[0] * torch.rand(20, 20)
    return Data(torch.randn(2, W, 20, 5), supports=[forward, forward.T.contiguous()])


def some_entries(graph, edges, nodes):
    kept = sum(graph.supports) != 0
    kept[kept.clone()] = edges
    return Data(graph.x, supports=[support * kept for support in graph.supports])


def along_nodes(axis, call):
    return lambda model, g: call(model, g).movedim(axis, 0)


def forecast(name, model, graph, call, path=STACKED_CROP, **rest):
    rest |= {"returns": "values", "options": {"returns": "values"}, "target": {"node": 10}}
    return Kind(name, model, graph, call, path, 1, **rest)


def edges_only(graph, edges, nodes):
    return graph.clone().update({"edge_index": graph.edge_index[:, edges]})


TIME = [
    link(
        "TemporalData, TGN memory",
        m.Remembers,
        EDGES_CROPPED,
        itself,
        (5, 6),
        events,
        cut=some_events,
        hops=3,
        **UNLABELLED,
    ),
    forecast(
        "Batch and time before the nodes",
        m.Forecasts,
        series(2, 5, 20, W),
        along_nodes(1, usual),
        cut=edges_only,
    ),
    forecast(
        "As many series as nodes",
        m.Forecasts,
        series(20, 3, 20, W),
        along_nodes(1, usual),
        cut=edges_only,
    ),
    forecast(
        "Several support matrices",
        m.Diffuses,
        supports,
        along_nodes(2, given("x", "supports")),
        cut=some_entries,
    ),
]


def hypergraph(kind=Data, key="hyperedge_index"):
    incidences = torch.tensor([(2 * e + k, e) for e in range(29) for k in range(4)]).T
    data = kind(x=nodes().x, y=nodes().y, hyperedge_weight=torch.rand(29) + 0.5)
    return data.update({key: incidences})


def some_incidences(graph, edges, nodes):
    incidences = graph["edge_index" if "edge_index" in graph else "hyperedge_index"][:, edges]
    return Data(graph.x, hyperedge_index=incidences, hyperedge_weight=graph.hyperedge_weight)


def hyper(name, graph):
    call = given("x", "hyperedge_index", "hyperedge_weight")
    return node(name, m.Hyper, STACKED_CROP, graph=graph, call=call, hops=4, cut=some_incidences)


def with_rings(make):
    def graph():
        rings = torch.tensor([[0, 4, 2, 7, 8], [4, 0, 7, 2, 1]])
        return make().update({"ring_edge_index": rings, "ring_strength": torch.rand(5)})

    return graph


def rings_follow(graph, edges, nodes):
    part = without(graph, edges, nodes)
    if nodes is not None:
        rings = subgraph(nodes, graph.ring_edge_index, graph.ring_strength, relabel_nodes=True)
        part.ring_edge_index, part.ring_strength = rings
    return part


def with_opposites(graph):
    source, target = graph.edge_index
    graph.opposite = ((source[:, None] == target) & (target[:, None] == source)).nonzero()[:, 1]
    return graph


def with_angles(graph):
    source, target = graph.edge_index
    kj, ji = ((target[:, None] == source) & (source[:, None] != target)).nonzero().T
    angle = (graph.x[source[kj]] * graph.x[target[ji]]).sum(1)
    return graph.update({"idx_kj": kj, "idx_ji": ji, "angle": angle})


def anew(derive):
    def cut(graph, edges, nodes):
        return derive(without(Data(graph.x, graph.edge_index), edges, nodes))

    return cut


def batched(*names):
    return lambda model, g: model(
        *(g[n] for n in names), torch.zeros(g.num_nodes, dtype=torch.long)
    )


def atoms():
    return Data(z=torch.randint(1, 5, (7,)), pos=torch.randn(7, 3) * 0.7, y=torch.tensor([0.3]))


def some_nodes(graph, edges, nodes):
    return Data(
        **{
            k: v[nodes] if len(v) == len(nodes) else v
            for k, v in graph.items()
            if k != "edge_index"
        }
    )


def schnet():
    return nn.SchNet(H, H, 2, 5, cutoff=1.5, interaction_graph=m.within_reach)


STRUCTURES = [
    hyper("hyperedge_index", hypergraph),
    hyper("HyperGraphData", partial(hypergraph, HyperGraphData, "edge_index")),
    node(
        "A second edge list",
        lambda: m.TwoLists(False),
        STACKED,
        with_rings(nodes),
        itself,
        cut=rings_follow,
        target={"node": 3},
        hops=3,
    ),
    whole(
        "A second edge list, pooled",
        lambda: m.TwoLists(True),
        graph=with_rings(molecule),
        call=as_batch,
        cut=rings_follow,
        path=STACKED,
    ),
    whole(
        "D-MPNN",
        m.AlongBonds,
        graph=lambda: with_opposites(molecule()),
        call=itself,
        cut=anew(with_opposites),
        options={"directions": "joint"},
        path=STACKED,
    ),
    whole(
        "Triplets",
        m.AlongAngles,
        graph=lambda: with_angles(molecule()),
        call=batched("x", "edge_index", "idx_kj", "idx_ji", "angle"),
        cut=anew(with_angles),
        path=STACKED,
    ),
    whole(
        "SchNet",
        schnet,
        graph=atoms,
        call=batched("z", "pos"),
        cut=some_nodes,
        returns="values",
        path=STACKED,
    ),
    node(
        "Edges from positions, per node",
        m.FromPositions,
        STACKED,
        partial(nodes, 12, ["pos"]),
        batched("x", "pos"),
        cut=some_nodes,
        loses_nodes=True,
        hops=None,
        target={"node": 5},
    ),
]


def table():
    import torch_frame

    data = nodes()
    kinds = torch_frame.numerical, torch_frame.categorical
    columns = dict(zip(kinds, (data.pop("x")[:, :2], data.y[:, None].flip(0)), strict=True))
    data.tf = torch_frame.TensorFrame(columns, dict(zip(kinds, (["a", "b"], ["c"]), strict=True)))
    return data


def inner(model, graph):
    return usual(model.net, graph)


LIBRARIES = [
    *(
        node(f"Lightning, with {method}", partial(m.lightning, method), FUSED, call=inner)
        for method in ("forward", "predict_step", "training_step")
    ),
    node("PyTorch Frame", m.Tabular, FUSED, graph=table, call=given("tf", "edge_index")),
]

KINDS = [*SAMPLED, *RELATIONS, *TIME, *STRUCTURES, *LIBRARIES]
