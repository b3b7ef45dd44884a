import json
from pathlib import Path

import dgl
import jsonschema
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GCN, GIN, HeteroConv, HypergraphConv, SAGEConv, global_add_pool

import surrograph as sg
from surrograph_pyg import karate_club
from tests.edits.shop import AMOUNT, BUSY, NAMES, NEIGHBOUR, OWN, PAID, PAYS, Rules, shop

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/schemas/reasons.json").read_text())


def explainer(model=None, data=None, **options):
    options = {"returns": "logits", "feature_names": NAMES} | options
    return sg.Explainer(model or Rules(), shop() if data is None else data, **options)


@pytest.mark.parametrize(
    ("account", "wanted"),
    [
        (OWN, {"kind": "own feature", "feature": "disputes", "node": OWN, "value": 9}),
        (NEIGHBOUR, {"kind": "neighbour feature", "feature": "risk", "node": 59, "value": 9}),
        (AMOUNT, {"kind": "edge attribute", "feature": "amount", "edge_id": 7, "reverse_id": 7}),
        (BUSY, {"kind": "edge", "source": BUSY, "edge_type": list(PAYS)}),
    ],
)
def test_the_first_reason_is_the_planted_one(account, wanted):
    reasons = explainer().reasons(("account", account))
    record = json.loads(reasons.to_json())
    jsonschema.validate(record, SCHEMA)
    assert wanted.items() <= record["reasons"][0].items()
    assert reasons.graph_is_reason == (account != OWN)
    assert ("The graph is not the reason" in str(reasons)) == (account == OWN)
    assert reasons.table.kind[0] == wanted["kind"] and len(reasons) == len(list(reasons)) <= 3


@pytest.mark.parametrize("node", [0, 8, 9, 33])
def test_fewer_reasons_are_the_first_of_more_and_what_if_confirms_them(node):
    explainer = sg.Explainer(*karate_club())
    few, many = explainer.reasons(node, k=1), explainer.reasons(node, k=10)
    assert few.sentences == many.sentences[:1]
    for row in many.table.itertuples():
        if row.kind == "edge":
            edit = {"remove": [row.edge_id]}
        else:
            edit = {"set": {row.node: {row.feature: row.baseline}}}
        change = explainer.what_if(node, scale=many.scale, **edit).change
        assert -change == pytest.approx(row.alone, abs=1e-5)
        assert row.coef == row.alone or "but only without" in row.sentence


def test_the_strongest_deletion_is_among_the_first_three():
    model, data = karate_club()
    explainer = sg.Explainer(model, data)
    pairs = [pair for pair in data.edge_index.T.tolist() if pair[0] < pair[1]]
    for node in (2, 9, 19):
        reasons = explainer.reasons(node)
        falls = [-explainer.what_if(node, remove=[p], scale=reasons.scale).change for p in pairs]
        assert np.isclose(reasons.table.alone, max(falls), atol=1e-5).any()


def test_an_edge_follows_the_value_that_it_carries():
    first, second = explainer().reasons(("account", AMOUNT)).table[:2].itertuples()
    assert (first.kind, second.kind, second.edge_id) == ("edge attribute", "edge", first.edge_id)
    assert f"largely through {first.name}" in second.sentence


@pytest.mark.parametrize("n_causes", [2, 4])
def test_causes_that_stand_in_for_each_other_are_all_found(n_causes):
    x = torch.tensor([[7.0] * n_causes + [0.0] * 20])
    data = Data(x, torch.empty(2, 0, dtype=torch.long))
    largest = sg.Explainer(lambda x, edge_index: x.amax(1, keepdim=True), data, returns="values")
    table = largest.reasons(0, k=10, background=np.zeros((3, x.shape[1]))).table
    assert table.feature.tolist() == list(range(n_causes))
    assert (table.coef == 7).all() and (table.alone == 0).all()
    assert "but only without its own feature 1" in table.sentence[0]


def test_two_payments_that_stand_in_for_each_other_are_both_found():
    data = shop()
    data[PAYS].edge_attr[6, 1] = data[PAID].edge_attr[6, 1] = 9
    table = explainer(data=data).reasons(("account", AMOUNT)).table
    assert set(table.edge_id[:2]) == {6, 7} and (table.coef[:2] > 0.9).all()


