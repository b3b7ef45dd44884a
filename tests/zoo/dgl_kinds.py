"""The zoo's DGL entries."""

from dataclasses import replace
from functools import partial

import dgl
import torch
from dgl import nn

from tests.zoo import dgl_models as m
from tests.zoo.dgl_models import H, Once, Two, as_dgl, sage
from tests.zoo.graphs import CLASSES as C
from tests.zoo.graphs import WIDTH as W
from tests.zoo.graphs import molecule, nodes, typed
from tests.zoo.kinds import FUSED, STACKED_CROP, UNLABELLED, Kind

WRITES = ("author", "writes", "paper")


def usual(model, g, *more):
    return model(g, g.ndata["feat"], *more)


def alone(model, g):
    return model(g)


def kind(name, model, call=usual, path=FUSED, data=nodes, idtype=torch.int64, **rest):
    def tolerant(model, g, *pairs):
        # DGL refuses a node that has lost its incoming edges, unless told not to.
        for layer in model.modules():
            if hasattr(layer, "_allow_zero_in_degree"):
                layer._allow_zero_in_degree = True
        return call(model, g, *pairs)

    return Kind(name, model, lambda: as_dgl(data(), idtype), tolerant, path, **rest)


def with_edata(name, model, attribute, key):
    data = partial(nodes, extra=[attribute])
    return kind(name, model, lambda model, g: usual(model, g, g.edata[key]), data=data)


def holding(model, g):
    model.g = g
    return model


def warmed(model, g):
    usual(model, g)
    return model


def link(name, model, call, pair=(30, 33), **rest):
    return kind(name, model, call, target={"link": pair}, **UNLABELLED | rest)


def whole(name, model, call=usual, path=FUSED, data=molecule, **rest):
    return kind(name, model, call, path, data, hops=None, target={}, **UNLABELLED | rest)


def pair_graph(g, pairs):
    if g.is_homogeneous:
        return dgl.graph(tuple(pairs), num_nodes=g.num_nodes())
    return dgl.heterograph({WRITES: tuple(pairs)}, {name: g.num_nodes(name) for name in g.ntypes})


def dot(model, g, pairs):
    return m.dot_on(pair_graph(g, pairs), usual(model, g))


def blocks(name, model, data, seeds, target):
    def sample():
        dgl.seed(0)  # the order of the neighbours is random
        graph = as_dgl(data())
        found = dgl.dataloading.NeighborSampler([-1, -1]).sample_blocks(graph, seeds)[-1]
        for block in found:
            block.srcdata["feat"] = block.srcdata["feat"]  # it is fetched on first use
        return found

    def call(model, blocks):
        return model(blocks, blocks[0].srcdata["feat"])

    return replace(
        kind(name, model, call, STACKED_CROP, target={"node": target}),
        graph=sample,
        cut=fewer_edges,
    )


def fewer_edges(blocks, edges, nodes=None):
    """The blocks less some edges of the first, which has all when every neighbour is sampled."""
    made = []
    for block in blocks:
        ends = {}
        for name in block.canonical_etypes:
            keep = torch.as_tensor(edges[name] if isinstance(edges, dict) else edges)
            kept = torch.isin(
                block.edges[name].data[dgl.EID], blocks[0].edges[name].data[dgl.EID][keep]
            )
            ends[name] = tuple(end[kept] for end in block.edges(etype=name))
        sizes = [
            {t: count(t) for t in block.srctypes}
            for count in (block.num_src_nodes, block.num_dst_nodes)
        ]
        made.append(dgl.create_block(ends, *sizes))
    made[0].srcdata["feat"] = blocks[0].srcdata["feat"]
    return made


directed = partial(nodes, directed=True)
paper = {"node": ("paper", 15)}

