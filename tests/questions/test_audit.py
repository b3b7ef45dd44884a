"""Audits against the same removals made by hand."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from torch.nn import functional as F
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GIN, GraphSAGE, RGCNConv, global_add_pool, to_hetero

import surrograph as sg
from surrograph._audit.page import listed
from tests.questions.schemas import record_of


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def without(x, columns, baseline=None):
    x = x.clone()
    x[:, columns] = x.mean(0)[columns] if baseline is None else baseline
    return x


@torch.no_grad()
def test_nodes_features_groups_relations_and_errors():
    x, ends, types = torch.randn(60, 4), torch.randint(60, (2, 200)), torch.randint(2, (200,))
    ends[1] = (ends[0] + 1 + ends[1] % 59) % 60
    model, y, nodes = RGCNConv(4, 3, 2), torch.randint(3, (60,)), torch.arange(60) >= 20
    explainer = sg.Explainer(model, Data(x, ends, edge_type=types), feature_names=list("abcd"))
    audit = explainer.audit(nodes=nodes, labels=y, feature_groups={"pair": ["c", "d"]})
    outputs = {
        "a": model(without(x, [0]), ends, types),
        "b": model(without(x, [1]), ends, types),
        "pair": model(without(x, [2, 3]), ends, types),
        "relation 0": model(x, ends[:, types != 0], types[types != 0]),
        "relation 1": model(x, ends[:, types != 1], types[types != 1]),
        "the graph": model(x, ends[:, :0], types[:0]),
    }
    intact, y = model(x, ends, types)[nodes], y[nodes]
    predicted, rows = intact.argmax(1), torch.arange(40)
    wrong = predicted != y
    table, errors = audit.table.set_index("name"), audit.errors.set_index("name")
    assert set(table.index) == set(outputs) and table.coef.is_monotonic_decreasing
    assert (audit.n_wrong, audit.loss) == (
        wrong.sum(),
        pytest.approx(F.cross_entropy(intact, y).item()),
    )
    assert table.kind["pair"] == "feature group"
    for name, output in outputs.items():
        output, row = output[nodes], table.loc[name]
        costs = F.cross_entropy(output, y, reduction="none")
        costs -= F.cross_entropy(intact, y, reduction="none")
        costs = costs.numpy()
        assert [row.coef, row.std_err] == pytest.approx([costs.mean(), stats.sem(costs)], abs=1e-5)
        assert row.accuracy == pytest.approx(
            audit.accuracy - (output.argmax(1) == y).numpy().mean(), abs=1e-6
        )
        assert row.examples[0] == 20 + (costs * costs.sum()).argmax()
        pushes = (intact - output)[rows, predicted] - (intact - output)[rows, y]
        assert errors.coef[name] == pytest.approx(pushes[wrong].mean().item(), abs=1e-5)
        assert errors.fixed[name] == pytest.approx((output.argmax(1) == y)[wrong].numpy().mean())


@torch.no_grad()
def test_links_of_a_graph_with_types():
    data = HeteroData(user={"x": torch.randn(9, 2)}, film={"x": torch.randn(7, 2)})
    for name in ("saw", "hid"):
        ends = torch.stack([torch.randint(9, (15,)), torch.randint(7, (15,))])
        data["user", name, "film"].edge_index = ends
        data["film", f"rev_{name}", "user"].edge_index = ends.flip(0)
    gnn = to_hetero(GraphSAGE(2, 4, 2), data.metadata())

    def model(x_dict, edge_index_dict, edge_label_index):
        states = gnn(x_dict, edge_index_dict)
        return (states["user"][edge_label_index[0]] * states["film"][edge_label_index[1]]).sum(1)

    pairs, y = torch.cartesian_prod(torch.arange(9), torch.arange(3)).T, torch.rand(27).round()
    audit = sg.Explainer(model, data).audit(links={("user", "likes", "film"): pairs}, labels=y)

    def loss(x_dict, edges):
        return F.binary_cross_entropy_with_logits(model(x_dict, edges, pairs), y).item()

    costs, edges = dict(audit.table[["name", "coef"]].values), data.edge_index_dict
    assert len(costs) == 7
    unseen = {kind: ends[:, :0] if "saw" in kind[1] else ends for kind, ends in edges.items()}
    assert costs["saw"] == pytest.approx(loss(data.x_dict, unseen) - audit.loss, abs=1e-5)
    blurred = data.x_dict | {"film": without(data["film"].x, [1])}
    assert costs["film", 1] == pytest.approx(loss(blurred, edges) - audit.loss, abs=1e-5)


@torch.no_grad()
def test_whole_graphs_of_a_regression():
    gnn = GIN(2, 4, 2, 1)

    def model(x, edge_index, batch=None):
        return global_add_pool(gnn(x, edge_index), batch)

    graphs = [
        Data(torch.randn(n, 2), torch.tensor([range(1, n), range(n - 1)])) for n in range(1, 11)
    ]
    graphs[0].edge_index, y = torch.empty(2, 0, dtype=torch.long), torch.randn(10)
    audit = sg.Explainer(model).audit(graphs=graphs, labels=y)

    def loss(inputs):
        return F.mse_loss(torch.cat([model(*inputs(g)) for g in graphs])[:, 0], y).item()

    intact, costs = loss(lambda g: (g.x, g.edge_index)), dict(audit.table[["name", "coef"]].values)
    bare = loss(lambda g: (g.x, g.edge_index[:, :0]))
    assert costs["the graph"] == pytest.approx(bare - intact, abs=1e-5)
    blank = loss(lambda g: (without(g.x, [1], 0), g.edge_index))
    assert costs[1] == pytest.approx(blank - intact, abs=1e-5)
    assert (audit.accuracy, audit.n_wrong) == (None, 2) and "2 largest errors" in audit.summary()


def test_a_dgl_model():
    dgl = pytest.importorskip("dgl")
    graph, model = dgl.rand_graph(30, 90).remove_self_loop(), dgl.nn.SAGEConv(3, 2, "mean")
    graph.ndata["feat"], y = torch.randn(30, 3), torch.randint(2, (30,))
    audit = sg.Explainer(model, graph).audit(nodes=range(30), labels=y)
    loss = F.cross_entropy(model(graph, without(graph.ndata["feat"], [2])), y).item()
    assert audit.table.set_index("name").coef[2] == pytest.approx(loss - audit.loss, abs=1e-5)


def leaky(*strengths, n_features=600):
    """Feature 77 holds the label, and the rest are noise of which the model makes a little."""
    rng = np.random.default_rng(0)
    y, x = rng.integers(2, size=200), rng.normal(size=(200, n_features))
    x[:, 77] = 2 * y - 1
    weights = rng.normal(0, 1.5 / n_features**0.5, n_features)

    def model(strength):
        scaled = np.where(np.arange(n_features) == 77, strength, weights)
        return lambda adj_mask, feature_mask: x @ (scaled * feature_mask)[:, None]

    models = [model(strength) for strength in strengths]
    names = [f"<{number}>$" for number in range(n_features)]
    graph = sg.Graph([[0], [1]], 200)
    return sg.Explainer(models if strengths[1:] else models[0], graph, feature_names=names), y


def test_a_screen_finds_the_leak_and_measures_it_exactly():
    explainer, y = leaky(2.0)
    screened = explainer.audit(range(200), labels=y, n_samples=100, rng=0)
    whole = explainer.audit(range(200), labels=y, n_samples=600).table
    assert len(whole) == 601 and len(screened.table) == 53
    assert whole.name[whole.qvalue < 0.05].tolist() == ["<77>$"]
    assert screened.table.iloc[0].tolist() == whole.iloc[0].tolist()
    assert screened.sentences[0].startswith("The model leans most on the feature <77>$.")
    assert "52 of 600 features" in screened.summary()
    assert record_of(screened)["table"][0]["name"] == "<77>$"
    for kind in ("table", "errors"):
        ax = screened.plot(kind, k=3)
        drawn = ax.collections[-1].get_offsets()[:, 0]
        np.testing.assert_allclose(drawn, getattr(screened, kind).coef[:3])
        plt.close(ax.figure)


def test_models_that_differ_widen_the_interval():
    def first_row(*strengths):
        explainer, y = leaky(*strengths, n_features=80)
        return explainer.audit(range(200), labels=y).table.iloc[0]

    alone = [first_row(strength) for strength in (0.5, 2.0, 4.0)]
    together = first_row(0.5, 2.0, 4.0)
    assert together.coef == pytest.approx(np.mean([row.coef for row in alone]))
    assert together.std_err > 2 * max(row.std_err for row in alone)


def test_a_model_without_errors_and_bad_requests():
    explainer, y = leaky(50.0, n_features=80)
    audit = explainer.audit(range(200), labels=y)
    assert audit.errors.empty and "wrong" not in audit.summary()
    plt.close(audit.plot("errors").figure)
    for arguments, message in [
        ({"nodes": range(5), "labels": y[:4]}, "4 entries for 5"),
        ({"nodes": range(2), "labels": ["a", "b"]}, "must be numbers"),
        ({"nodes": range(2), "labels": [0, np.nan]}, "missing"),
        ({"nodes": range(2), "labels": [0, 2], "returns": "logits"}, "0 to 1"),
        ({"nodes": [0], "labels": [1]}, "two targets"),
        ({"labels": y}, "exactly one"),
        ({"nodes": range(200), "labels": y, "remove": "nodes"}, "not 'nodes'"),
    ]:
        with pytest.raises(ValueError, match=message):
            explainer.audit(**arguments)


def test_its_page_lists_no_further_row_that_is_clear_and_yet_negligible():
    rows = pd.DataFrame({"coef": [0.4, 0.1, 0.05, 1e-5], "qvalue": [0, 0.5, 0, 0]})
    assert listed(rows, k=1, confidence=0.95).index.tolist() == [0, 2]
