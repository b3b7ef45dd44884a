"""Every kind of target on real models, against the model called by hand."""

import numpy as np
import pytest

import surrograph as sg

torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric")
pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")


class Pooled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body = pyg.nn.GIN(4, 8, 2, 3)

    def forward(self, x, edge_index, batch=None):
        return pyg.nn.global_add_pool(self.body(x, edge_index), batch)


class Typed(torch.nn.Module):
    def __init__(self, edge_types):
        super().__init__()
        self.convs = torch.nn.ModuleList(
            pyg.nn.HeteroConv({kind: pyg.nn.GraphConv(4, 4) for kind in edge_types})
            for _ in range(2)
        )

    def forward(self, x_dict, edge_index_dict):
        for conv in self.convs:
            x_dict = {kind: x.tanh() for kind, x in conv(x_dict, edge_index_dict).items()}
        return 3 * x_dict["user"]


def random_graph():
    ends = pyg.utils.to_undirected(torch.randint(14, (2, 24)))
    ends = ends[:, torch.randperm(ends.shape[1])]
    return pyg.data.Data(x=torch.randn(14, 4), edge_index=ends)


def dot(model, graph, pairs):
    z = model(graph.x, graph.edge_index)
    return (z[pairs[0]] * z[pairs[1]]).sum(-1)


def node():
    model, data = pyg.nn.GCN(4, 8, 2, 3), random_graph()
    explainer = sg.Explainer(model, data, returns="logits")
    exp = explainer.explain(node=0, rng=0)
    return explainer, exp, lambda m: model(data.x, data.edge_index[:, m])[0].softmax(0)[exp.output]


def regression():
    model, data = pyg.nn.GraphSAGE(4, 8, 2, 1), random_graph()
    explainer = sg.Explainer(model, data, returns="values")
    exp = explainer.explain(node=0, rng=0)
    return explainer, exp, lambda m: model(data.x, data.edge_index[:, m])[0]


def link():
    model, data = pyg.nn.GCN(4, 8, 2, 4), random_graph()
    explainer = sg.Explainer(model, data, returns="logits", forward=dot)
    return (
        explainer,
        explainer.explain(link=(0, 5), rng=0),
        lambda m: dot(model, data.edge_subgraph(torch.tensor(m)), [0, 5]).sigmoid(),
    )


def graph():
    model, data = Pooled(), random_graph()
    explainer = sg.Explainer(model, returns="logits")
    exp = explainer.explain(graph=data, rng=0)
    return explainer, exp, lambda m: model(data.x, data.edge_index[:, m])[0].softmax(0)[exp.output]


def heterogeneous():
    data = pyg.data.HeteroData()
    data["user"].x, data["film"].x = torch.randn(5, 4), torch.randn(6, 4)
    data["user", "likes", "film"].edge_index = (torch.rand(5, 6) < 0.5).nonzero().T
    data["user", "follows", "user"].edge_index = torch.tensor([[1, 2, 3], [0, 0, 1]])
    data = pyg.transforms.ToUndirected()(data)
    model = Typed(data.edge_types)
    explainer = sg.Explainer(model, data, returns="logits")
    exp = explainer.explain(node=("user", 0), rng=0)

    def output(masks):
        edges = {kind: ends[:, masks[kind]] for kind, ends in data.edge_index_dict.items()}
        return model(data.x_dict, edges)[0].softmax(0)[exp.output]

    return explainer, exp, output


@pytest.fixture(scope="module", params=[node, regression, link, graph, heterogeneous])
def case(request):
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        explainer, exp, output = request.param()
    assert len(exp.edges) > 4
    return explainer, exp, lambda mask: output(mask).item()


@pytest.mark.parametrize("goal", ["sufficient", "necessary", "both"])
def test_select_and_evaluate_report_what_the_model_gives(case, goal):
    explainer, exp, output = case
    found = explainer.select(exp, 3, goal=goal, budget=300)
    assert len(found.edges) == 3
    assert found.fidelity == pytest.approx(abs(output(found.adj_mask) - exp.prediction), abs=1e-5)
    table = explainer.evaluate(exp, subgraph=found).table.set_index("method")
    top = abs(output(exp.subgraph(3).adj_mask) - exp.prediction)
    assert table.fidelity["surrograph"] == pytest.approx(top, abs=1e-5)
    assert table.fidelity["subgraph"] == pytest.approx(found.fidelity, abs=1e-5)
    assert goal != "sufficient" or found.fidelity <= top + 1e-5


def test_a_counterfactual_reaches_its_value(case):
    explainer, exp, output = case
    lowest = explainer.select(exp, 2, goal="necessary", budget=300).prediction_without
    value = 0.1 * exp.prediction + 0.9 * lowest
    found = explainer.counterfactual(exp, value=value)
    assert 1 <= len(found.removed) <= 2
    assert found.new_prediction == pytest.approx(output(found.adj_mask), abs=1e-5)
    assert (found.new_prediction - value) * (exp.prediction - value) <= 0


def test_reestimated_samples_are_the_models_outputs(case):
    explainer, exp, output = case
    sub = exp.subgraph(3, connected=True)
    samples = explainer.reestimate(exp, sub).samples
    outputs = [output(samples.adj_mask(i)) for i in range(len(samples))]
    np.testing.assert_allclose(samples.outputs, outputs, atol=1e-5)
    assert outputs[samples.design.sizes().argmax()] == pytest.approx(output(sub.adj_mask))


def test_stability_runs_for_every_kind_of_target(case):
    explainer, exp, _ = case
    table = explainer.evaluate(exp, 3, seeds=2).table.set_index("method")
    assert table.stability["surrograph"] > table.stability["random"]