KINDS = [
    kind("GraphConv", Two, data=partial(nodes, loops=True)),
    kind("GraphConv, zero in-degrees", Two, data=directed),
    kind("GraphConv, left norm", lambda: Two(partial(nn.GraphConv, norm="left")), data=directed),
    kind("GraphConv, int32 ids", Two, idtype=torch.int32),
    kind("SAGEConv", lambda: Two(sage), data=partial(nodes, duplicates=True)),
    kind("GATConv", lambda: Two(partial(nn.GATConv, num_heads=1))),
    kind("GATv2Conv", lambda: Two(partial(nn.GATv2Conv, num_heads=1)), data=directed),
    kind("DotGatConv", lambda: Two(partial(nn.DotGatConv, num_heads=1))),
    kind("GINConv, max", lambda: Two(lambda a, b: nn.GINConv(torch.nn.Linear(a, b), "max"))),
    kind("APPNPConv, k=4", lambda: Once(nn.APPNPConv(4, 0.1)), data=directed, hops=4),
    kind("Cached SGConv", lambda: Once(nn.SGConv(H, H, 2, cached=True)), prepare=warmed),
    kind("Own message and reduce functions", lambda: Two(m.OwnFunctions), path=STACKED_CROP),
    with_edata("Edge weights", lambda: m.Weighted(sage), "edge_weight", "w"),
    with_edata(
        "Edge features, NNConv",
        lambda: m.Attributed(lambda a, b: nn.NNConv(a, b, torch.nn.Linear(2, a * b))),
        "edge_attr",
        "feat",
    ),
    with_edata(
        "RelGraphConv",
        lambda: m.Relational(partial(nn.RelGraphConv, num_rels=3)),
        "edge_type",
        "etype",
    ),
    kind("forward(g), writing to ndata", m.ReadsGraph, alone, returns="log_probs"),
    kind("Sequential", lambda: nn.Sequential(sage(W, H), sage(H, C))),
    kind("Adds self-loops itself", m.AddsLoops),
    kind("Reverses the graph itself", m.Reverses, data=directed),
    kind(
        "Holds the graph",
        m.HoldsGraph,
        lambda model, g: holding(model, g)(g.ndata["feat"]),
        prepare=holding,
    ),
    kind("forward(blocks, x)", lambda: m.Blocks(sage), lambda f, g: f([g, g], g.ndata["feat"])),
    blocks("Sampled blocks", lambda: m.Blocks(sage), nodes, torch.tensor([30, 7, 50]), 1),
    blocks("Typed blocks", m.TypedBlocks, typed, {"paper": torch.tensor([15, 3])}, ("paper", 0)),
    kind(
        "A row per edge",
        lambda: m.ClassifiesEdges(sage),
        target={"edge": 40},
        **UNLABELLED,
        path=STACKED_CROP,
    ),
    kind("Embedding per node", m.Embedded, alone, FUSED),
    link(
        "forward(g, neg_g, x)",
        lambda: m.Negatives(sage),
        lambda model, g, pairs: model(g, pair_graph(g, pairs), g.ndata["feat"])[1],
    ),
    link(
        "Pair graphs and blocks",
        lambda: m.PairGraphs(sage),
        lambda model, g, pairs: model(pair_graph(g, pairs), g, [g, g], g.ndata["feat"])[0],
    ),
    link(
        "encode and decode",
        m.Autoencoder,
        lambda model, g, pairs: model.decode(usual(model, g), pairs),
        returns="probs",
        warns=None,
    ),
    link("Embeddings, scored by forward=", Two, dot, options={"forward": dot}),
    whole("mean_nodes", m.Pools),
    whole("Attention pooling, int32 ids", m.Attends, idtype=torch.int32, returns="values"),
    whole("Adds self-loops, then pools", m.LoopsThenPools),
    kind("HeteroGraphConv", m.Typed, data=typed, target=paper),
    kind("multi_update_all", lambda: m.TypedByHand(W, C), alone, data=typed, target=paper),
    link(
        "Heterograph, forward(g, neg_g, x, etype)",
        m.TypedNegatives,
        lambda model, g, pairs: model(g, pair_graph(g, pairs), g.ndata["feat"], WRITES)[1],
        (WRITES, 7, 20),
        data=typed,
    ),
    whole("Heterograph pooling", m.TypedPools, alone, data=partial(typed, 8)),
]