def one_merchant():
    data = shop()
    return data, data.subgraph({"account": torch.tensor([1]), "merchant": torch.tensor([59])})


def test_a_baseline_that_equals_the_value_is_never_silent():
    _, batch = one_merchant()
    with pytest.warns(sg.SurrographWarning, match="baseline equals the value"):
        assert explainer(data=batch).reasons(("account", 0)).table.kind.tolist() == ["edge"]
    with pytest.warns(sg.SurrographWarning, match="equals every value.*background="):
        explainer(data=batch).explain(("account", 0), remove="features")


@pytest.mark.parametrize("form", ["graph", "graphs", "tables"])
def test_the_background_gives_the_baselines(form):
    data, batch = one_merchant()
    tables = {"merchant": pd.DataFrame(data["merchant"].x), "account": data["account"].x.tolist()}
    given = {"graph": data, "graphs": [data, data], "tables": tables | {"pays": [[0.5, 0.5]]}}
    own = explainer(data=batch, background=given[form])
    first = own.reasons(("account", 0), feature_baseline=None).table.iloc[0]
    assert first.feature == "risk" and first.coef > 0.9
    assert first.baseline == pytest.approx(data["merchant"].x[:, 1].mean().item())
    features = own.explain(("account", 0), remove="features", rng=0).features
    assert features.feature[0] == ("merchant", "risk") and features.coef[0] > 0.9


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"shop": [[1, 2]]}, "type in background="),
        ({"merchant": [[1, 2, 3]]}, "3 columns"),
        (np.ones((2, 2)), "dict by type"),
        ("data", "a list of graphs"),
    ],
)
def test_a_wrong_background_is_refused(given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        explainer().reasons(("account", 0), background=given)


def test_a_type_with_no_nodes_and_the_full_graphs_ids():
    data = shop()
    data["device"].x = torch.empty(0, 3)
    data["account", "uses", "device"].edge_index = torch.empty(2, 0, dtype=torch.long)
    for store in data.node_stores:
        store.n_id = 100 + torch.arange(store.num_nodes)
    reasons = explainer(data=data, node_names="n_id").reasons(("account", 100 + NEIGHBOUR))
    assert reasons.sentences[0].startswith("Merchant 159's risk is 9, where")


def test_several_models_give_students_interval():
    models = [Rules(gain) for gain in (1.1, 1.2, 1.4)]
    options = {"node": ("account", OWN), "scale": "margin", "k": 1}
    each = [explainer(model).reasons(**options).table.coef[0] for model in models]
    reasons = explainer(models).reasons(**options)
    first = reasons.table.iloc[0]
    assert (first.coef, first.std_err) == pytest.approx((np.mean(each), stats.sem(each)), rel=1e-4)
    assert first.ci_high - first.coef >= stats.t.ppf(0.975, 2) * first.std_err * 0.999
    assert "3 models" in reasons.uncertainty and " to " in reasons.sentences[0]


def test_a_random_models_noise_is_in_the_interval():
    state = torch.get_rng_state()
    first = explainer(Rules(noise=0.5)).reasons(("account", OWN), 1, scale="margin").table.iloc[0]
    truth = 2 * (9 - shop()["account"].x[:, 1].mean().item())
    assert first.ci_low < truth < first.ci_high and not first.exact
    assert torch.equal(state, torch.get_rng_state())


def test_a_spent_time_budget_still_gives_an_exact_reason():
    reasons = explainer().reasons(("account", AMOUNT), time_budget=1e-9)
    assert not reasons.complete and "time budget" in str(reasons)
    assert reasons.table.feature[0] == "amount" and reasons.table.exact[0]


def test_a_saturated_score_is_explained_in_log_odds():
    def model(x, edge_index):
        return x + 30

    data = Data(torch.tensor([[8.0], [0.0]]), torch.tensor([[1], [0]]))
    reasons = sg.Explainer(model, data, returns="logits").reasons(0)
    assert reasons.scale == "margin" and reasons.table.coef[0] == pytest.approx(4)


def random_graph(n=700):
    torch.manual_seed(0)
    return Data(torch.randn(n, 5), torch.randint(n, (2, 3 * n)))


def test_crops_give_what_the_plain_model_gives_and_leave_the_graph_alone():
    data = random_graph()
    own, before = sg.Explainer(GCN(5, 8, 2, 3).eval(), data, returns="logits"), data.x.clone()
    fast, slow = own.reasons(5), own.reasons(5, shortcuts=False)
    assert fast.table.name.tolist() == slow.table.name.tolist() and len(fast)
    np.testing.assert_allclose(fast.table.coef, slow.table.coef, atol=1e-5)
    assert torch.equal(before, data.x)


def test_a_shortcut_that_misses_what_values_do_is_dropped():
    class Centred(GCN):
        def forward(self, x, edge_index):
            # Deleting edges cannot show this, since the first column is centred already.
            return super().forward(x, edge_index) + 300 * (x[:, 0].mean() - 1).abs()

    data = random_graph()
    data.x[:, 0] = 1
    own = sg.Explainer(Centred(5, 8, 2, 1).eval(), data, returns="values", feature_baseline=0)
    fast, slow = own.reasons(5), own.reasons(5, shortcuts=False)
    assert (fast.prediction, fast.without) == pytest.approx((slow.prediction, slow.without), 1e-4)


def test_a_whole_graph_and_a_dgl_graph():
    class Pooled(GIN):
        def forward(self, x, edge_index, batch=None):
            return global_add_pool(x[:, :1] + 0.01 * super().forward(x, edge_index), batch)

    data = random_graph(40)
    data.x[17, 0] = 20
    first = sg.Explainer(Pooled(5, 4, 1, 1), returns="values").reasons(graph=data).table.iloc[0]
    assert (first.kind, first.node, first.feature) == ("node feature", 17, 0)

    def weighted(graph, feat):
        return dgl.ops.u_mul_e_sum(graph, feat, graph.edata["amount"])

    graph = dgl.graph(([1, 2, 3], [0, 0, 0]))
    graph.ndata["feat"], graph.edata["amount"] = torch.ones(4, 1), torch.tensor([[1.0], [7], [1]])
    with pytest.warns(sg.SurrographWarning, match="baseline equals"):
        reasons = sg.Explainer(weighted, graph, returns="values").reasons(0)
    assert reasons.sentences[0] == (
        "The amount of the edge from node 2 to node 0 is 7, where 3 is typical. That raises the "
        "raw output by 4."
    )


@pytest.mark.parametrize("bad", [{"k": 0}, {"k": 11}, {"time_budget": -1}, {"output": "all"}])
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        explainer().reasons(("account", 0), **bad)


def test_a_sum_over_relations_is_not_taken_for_one_over_a_types_nodes():
    """A stack of two copies has two devices, and HeteroConv adds two relations' messages."""
    torch.manual_seed(0)
    data = HeteroData()
    data["user"].x, data["device"].x = torch.randn(900, 4), torch.randn(900, 4)
    data["user", "knows", "user"].edge_index = torch.randint(900, (2, 2000))
    data["device", "serves", "user"].edge_index = torch.tensor([[0], [5]])
    layer = HeteroConv({relation: SAGEConv(4, 1) for relation in data.edge_types})

    def forward(model, graph):
        return model(graph.x_dict, graph.edge_index_dict)["user"]

    explainer = sg.Explainer(layer, data, forward=forward, returns="values")
    explainer.reasons(("user", 5))
    assert explainer.explain(("user", 5), shortcuts=("crop", "stack")).path == "cropped and stacked"


def test_hyperedges_have_no_features_to_blame():
    torch.manual_seed(0)
    data = Data(torch.randn(4, 2), hyperedge_index=torch.tensor([[0, 1, 2, 0, 3], [0, 0, 0, 1, 1]]))
    explainer = sg.Explainer(HypergraphConv(2, 1), data, returns="values")
    first = explainer.reasons(0, k=10).table.query("kind != 'edge'").iloc[0]
    change = explainer.what_if(0, set={first.node: {first.feature: first.baseline}}).change
    assert change == pytest.approx(-first.coef)
