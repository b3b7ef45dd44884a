"""versus= and class_names=, against the plain model."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GCN

import surrograph as sg
from tests.zoo import dgl_tutorials, pyg_tutorials

NAMES = ["red", "green", "blue", "grey"]


def graph_and_model(seed=0):
    generator = torch.Generator().manual_seed(0)
    ends = torch.randint(40, (2, 70), generator=generator)
    ends = ends[:, ends[0] != ends[1]]
    edge_index = torch.cat([ends, ends.flip(0)], dim=1).unique(dim=1)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = GCN(5, 8, 2, 4).eval()
    return Data(3 * torch.randn(40, 5, generator=generator), edge_index), model


def dot_product(model, graph, pairs):
    embeddings = model(graph.x, graph.edge_index)
    return (embeddings[pairs[0]] * embeddings[pairs[1]]).sum(dim=1)


@torch.no_grad()
def outputs(model, data, kept=slice(None)):
    return model(data.x, data.edge_index[:, kept]).double().numpy()


def some_samples(exp):
    for number in range(0, len(exp.samples.outputs), len(exp.samples.outputs) // 12):
        yield exp.samples.adj_mask(number), exp.samples.outputs[number]


def test_samples_are_the_gap_between_two_logits():
    data, model = graph_and_model()
    exp = sg.explain(model, data, node=3, output=2, versus=3, returns="logits", rng=0)
    assert exp.path.startswith("fused")
    assert (exp.output, exp.versus, exp.scale) == (2, 3, "margin")
    assert exp.prediction == pytest.approx(outputs(model, data)[3] @ [0, 0, 1, -1], abs=1e-5)
    for kept, gap in some_samples(exp):
        assert gap == pytest.approx(outputs(model, data, kept)[3] @ [0, 0, 1, -1], abs=1e-5)
    assert "log-odds of class 2 rather than class 3" in " ".join(exp.summary().split())


@pytest.mark.parametrize("head", [torch.softmax, torch.log_softmax])
def test_the_gap_is_the_same_however_the_classes_are_returned(head):
    data, model = graph_and_model()
    of_logits = sg.explain(model, data, node=3, output=2, versus=0, rng=0)
    forward = lambda model, graph: head(model(graph.x, graph.edge_index), dim=1)  # noqa: E731
    exp = sg.explain(model, data, node=3, output=2, versus=0, rng=0, forward=forward)
    np.testing.assert_allclose(exp.samples.outputs, of_logits.samples.outputs, atol=1e-5)


@pytest.mark.parametrize("shortcuts", [True, ("crop", "stack"), False])
def test_two_links_are_explained_over_both_neighbourhoods(shortcuts):
    data, model = graph_and_model()
    explainer = sg.Explainer(model, data, forward=dot_product, returns="logits", rng=0)
    exp = explainer.explain(link=(0, 5), versus=(0, 9), shortcuts=shortcuts, n_samples=400)
    for kept, gap in some_samples(exp):
        rows = outputs(model, data, kept)
        assert gap == pytest.approx(rows[0] @ (rows[5] - rows[9]), abs=1e-4)
    if shortcuts is True:
        assert exp.path.startswith("fused")
        alone = [explainer.explain(link=(0, item)).directed_edges for item in (5, 9)]
        assert set(exp.directed_edges["edge_id"]) >= {e for t in alone for e in t["edge_id"]}


def test_a_loaded_contrast_can_be_asked_about(tmp_path):
    data, model = graph_and_model()
    explainer = sg.Explainer(model, data, forward=dot_product, returns="logits", rng=0)
    exp = explainer.explain(link=(0, 5), versus=np.array([0, 9]))
    exp.save(tmp_path / "gap.sgx")
    loaded = sg.load(tmp_path / "gap.sgx")
    assert (loaded.versus, loaded.summary()) == ((0, 9), exp.summary())
    flip = explainer.counterfactual(loaded)
    rows = outputs(model, data, flip.adj_mask)
    assert np.sign(rows[0] @ (rows[5] - rows[9])) == -np.sign(exp.prediction)
    again = explainer.reestimate(loaded, loaded.subgraph(3), rest="kept")
    assert again.prediction == pytest.approx(exp.prediction)


def test_several_models_and_many_targets():
    data, models = graph_and_model()[0], [graph_and_model(seed)[1] for seed in range(3)]
    explainer = sg.Explainer(models, data, returns="logits", rng=0)
    for exp in explainer.explain_many(nodes=[3, 4], output=1, versus=0):
        gaps = [outputs(model, data)[exp.target] @ [-1, 1, 0, 0] for model in models]
        assert exp.prediction == pytest.approx(np.mean(gaps), abs=1e-5)
    links = sg.Explainer(models, data, forward=dot_product, returns="logits", rng=0)
    exp = links.explain(link=(0, 5), versus=(0, 9))
    rows = outputs(models[2], data)
    assert exp.for_model(2).prediction == pytest.approx(rows[0] @ (rows[5] - rows[9]), abs=1e-4)


def test_what_if_and_reasons_take_a_contrast():
    data, model = graph_and_model()
    explainer = sg.Explainer(model, data, returns="logits", class_names=NAMES)
    edge = data.edge_index[:, data.edge_index[1] == 3][:, 0].tolist()
    kept = ~torch.isin(data.edge_index, torch.tensor(edge)).all(dim=0)
    answer = explainer.what_if(node=3, output=2, versus=3, remove=[edge])
    assert answer.prediction == pytest.approx(outputs(model, data, kept)[3] @ [0, 0, 1, -1])
    assert "blue rather than grey" in explainer.reasons(node=3, output=2, versus=3).sentences[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"output": 1, "versus": 1}, "is the output that is explained"),
        ({"versus": 9}, "out of range"),
        ({"versus": (0, 1)}, "Only a link"),
        ({"output": "all", "versus": 1}, "Name it with output="),
        ({"class_names": ["red"]}, "1 entries for 4 outputs"),
    ],
)
def test_bad_contrasts_are_refused(call, message):
    data, model = graph_and_model()
    with pytest.raises(ValueError, match=message):
        sg.explain(model, data, node=3, returns="logits", **call)


def test_a_contrast_holds_no_other_output():
    data, model = graph_and_model()
    exp = sg.explain(model, data, node=3, output=2, versus=3, returns="logits", rng=0)
    assert exp.for_output(2).prediction == exp.refit("ridge").prediction == exp.prediction
    with pytest.raises(ValueError, match="only the gap"):
        exp.for_output(0)
    explainer = sg.Explainer(model, data, returns="logits", rng=0)
    with pytest.raises(ValueError, match="no true label"):
        explainer.evaluate(exp, k=2, labels=[1])
    with pytest.raises(ValueError, match="leave to= out"):
        explainer.counterfactual(exp, to=1)
    with pytest.raises(ValueError, match="output 1 against 3"):
        sg.aggregate([exp, explainer.explain(node=4, output=1, versus=3)])


def test_class_names_reach_every_text(tmp_path):
    data, models = graph_and_model()[0], [graph_and_model(seed)[1] for seed in range(4)]
    explainer = sg.Explainer(models, data, returns="logits", class_names=np.array(NAMES), rng=0)
    with pytest.warns(sg.SurrographWarning, match=r"disagree.*\d for (red|green|blue|grey)"):
        exp = explainer.explain(node=3, output=2)
    exp.save(tmp_path / "named.sgx")
    exp.to_html(tmp_path / "named.html")
    one_model = sg.Explainer(models[0], data, returns="logits", class_names=NAMES, rng=0)
    texts = [
        sg.load(tmp_path / "named.sgx").summary(),
        exp.methods(),
        (tmp_path / "named.html").read_text(),
        repr(explainer.what_if(node=3, output=2)),
        sg.aggregate(one_model.explain_many(nodes=range(40), output=2), min_clusters=2).summary(),
    ]
    for text in texts:
        assert "probability of blue" in " ".join(text.lower().split())
    assert "log-odds of red" in exp.refit(output=0, scale="margin").summary()


@pytest.mark.parametrize("name", ["Rating prediction, to_hetero", "Typed links, MLPPredictor"])
def test_typed_links_can_be_set_against_each_other(name, tmp_path):
    kind = next(kind for kind in (*pyg_tutorials.KINDS, *dgl_tutorials.KINDS) if kind.name == name)
    model, graph = kind.build()
    explainer = sg.Explainer(kind.prepare(model, graph), graph, n_samples=60, **kind.options)
    relation, source, target = link = kind.target["link"]
    rival = relation, source, target - 1
    exp = explainer.explain(link=link, versus=rival, rng=0)
    scores = [explainer.what_if(link=each, scale="raw").prediction for each in (link, rival)]
    assert exp.path == "fused" and exp.prediction == pytest.approx(scores[0] - scores[1], abs=1e-5)
    exp.save(tmp_path / "gap.sgx")
    assert len(explainer.select(sg.load(tmp_path / "gap.sgx"), k=1, budget=5).edges) == 1
