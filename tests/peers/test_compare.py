import random

import numpy as np
import pytest
import torch
from scipy import stats
from torch_geometric import explain as pyg
from torch_geometric import nn
from torch_geometric.data import Data
from torch_geometric.utils import add_self_loops, sort_edge_index, to_torch_csr_tensor

import surrograph as sg
from surrograph_pyg import compare
from surrograph_pyg._peers import PEERS, peer_scores
from tests.peers.models import WRITES, Links, Pooled, Sum, Typed, library, ring

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")

BRIEF = {name: {} for name in PEERS} | {
    "gnnexplainer": {"epochs": 3},
    "pgexplainer": {"epochs": 2},
    "integrated_gradients": {"n_steps": 4},
}


def scores(peer, model, data, node, settings=None, **options):
    exp = sg.explain(model, data, node, rng=0, n_samples=200, **options)
    return peer_scores(peer, model, [exp], 0, **settings or {})[0]


def notes(table):
    return {row.method: row.note for row in table.itertuples() if row.note}


def as_shipped(algorithm, model, data, node):
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = pyg.Explainer(model, algorithm, "model", config, edge_mask_type="object")
    return explainer(data.x, data.edge_index, index=node).edge_mask.numpy()


@pytest.mark.parametrize("peer", ["gradient", "integrated_gradients", "deeplift"])
def test_signed_peers_find_each_message_of_a_linear_model(peer):
    data = ring()
    source, target = data.edge_index
    found = scores(peer, Sum(), data, 2, returns="values")
    np.testing.assert_allclose(found, data.x[source, 0] * (target == 2), atol=1e-6)


@pytest.mark.parametrize("squash", [lambda h: (h - 1).relu(), torch.nn.Tanh(), torch.sigmoid])
def test_deeplift_adds_up_to_the_change_however_the_activation_is_written(squash):
    data = ring()
    data.x = data.x.abs() + 0.5
    model = Sum(squash)
    change = model(data.x, data.edge_index)[2] - model(0 * data.x, data.edge_index)[2]
    found = scores("deeplift", model, data, 2, returns="values")
    assert found.sum() == pytest.approx(change.item(), rel=1e-4)
    slopes = scores("gradient", model, data, 2, returns="values")
    assert abs(slopes.sum() - found.sum()) > 0.05


def test_deeplift_passes_an_activation_that_comes_before_any_message():
    data = ring()
    source, target = data.edge_index

    def forward(model, graph):
        return model(graph.x.tanh(), graph.edge_index)

    found = scores("deeplift", Sum(), data, 2, returns="values", forward=forward)
    np.testing.assert_allclose(found, data.x[source, 0].tanh() * (target == 2), atol=1e-6)


def test_heterogeneous_attention_adds_up_to_one_at_the_target():
    data = library()
    model = Typed(lambda *sizes: nn.GATConv(*sizes, add_self_loops=False))
    found = scores("attention", model, data, ("paper", 1))[:8]
    into = found[data[WRITES].edge_index[1] == 1]
    assert into.sum() == pytest.approx(1) and len(into) == 2
    assert scores("deeplift", model, data, ("paper", 1)).any()


def test_the_gradient_on_a_crop_is_that_of_the_probability_on_the_whole_graph():
    data = ring(30)
    model = nn.GCN(4, 6, 2, 3).eval()
    found, mask = scores("gradient", model, data, 1), torch.ones(62, requires_grad=True)
    pyg.algorithm.utils.set_masks(model, mask, data.edge_index, apply_sigmoid=False)
    p = model(data.x, data.edge_index)[1].softmax(0).max()
    p.backward()
    np.testing.assert_allclose(found * (p * (1 - p)).item(), mask.grad, atol=1e-6)


def test_attention_is_pygs_on_the_whole_graph():
    data = ring(30)
    model = nn.GAT(4, 6, 2, 3, heads=2).eval()
    expected = as_shipped(pyg.AttentionExplainer("mean"), model, data, 1)
    found = scores("attention", model, data, 1)
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert found.any()


