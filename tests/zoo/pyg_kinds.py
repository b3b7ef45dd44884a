"""The zoo's PyG entries."""

from functools import partial

import torch
from torch_geometric import nn
from torch_geometric.data import Batch

from tests.zoo import pyg_models as m
from tests.zoo.graphs import CLASSES as C
from tests.zoo.graphs import WIDTH as W
from tests.zoo.graphs import links, molecule, nodes, sparse, typed
from tests.zoo.kinds import FUSED, PLAIN, STACKED, STACKED_CROP, UNLABELLED, Kind
from tests.zoo.pyg_models import H, Once, Two, mlp, two

METADATA = typed().metadata()


def given(*names):
    """The call that passes these attributes, and then any pairs."""
    return lambda model, g, *pairs: model(*(getattr(g, name) for name in names), *pairs)


usual, by_type = given("x", "edge_index"), given("x_dict", "edge_index_dict")


def node(name, model, path=FUSED, graph=nodes, call=usual, **rest):
    return Kind(name, model, graph, call, path, **rest)


def with_attribute(name, model, attribute, path=FUSED, **shape):
    graph = partial(nodes, extra=[attribute], **shape)
    return node(name, model, path, graph, given("x", "edge_index", attribute))


def labelled(y):
    return lambda: nodes().update({"y": y})


def warmed(model, graph):
    usual(model, graph)
    return model


def float64():
    return nodes().apply(torch.Tensor.double, "x")


def int32():
    return nodes().apply(torch.Tensor.int, "edge_index")


directed = partial(nodes, directed=True)
pna = {"aggregators": ["mean", "max"], "scalers": ["amplification"], "deg": torch.ones(5)}

LAYERS = [
    node("GCN", Two),
    node("GCN, directed graph", Two, FUSED, directed),
    node("GCN, self-loops and duplicates", Two, FUSED, partial(nodes, loops=True, duplicates=True)),
    node("GCN, improved", two(nn.GCNConv, improved=True)),
    node("GCN, not normalised", two(nn.GCNConv, normalize=False)),
    node("GCN, reversed flow", two(nn.GCNConv, flow="target_to_source"), FUSED, directed),
    node("GraphSAGE", two(nn.SAGEConv)),
    node("GraphSAGE, max", two(nn.SAGEConv, aggr="max"), FUSED, directed),
    node("GraphSAGE, reversed flow", two(nn.SAGEConv, flow="target_to_source"), FUSED, directed),
    node("GAT", two(nn.GATConv), FUSED, partial(nodes, loops=True, duplicates=True)),
    node("GATv2", two(nn.GATv2Conv, heads=2, concat=False)),
    node("GIN", lambda: Two(lambda a, b: nn.GINConv(mlp(a, b)))),
    node("TransformerConv", two(nn.TransformerConv)),
    node("PNA", two(nn.PNAConv, **pna)),
    node("GCNII", lambda: Once(nn.GCN2Conv(H, 0.1), 2), path=FUSED),
    node("APPNP, K=5", lambda: Once(nn.APPNP(5, 0.1)), FUSED, hops=5),
    node("SGConv, K=3", lambda: Once(nn.SGConv(H, H, 3)), FUSED, hops=3),
    node("TAGConv, K=3", lambda: Once(nn.TAGConv(H, H, 3)), graph=directed, hops=3),
    node("ChebConv, K=3", lambda: Once(nn.ChebConv(H, H, 3))),
    node("ChebConv, not normalised", lambda: Once(nn.ChebConv(H, H, 3, None)), hops=8),
    node("ARMAConv", lambda: Once(nn.ARMAConv(H, H, num_stacks=3, num_layers=2))),
    node("GatedGraphConv, 3 steps", lambda: Once(nn.GatedGraphConv(H, 3)), hops=3),
    node("One layer looped 3 times", lambda: Once(nn.SAGEConv(H, H), 3), FUSED, hops=3),
    node("Branches that flow both ways", m.Branches, graph=directed),
    node("Ready-made GCN, jumping knowledge", lambda: nn.GCN(W, H, 3, C, jk="cat"), FUSED, hops=3),
    node("Own MessagePassing layer", lambda: Two(m.OwnLayer), graph=directed),
    node("No propagate: scatter", lambda: Two(m.Scatter)),
    node(
        "One layer with propagate, one without",
        lambda: Two(lambda a, b: (m.Scatter if a == W else nn.SAGEConv)(a, b)),
        graph=directed,
    ),
]

