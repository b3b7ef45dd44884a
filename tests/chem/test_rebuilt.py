"""`Rebuilt`, with no chemistry."""

import itertools
from collections import Counter

import dgl
import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GraphNorm, SAGEConv, global_add_pool
from torch_geometric.utils import degree

import surrograph as sg
from surrograph.extend import Rebuilt

pytestmark = pytest.mark.filterwarnings("ignore:Poor fit")

WORDS = ["not", "a", "bad", "film", "overall"]
VECTORS = torch.randn(len(WORDS), 3, generator=torch.Generator().manual_seed(0))


def sentence(kept):
    """The words that are left close ranks, which no deletion of nodes would do."""
    x = VECTORS[kept]
    steps = torch.stack([torch.arange(len(x) - 1), torch.arange(1, len(x))])
    return Data(x=x, edge_index=torch.cat([steps, steps.flip(0)], 1))


class Reader(nn.Module):
    def __init__(self, seed=0, norm=False, dropout=0.0):
        super().__init__()
        torch.manual_seed(seed)
        self.conv, self.norm = SAGEConv(3, 4), GraphNorm(4) if norm else nn.Identity()
        self.dropout = dropout

    def forward(self, x, edge_index, batch=None):
        x = torch.tanh(self.norm(self.conv(x, edge_index)))
        x = nn.functional.dropout(x, self.dropout) if self.dropout else x
        return global_add_pool(x, batch).sum(1, keepdim=True)


@torch.no_grad()
def enumerated(value, n):
    """Each player's effect at the default rate. Nothing left counts as 0."""
    effects = np.zeros(n)
    for kept in map(np.array, itertools.product([False, True], repeat=n)):
        chances = np.where(kept, 0.8, 0.2)
        if kept.any():
            effects += float(value(kept)) * chances.prod() * np.where(kept, 1, -1) / chances
    return effects


def truth(model):
    return enumerated(lambda kept: model(*sentence(kept).to_namedtuple()), len(WORDS))


def effects(exp):
    return exp.nodes.sort_values("node").coef.to_numpy()


def explain(model, rebuild=sentence, parts=WORDS, **options):
    options = {"returns": "values", "rng": 0, "empty_value": 0, **options}
    return sg.explain(model, Rebuilt(rebuild, parts), **options)


@pytest.mark.parametrize("shortcuts", [True, False])
def test_effects_are_those_of_the_rebuilt_graphs(shortcuts):
    exp = explain(Reader(), shortcuts=shortcuts)
    assert exp.exact and np.allclose(effects(exp), truth(Reader()), atol=1e-5)
    assert exp.nodes.sort_values("node").node_label.tolist() == WORDS


def test_each_distinct_sample_is_built_once_for_all_models_and_run_in_batches():
    built, sizes = Counter(), []

    def counted(kept):
        graph = sentence(kept)
        built[kept.tobytes()] += 1
        return graph

    models = [Reader(seed) for seed in range(3)]
    models[0].register_forward_hook(lambda _, given, out: sizes.append(len(out)))
    rebuilt = Rebuilt(counted, WORDS, original=sentence(np.ones(5, bool)))
    exp = sg.explain(models, rebuilt, returns="values", sampler=sg.Poisson(exact=False), rng=0)
    assert len(exp.samples) > 1000 and set(built.values()) == {1}
    assert max(sizes) > 20 and len(sizes) < 15
    own = exp.for_model(2).samples
    with torch.no_grad():
        for i in range(0, 1000, 97):
            by_hand = models[2](*sentence(own.node_mask(i)).to_namedtuple())
            assert own.outputs[i] == pytest.approx(float(by_hand), abs=1e-5)


def test_a_model_that_mixes_the_graphs_of_a_batch_is_run_one_at_a_time():
    exp = explain(Reader(norm=True))
    assert np.allclose(effects(exp), truth(Reader(norm=True)), atol=1e-5)
    assert any("differed from plain runs" in note for note in exp.notes)


def test_a_model_that_takes_no_batch():
    exp = explain(lambda x, edge_index: x.sum())
    assert np.allclose(effects(exp), VECTORS.sum(1), atol=1e-5)


def test_a_model_that_wants_the_graph_alone():
    def titled(kept):
        return sentence(kept).update({"title": "ab"})

    def model(data):
        return data.x.sum() * len(data.title.upper())

    assert np.allclose(effects(explain(model, titled)), 2 * VECTORS.sum(1), atol=1e-5)