def test_pgexplainer_sees_the_whole_graphs_embeddings():
    data = ring(30)
    model = nn.GCN(4, 6, 2, 3).eval()
    found = scores("pgexplainer", model, data, 1, {"epochs": 1, "lr": 0.0})
    torch.manual_seed(np.random.default_rng(0).integers(2**32))
    algorithm = pyg.PGExplainer(1, lr=0.0)
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = pyg.Explainer(model, algorithm, "phenomenon", config, edge_mask_type="object")
    algorithm.train(0, model, data.x, data.edge_index, target=data.y, index=1)
    expected = explainer(data.x, data.edge_index, target=data.y, index=1).edge_mask
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_gnnexplainer_on_a_crop_agrees_with_pygs_on_the_whole_graph():
    data = ring(400)
    model = nn.GraphSAGE(4, 6, 2, 3).eval()
    settings = {"epochs": 30, "lr": 0.03, "edge_ent": 0.0}
    found = scores("gnnexplainer", model, data, 1, settings)
    expected = as_shipped(pyg.GNNExplainer(**settings), model, data, 1)
    np.testing.assert_allclose(found, expected, atol=0.08)
    assert np.ptp(expected[expected > 0]) > 0.3


def test_pgexplainer_learns_which_edges_carry_the_class():
    """In each star one leaf has a mark, and the centre's class is that mark's sign."""

    class Marks(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = nn.SimpleConv("sum", combine_root="cat")

        def forward(self, x, edge_index):
            return 6 * self.conv(x, edge_index)[:, 2:]

    leaves = torch.arange(4, 20)
    data = Data(x=torch.zeros(20, 2), edge_index=torch.stack([leaves, leaves % 4]))
    data.x[4:8] = torch.eye(2).repeat(2, 1)
    results = sg.Explainer(Marks(), data, returns="logits").explain_many(range(4), rng=0)
    before = dict(pyg.PGExplainer.coeffs)
    found = peer_scores("pgexplainer", Marks(), results, 0, epochs=40, edge_ent=0.0)
    for centre, mask in enumerate(found):
        assert mask[centre] > 0.5 > mask[centre + 4 :: 4].max()
    assert pyg.PGExplainer.coeffs == before


@pytest.mark.parametrize("peer", ["gradient", "deeplift", "attention"])
def test_scores_land_on_the_right_edges_when_loops_are_sorted_in(peer):
    data = ring()
    model = nn.GAT(4, 6, 2, 3).eval()
    looped = data.clone()
    looped.edge_index = sort_edge_index(add_self_loops(data.edge_index)[0])
    real = looped.edge_index[0] != looped.edge_index[1]
    expected = scores(peer, model, data, 1)
    np.testing.assert_allclose(scores(peer, model, looped, 1)[real], expected, atol=1e-5)
    assert expected.any()


def test_the_table_has_every_method_and_the_measures_of_evaluate():
    data = ring()
    model = nn.GAT(4, 6, 2, 3).eval()
    table = compare(model, data, [1, 5], peers=BRIEF, k=2, labels=data.y, goal="sufficient")
    assert list(table.method) == ["surrograph", "select", *PEERS, "random"]
    assert not notes(table) and table.fidelity.notna().all()
    explainer = sg.Explainer(model, data)
    results = explainer.explain_many([1, 5], rng=0)
    effects = [exp.directed_edges.sort_values("edge_id") for exp in results]
    signed = {
        "effects": [np.bincount(rows.edge_id, rows.coef, data.num_edges) for rows in effects],
        "gradient": peer_scores("gradient", model, results, 0),
    }
    direct = explainer.evaluate(results, 2, labels=data.y, scores=signed).table
    np.testing.assert_allclose(table.fidelity[[0, 2]], direct.fidelity[1:3], rtol=1e-5)
    again = compare(model, data, [1, 5], peers=BRIEF, k=2, labels=data.y, goal="sufficient")
    assert again.drop(columns="seconds").equals(table.drop(columns="seconds"))


def test_links_graphs_types_and_other_signatures():
    data = ring()
    table = compare(Links(), data, links=[(0, 5)], peers=BRIEF, k=2)
    assert set(notes(table)) == {"attention", "pgexplainer"}
    assert "not links" in notes(table)["pgexplainer"]

    edgeless = Data(x=data.x, edge_index=data.edge_index[:, :0], y=torch.tensor([0]))
    table = compare(Pooled(), graphs=[ring(5), edgeless], peers=BRIEF, sparsity=[0.5, 0.8])
    assert notes(table) == {"attention": "The model has no attention layers."}

    table = compare(Typed(), library(), {"paper": [1, 3]}, peers=BRIEF, k=1)
    assert set(notes(table)) == {"attention", "pgexplainer"}
    table = compare(Typed(), library(), links=[(WRITES, 0, 2)], peers=BRIEF, k=1)
    assert set(notes(table)) == {"attention", "pgexplainer"}

    def forward(model, graph):
        return model(graph.x, graph.edge_index).softmax(1)

    with torch.inference_mode():
        table = compare(nn.GCN(4, 6, 2, 3), data, [1], peers=BRIEF, k=2, forward=forward)
    assert set(notes(table)) == {"attention"}


def test_an_adjacency_matrix_is_listed_as_the_reason():
    data = ring()
    sparse = Data(x=data.x, adj_t=to_torch_csr_tensor(data.edge_index), y=data.y)
    table = compare(nn.GraphSAGE(4, 6, 2, 3), sparse, [1], peers="gradient", k=2)
    assert "edge_index" in notes(table)["gradient"]
    assert table.set_index("method").fidelity.isna().to_dict() == {
        "surrograph": False,
        "random": False,
        "gradient": True,
    }


def test_the_model_and_random_state_are_left_as_found_when_peers_fail():
    """PyG's explainers fail on RGCNConv, and leave masks on which the model itself then fails."""

    class Relational(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.RGCNConv(4, 3, 2), torch.nn.BatchNorm1d(3).eval()

        def forward(self, x, edge_index, edge_type):
            return self.norm(self.conv(x, edge_index, edge_type))

    data = ring()
    data.edge_type = torch.arange(data.num_edges) % 2
    model = Relational()

    def state():
        return (
            model(data.x, data.edge_index, data.edge_type).tolist(),
            {name: value.tolist() for name, value in model.state_dict().items()},
            [(m.training, sorted(vars(m)), len(m._forward_hooks)) for m in model.modules()],
            [(p.grad, p.requires_grad) for p in model.parameters()],
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),  # noqa: NPY002
            random.getstate(),
        )

    before = state()
    table = compare(model, data, [1], peers=BRIEF, k=2)
    assert notes(table)["gnnexplainer"].startswith("It raised")
    assert state() == before


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ({"peers": ["gradeint"]}, ValueError, "gradient"),
        ({"peers": {"gnnexplainer": {"epoch": 3}}}, TypeError, "epochs"),
        ({"nodes": []}, ValueError, "no targets"),
        ({"nodes": [99]}, (ValueError, IndexError), "99"),
        ({"k": -1}, ValueError, "whole number"),
        ({"labels": [0, 1, 2]}, ValueError, "labels="),
        ({"graph": sg.Graph([[0], [1]])}, TypeError, "PyG"),
    ],
)
def test_bad_input_is_named(given, error, words):
    with pytest.raises(error, match=words):
        compare(nn.GCN(4, 6, 2, 3), **{"graph": ring(), "nodes": [1], "k": 2} | given)


def test_a_comparison_has_each_targets_rows_paired_intervals_and_latex():
    torch.manual_seed(0)
    data, model = ring(), nn.GCN(4, 6, 2, 3).eval()
    truth = np.arange(data.num_edges) % 3 == 0
    table = compare(model, data, range(8), peers=["gradient"], k=[1, 2], truth=truth)
    rows = table.per_target.query("k == 2").pivot(index="target", columns="method")
    test = stats.ttest_rel(rows.fid_plus_prob.surrograph, rows.fid_plus_prob.random)
    paired = table.paired.query("method == 'random' and k == 2 and measure == 'fid_plus_prob'")
    expected = [*test.confidence_interval(), test.pvalue]
    np.testing.assert_allclose(paired[["ci_low", "ci_high", "pvalue"]].iloc[0], expected)
    np.testing.assert_allclose(table.groupby("method").auc.first(), rows.auc.mean())
    assert table.to_latex().count(r"\\") == 1 + len(table) and len(table.query("k == 1")) == 3