CACHES = [
    node("Cached GCN, cold", two(nn.GCNConv, cached=True)),
    node("Cached GCN, warm", two(nn.GCNConv, cached=True), FUSED, prepare=warmed),
    node(
        "Cached GCNII",
        lambda: Once(nn.GCN2Conv(H, 0.1, cached=True), 2),
        prepare=warmed,
        path=FUSED,
    ),
    node("Cached APPNP", lambda: Once(nn.APPNP(2, 0.1, cached=True)), FUSED, prepare=warmed),
    node("Cached SGConv", lambda: Once(nn.SGConv(H, H, 2, cached=True)), FUSED, prepare=warmed),
    node("Cached SSGConv", lambda: Once(nn.SSGConv(H, H, 0.1, 2, cached=True)), prepare=warmed),
    node("Cached EGConv", lambda: Once(nn.EGConv(H, H, cached=True)), hops=1, prepare=warmed),
    node("Cached FAConv", lambda: Once(nn.FAConv(H, cached=True)), hops=1, prepare=warmed),
    node("A cache of its own, cold", lambda: Two(m.OwnCache), path=STACKED_CROP),
]


def normed(norm):
    return lambda: Two(between=norm())


GRAPH_WIDE = [
    node("BatchNorm, left in training mode", normed(lambda: nn.BatchNorm(H))),
    node("LayerNorm per node", normed(lambda: nn.LayerNorm(H, mode="node"))),
    node("BatchNorm, untracked", normed(lambda: nn.BatchNorm(H, track_running_stats=False))),
    node("GraphNorm", normed(lambda: nn.GraphNorm(H))),
    node("InstanceNorm", normed(lambda: nn.InstanceNorm(H)), PLAIN),
    node("PairNorm", normed(nn.PairNorm)),
    node("LayerNorm per graph", normed(lambda: nn.LayerNorm(H))),
    node("GraphNorm, given batch", lambda: m.Batched(between=nn.GraphNorm(H))),
    node("Mean-pooled context", m.Context),
    node("Graph U-Net", lambda: nn.GraphUNet(W, H, C, 1), PLAIN, hops=4),
    node("Graph transformer (GPS)", m.Transformer, STACKED),
    node("Embedding per node", m.Embedded, FUSED, call=given("edge_index")),
    node(
        "Embedding looked up by n_id",
        m.LooksUp,
        FUSED,
        partial(nodes, extra=["n_id"]),
        given("n_id", "edge_index"),
    ),
    node(
        "Reads a root node",
        m.Rooted,
        FUSED,
        lambda: nodes().update({"root_index": torch.tensor([3])}),
        given("x", "edge_index", "root_index"),
    ),
]


def sequential():
    step = "x, edge_index -> x"
    layers = [(nn.GCNConv(W, H), step), torch.nn.ReLU(), (nn.GCNConv(H, C), step)]
    return nn.Sequential("x, edge_index", layers)


def matrix(name, model, layout, path=FUSED):
    return node(name, model, path, partial(sparse, layout, directed=True), given("x", "adj_t"))


CALLS = [
    with_attribute("edge_weight, GCN", m.Weighted, "edge_weight", FUSED, loops=True),
    with_attribute(
        "edge_weight, mean",
        lambda: m.Weighted(partial(nn.GraphConv, aggr="mean")),
        "edge_weight",
        FUSED,
    ),
    with_attribute(
        "edge_attr, TransformerConv",
        lambda: m.Attributed(partial(nn.TransformerConv, edge_dim=2)),
        "edge_attr",
    ),
    with_attribute(
        "edge_attr, GAT", lambda: m.Attributed(partial(nn.GATConv, edge_dim=2)), "edge_attr"
    ),
    with_attribute(
        "edge_type, R-GCN", lambda: m.Relational(partial(nn.RGCNConv, num_relations=3)), "edge_type"
    ),
    node(
        "pos, PointNet",
        lambda: m.Positional(lambda a, b: nn.PointNetConv(mlp(a + 3, b))),
        graph=partial(nodes, extra=["pos"]),
        call=given("x", "pos", "edge_index"),
    ),
    node(
        "forward(data), assigning to data.x",
        m.TakesData,
        FUSED,
        partial(nodes, extra=["edge_weight"]),
        lambda model, g: model(g),
        returns="log_probs",
    ),
    node("Writes to its input", m.WritesToInput),
    node("Unusual parameter names", m.OddNames),
    node("Sequential", sequential),
    node("Wrapper taking *args", lambda: m.Wrapper(Two())),
    node(
        "forward=",
        Two,
        FUSED,
        call=lambda model, g: model(2 * g.x, g.edge_index),
        options={"forward": lambda model, g: model(2 * g.x, g.edge_index)},
    ),
    matrix("Sparse adj_t (CSR), GCN", m.Adjacency, torch.sparse_csr),
    matrix("Sparse adj_t (COO), GraphSAGE", lambda: m.Adjacency(nn.SAGEConv), torch.sparse_coo),
    matrix("Dense adjacency, matmul", lambda: m.Adjacency(m.Matmul), None),
    node("float64", lambda: Two().double(), FUSED, float64),
    node("int32 edge_index", Two, FUSED, int32),
    node("TorchScript", Two, prepare=lambda model, g: torch.jit.script(model), path=STACKED_CROP),
    node(
        "TorchScript, cached",
        two(nn.GCNConv, cached=True),
        prepare=lambda model, g: warmed(torch.jit.script(model), g),
        path=STACKED_CROP,
    ),
    node(
        "TorchScript, traced",
        two(nn.SAGEConv),
        prepare=lambda model, g: torch.jit.trace(model.eval(), (g.x, g.edge_index)),
        path=STACKED_CROP,
    ),
    node("torch.compile", Two, FUSED, prepare=lambda model, g: torch.compile(model)),
]