def test_edges_as_players_with_features_that_follow():
    ends = torch.tensor([[0, 1, 2, 3], [1, 2, 0, 0]])

    def rebuild(adj_mask):
        kept = ends[:, adj_mask]
        return Data(x=degree(kept[1], 4)[:, None].repeat(1, 3), edge_index=kept)

    model = Reader()
    exp = explain(model, rebuild, sg.Graph(ends))
    with torch.no_grad():
        bare = float(model(*rebuild(np.zeros(4, bool)).to_namedtuple()))
    expected = enumerated(lambda kept: model(*rebuild(kept).to_namedtuple()) - bare, 4)
    assert np.allclose(exp.directed_edges.sort_values("edge_id").coef, expected, atol=1e-5)
    with pytest.raises(ValueError, match="parameter named node_mask"):
        explain(model, rebuild, sg.Graph(ends), remove="nodes")
    with pytest.raises(ValueError, match="parameter named adj_mask"):
        explain(model, sentence, sg.Graph(ends, 5), remove="edges")


def test_dgl():
    def rebuild(kept):
        data = sentence(kept)
        graph = dgl.graph(tuple(data.edge_index), num_nodes=len(data.x))
        graph.ndata["feat"] = data.x
        return graph

    torch.manual_seed(0)
    conv, sizes = dgl.nn.SAGEConv(3, 1, "mean"), []

    def model(graph, feat):
        sizes.append(graph.batch_size)
        return dgl.nn.SumPooling()(graph, torch.tanh(conv(graph, feat)))

    exp = explain(model, rebuild)
    assert max(sizes) > 20
    expected = enumerated(lambda kept: model(g := rebuild(kept), g.ndata["feat"]), 5)
    assert np.allclose(effects(exp), expected, atol=1e-5)


def test_typed_graphs():
    def rebuild(kept):
        data = HeteroData()
        data["word"].x, data["text"].x = VECTORS[kept], torch.ones(1, 3)
        count = int(kept.sum())
        ends = torch.stack([torch.arange(count), torch.zeros(count, dtype=torch.long)])
        data["word", "in", "text"].edge_index = ends
        return data

    torch.manual_seed(0)
    conv = SAGEConv((3, 3), 1)

    def model(x_dict, edge_index_dict):
        return conv((x_dict["word"], x_dict["text"]), edge_index_dict["word", "in", "text"])

    expected = enumerated(lambda kept: model((g := rebuild(kept)).x_dict, g.edge_index_dict), 5)
    assert np.allclose(effects(explain(model, rebuild)), expected, atol=1e-5)


def test_a_random_model_gets_fresh_noise_for_each_sample():
    exp = explain(Reader(dropout=0.2), n_samples=300)
    rows = exp.nodes.sort_values("node")
    assert not exp.exact and len(np.unique(exp.samples.outputs)) > 200
    assert (np.abs(rows.coef - truth(Reader())) < 4 * rows.std_err).all()


def test_an_explainer_follows_a_model_that_changes():
    model = Reader()
    explainer = sg.Explainer(model, Rebuilt(sentence, WORDS), returns="values", empty_value=0)
    explainer.explain()
    model.load_state_dict(Reader(1).state_dict())
    assert np.allclose(effects(explainer.explain()), truth(Reader(1)), atol=1e-5)


def test_many_and_a_store(tmp_path):
    graphs = [
        Rebuilt(sentence, WORDS),
        Rebuilt(lambda kept: sentence(kept[::-1].copy()), WORDS),
    ]
    explainer = sg.Explainer(Reader(), returns="values", empty_value=0)
    for _ in range(2):
        first, second = explainer.explain_many(graphs=graphs, store=tmp_path)
        assert np.allclose(effects(first), truth(Reader()), atol=1e-5)
        assert np.allclose(effects(second), effects(first)[::-1], atol=1e-5)


def test_a_rebuild_that_misses_the_original_is_reported():
    original = sentence(np.ones(5, bool))
    original.x = 2 * original.x
    with pytest.warns(sg.SurrographWarning, match="Rebuilt with nothing removed"):
        sg.explain(Reader(), Rebuilt(sentence, WORDS, original=original), returns="values")


def test_a_random_rebuild_is_refused_and_the_random_state_kept():
    def jittered(kept):
        data = sentence(kept)
        return data.update({"x": data.x + torch.rand_like(data.x)})

    model = Reader()
    before = torch.get_rng_state()
    with pytest.raises(sg.ModelError, match="Fix the seed"):
        explain(model, jittered)
    assert torch.equal(torch.get_rng_state(), before)


def test_bad_input():
    shared = sentence(np.ones(5, bool))
    with pytest.raises(ValueError, match="very same object"):
        explain(Reader(), lambda kept: shared.update(sentence(kept)))
    with pytest.raises(ValueError, match="Name no target"):
        explain(Reader(), node=0)
    with pytest.raises(ValueError, match="no features to remove"):
        explain(Reader(), remove="features")
    with pytest.raises(TypeError, match="PyG or DGL graph"):
        explain(sum, lambda kept: sg.Graph([[0], [1]]))
    with pytest.raises(TypeError, match=r"sg\.Graph\(data\.edge_index"):
        Rebuilt(sentence, shared)
    with pytest.raises(TypeError, match="a function"):
        Rebuilt(WORDS, sentence)
