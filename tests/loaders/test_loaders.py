"""PyG's real loaders. With every neighbour sampled, a seed's output is the whole graph's."""

import numpy as np
import pytest
import torch
from torch_geometric import nn
from torch_geometric.loader import LinkNeighborLoader, NeighborLoader, TemporalDataLoader

import surrograph as sg
from tests.pyg.plain import RAW
from tests.zoo import production_kinds as kinds
from tests.zoo import production_models as m
from tests.zoo import pyg_models
from tests.zoo.graphs import nodes, sampled, typed, with_true_counts
from tests.zoo.kinds import PLAIN, without
from tests.zoo.pyg_kinds import by_type, relations, usual

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")
SEEDS, ALL = torch.tensor([15, 0, 29]), [-1, -1]


def assert_as_in_the_whole_graph(results, data, outputs):
    """`outputs(graph)` has a row for each result."""
    for at, exp in enumerate(results):
        assert exp, exp.error
        assert exp.path != PLAIN, exp.notes
        table = exp.directed_edges
        for i, stored in enumerate(exp.samples.raw_outputs):
            keep = {store._key: np.ones(store.num_edges, bool) for store in data.edge_stores}
            mask = exp.samples.adj_mask(i)
            for row in table.itertuples():
                key = getattr(row, "edge_type", None)
                keep[key][row.e_id] = (mask if key is None else mask[key])[row.edge_id]
            truth = outputs(without(data, keep.get(None, keep)))[at]
            np.testing.assert_allclose(stored, truth.detach(), atol=1e-5)


@pytest.mark.parametrize("disjoint", [False, True])
def test_seed_nodes(disjoint):
    model, data = m.Seeds(nn.SAGEConv).eval(), nodes()
    # Disjoint batches repeat an edge for each seed, so only one seed a batch has a plain truth.
    loader = NeighborLoader(data, ALL, SEEDS, batch_size=2 - disjoint, disjoint=disjoint)
    results = sg.Explainer(model, node_names="n_id", **RAW).explain_many(loader)
    assert [exp.target for exp in results] == SEEDS.tolist()
    assert_as_in_the_whole_graph(
        results, data, lambda g: pyg_models.Two.forward(model, g.x, g.edge_index)[SEEDS]
    )


def test_typed_seed_nodes():
    model, data = nn.to_hetero(nn.GraphSAGE(4, 8, 2, 3), typed().metadata()).eval(), typed()
    loader = NeighborLoader(data, ALL, ("paper", SEEDS), batch_size=2)
    results = sg.Explainer(model, **RAW).explain_many(loader)
    assert_as_in_the_whole_graph(results, data, lambda g: by_type(model, g)["paper"][SEEDS])


@pytest.mark.parametrize("negatives", [None, "binary", "triplet"])
def test_seed_links(negatives):
    model, data = pyg_models.ScoresPairs().eval(), nodes()
    pairs = torch.stack([SEEDS, SEEDS + 4])
    loader = LinkNeighborLoader(data, ALL, pairs, neg_sampling=negatives, batch_size=2)
    results = sg.Explainer(model, **RAW).explain_many(loader)
    assert len(results) == 3
    assert_as_in_the_whole_graph(results, data, lambda g: usual(model, g, pairs))


def test_typed_seed_links():
    model, data = pyg_models.Recommends(relations).eval(), typed()
    pairs = torch.stack([SEEDS // 2, SEEDS])
    loader = LinkNeighborLoader(data, ALL, (kinds.WRITES, pairs), batch_size=2)
    results = sg.Explainer(model, **RAW).explain_many(loader)

    def outputs(graph):
        graph[kinds.WRITES].edge_label_index = pairs
        return model(graph)

    assert_as_in_the_whole_graph(results, data, outputs)


@pytest.mark.parametrize("is_typed", [False, True])
def test_trimming_by_layer_on_a_few_neighbours(is_typed):
    data, seeds = (typed(), ("paper", SEEDS)) if is_typed else (nodes(), SEEDS)
    batch = next(iter(NeighborLoader(data, [3, 2], seeds, batch_size=3)))
    model, call = m.Trims(relations if is_typed else nn.GCNConv), kinds.trimming("_dict" * is_typed)
    exp = sg.explain(model, batch, node=("paper", 0) if is_typed else 0, **RAW)
    assert exp.path == "cropped and stacked"
    for i, stored in enumerate(exp.samples.raw_outputs):
        out = call(model, with_true_counts(batch, exp.samples.adj_mask(i)))
        np.testing.assert_allclose(
            stored, (out["paper"] if is_typed else out)[0].detach(), atol=1e-5
        )


def test_the_zoos_batches_are_like_the_loaders():
    real = next(iter(NeighborLoader(nodes(), ALL, SEEDS, batch_size=3)))
    ours = sampled(nodes(), {None: SEEDS.tolist()})
    assert set(ours.keys()) == set(real.keys())
    assert (ours.num_sampled_nodes, ours.num_sampled_edges) == (
        real.num_sampled_nodes,
        real.num_sampled_edges,
    )


def test_a_batch_of_events():
    torch.manual_seed(0)
    model, events = m.Remembers().eval(), kinds.events()
    del events.num_nodes
    batch = next(iter(TemporalDataLoader(events, batch_size=30, neg_sampling_ratio=1.0)))
    exp = sg.explain(model, batch, link=(5, 6), **RAW)
    assert exp.edges.coef.abs().max() > 0