def ending(name, returns, last=None, out=C, graph=nodes):
    return node(name, lambda: Two(last=last, out=out), FUSED, graph, returns=returns)


def packed(name, pack, key, warns=None):
    return node(name, lambda: m.Returning(pack), FUSED, call=lambda *a: usual(*a)[key], warns=warns)


binary = labelled(torch.arange(60) % 2)
multilabel = labelled((torch.arange(180).view(60, 3) % 5 < 2).float())

OUTPUTS = [
    ending("Log-probabilities", "log_probs", torch.nn.LogSoftmax(1)),
    ending("Probabilities", "probs", torch.nn.Softmax(1)),
    ending("One logit", "logits", out=1, graph=binary),
    ending("One probability", "probs", torch.nn.Sigmoid(), 1, binary),
    ending("Multi-label logits", "multilabel_logits", graph=multilabel),
    ending("Multi-label probabilities", "multilabel_probs", torch.nn.Sigmoid(), graph=multilabel),
    ending(
        "Regression, 1-D output", "values", torch.nn.Flatten(0), 1, labelled(torch.arange(60) / 7)
    ),
    ending(
        "Regression, three targets", "values", graph=labelled(torch.arange(180).view(60, 3) / 7)
    ),
    packed("(embedding, logits)", lambda out, hidden: (hidden, out), 1),
    packed("Dict of outputs", lambda out, hidden: {"z": hidden, "logits": out}, "logits"),
]


def link(name, model, path, call=usual, pair=(30, 33), graph=links, **rest):
    return Kind(name, model, graph, call, path, target={"link": pair}, **rest)


def halves(model, g, pairs, *more):
    return model.decode(model.encode(g.x, g.edge_index), pairs, *more)


def dot(model, g, pairs):
    return (z := model(g.x, g.edge_index))[pairs[0]].mul(z[pairs[1]]).sum(-1)


LINKS = [
    link("encode and decode, absent pair", m.Autoencoder, FUSED, halves, (20, 40)),
    link("encode and decode, present pair", m.Autoencoder, FUSED, halves, (30, 31)),
    link(
        "decode(z, pos, neg)",
        m.PositivesAndNegatives,
        STACKED_CROP,
        lambda model, g, pairs: halves(model, g, pairs, pairs[:, :0]),
    ),
    link("GAE", lambda: nn.GAE(Two()), FUSED, halves, returns="probs"),
    link(
        "VGAE",
        lambda: nn.VGAE(m.Returning(lambda out, hidden: (out, out / 2))),
        FUSED,
        halves,
        returns="probs",
    ),
    link("edge_label_index", m.ScoresPairs, FUSED),
    link("edge_label_index, no propagate", lambda: m.ScoresPairs(m.Scatter), FUSED),
    link(
        "src and dst",
        m.ScoresEnds,
        FUSED,
        lambda model, g, pairs: usual(model, g, *pairs),
        returns="probs",
    ),
    link("Embeddings, scored by forward=", Two, FUSED, dot, options={"forward": dot}),
    link("LightGCN", lambda: nn.LightGCN(60, H, 2), FUSED, given("edge_index")),
]


def pooled(model, g):
    return model(g.x, g.edge_index, g.edge_index.new_zeros(g.num_nodes))


def as_batch(model, g):
    return model(Batch.from_data_list([g]))


def whole(name, model, path=FUSED, graph=molecule, call=pooled, **rest):
    return Kind(name, model, graph, call, path, hops=None, target={}, **rest)


def categories(y):
    def graph():
        data = molecule(y=y)
        data.x, data.edge_attr = (data.x[:, :2].abs() * 2).long() % 5, data.edge_index.T % 3
        return data.update({"smiles": "C" * 9, "idx": torch.tensor([4])})

    return graph


def coarsening(pool):
    return lambda: m.Coarsens(nn.GraphConv, pool(H))


GRAPHS = [
    whole("Mean pooling", m.Pools),
    whole("Max pooling, GAT", lambda: m.Pools(nn.GATConv, nn.global_max_pool)),
    whole("One-node graph", m.Pools, graph=partial(molecule, 1, loops=True)),
    whole("As many edges as nodes", m.Pools, graph=partial(molecule, 2)),
    whole(
        "Sum pooling, regression",
        lambda: m.Pools(nn.SAGEConv, nn.global_add_pool, 1),
        graph=partial(molecule, y=-2.5),
        returns="values",
    ),
    whole("Pooling with no batch vector", m.Averages, FUSED, call=usual),
    whole("TopKPooling", coarsening(nn.TopKPooling), PLAIN),
    whole("SAGPooling", coarsening(nn.SAGPooling), PLAIN),
    whole("EdgePooling", coarsening(nn.EdgePooling), PLAIN),
    whole(
        "DiffPool, with its losses",
        m.DiffPool,
        call=lambda *a: pooled(*a)[0],
        returns="log_probs",
        path=STACKED,
    ),
    whole(
        "OGB style, multi-label",
        lambda: m.Molecular(5),
        graph=categories([0, 1, float("nan"), 1, 0]),
        call=as_batch,
        returns="multilabel_logits",
        path=FUSED,
    ),
    whole(
        "AttentiveFP",
        lambda: nn.AttentiveFP(W, H, 1, 2, 2, 2),
        graph=partial(molecule, extra=["edge_attr"], y=0.4),
        call=lambda model, g: given("x", "edge_index", "edge_attr", "batch")(
            model, Batch.from_data_list([g])
        ),
        returns="values",
    ),
]


def relations(a, b):
    return nn.HeteroConv({name: nn.SAGEConv(a, b) for name in METADATA[1]})


def sage():
    # Tracing fixes the value of `self.training`.
    return Two(lambda a, b: nn.SAGEConv(a, b, root_weight=False)).eval()


def hetero(name, model, path=FUSED, **rest):
    return Kind(name, model, typed, by_type, path, target={"node": ("paper", 15)}, **rest)


def recommends(model, g, pairs):
    g["writes"].edge_label_index = pairs
    return model(g)


def typed_pooled(model, g):
    batch = {name: torch.zeros(len(x), dtype=torch.long) for name, x in g.x_dict.items()}
    return model(g.x_dict, g.edge_index_dict, batch)


def typed_molecule():
    data = typed(8)
    del data["paper"].y
    data.y = torch.tensor([1])
    return data


HETEROGENEOUS = [
    hetero("to_hetero", lambda: nn.to_hetero(nn.GraphSAGE(W, H, 2, C), METADATA)),
    hetero(
        "to_hetero_with_bases",
        lambda: nn.to_hetero_with_bases(sage(), METADATA, 2),
        path=STACKED_CROP,
    ),
    hetero("HeteroConv", lambda: m.Typed(relations)),
    hetero("HeteroConv, one type returned", lambda: m.Typed(relations, "paper")),
    hetero("HGT", lambda: m.Typed(partial(nn.HGTConv, metadata=METADATA)), path=STACKED_CROP),
    hetero("HAN", lambda: m.Typed(partial(nn.HANConv, metadata=METADATA))),
    link(
        "Heterogeneous forward(data)",
        lambda: m.Recommends(relations),
        FUSED,
        recommends,
        ("writes", 7, 20),
        typed,
        **UNLABELLED,
    ),
    whole(
        "Heterogeneous pooling",
        lambda: m.TypedPools(relations),
        graph=typed_molecule,
        call=typed_pooled,
        path=STACKED,
    ),
]

KINDS = [*LAYERS, *CACHES, *GRAPH_WIDE, *CALLS, *OUTPUTS, *LINKS, *GRAPHS, *HETEROGENEOUS]
