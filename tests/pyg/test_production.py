"""What tables, targets and refusals are like for the zoo's production models."""

import numpy as np
import pytest
import torch
from torch_geometric import nn
from torch_geometric.data import Data

import surrograph as sg
from tests.pyg.plain import RAW, assert_plain
from tests.zoo import production_kinds as kinds
from tests.zoo import production_models as m
from tests.zoo.graphs import molecule, nodes, sampled, typed
from tests.zoo.pyg_kinds import relations
from tests.zoo.pyg_models import Two

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")


def built(name):
    return next(kind for kind in kinds.KINDS if kind.name == name).build()


def test_tables_give_the_full_graphs_ids():
    data, batch = nodes(), kinds.batch()
    exp = sg.explain(m.Seeds(), batch, node=1, remove=("edges", "nodes"), **RAW)
    edges = exp.directed_edges
    ends = batch.n_id[np.stack([edges.source, edges.target])]
    assert torch.equal(data.edge_index[:, edges.e_id.to_numpy()], ends)
    assert exp.nodes.n_id.tolist() == batch.n_id[exp.nodes.node.tolist()].tolist()


def test_a_node_that_is_no_seed_has_no_row():
    with pytest.raises(sg.ModelError, match="seeds of a sampled batch"):
        sg.explain(m.Seeds(), kinds.batch(), node=5, **RAW)


def test_a_loaders_seeds_are_explained_under_their_own_names():
    model, data = m.TypedSeeds(relations).eval(), typed()
    loader = (sampled(data, {"paper": seeds}) for seeds in ([15, 0], [1]))
    results = sg.Explainer(model, node_names="n_id", **RAW).explain_many(loader=loader)
    assert [exp.target for exp in results] == [("paper", 15), ("paper", 0), ("paper", 1)]
    whole = super(m.TypedSeeds, model).forward(data.x_dict, data.edge_index_dict)["paper"]
    assert [exp.prediction for exp in results] == pytest.approx(
        whole[[15, 0, 1], 0].tolist(), abs=1e-5
    )


def test_a_batch_of_links_gives_its_seeds_and_not_its_negatives():
    batch = sampled(nodes(), {None: [30, 33, 7]})
    del batch.batch_size
    batch.input_id, batch.edge_label_index = torch.tensor([4]), torch.tensor([[0, 0], [1, 2]])
    model = nn.GAE(Two())
    (exp,) = sg.Explainer(model, **RAW).explain_many(loader=[batch])
    assert exp.target == (0, 1)


@pytest.mark.parametrize(
    ("names", "partners"),
    [(None, {0: 3}), (["likes", "rev_likes", "blocks"], {0: 1, 2: 3})],
)
def test_directions_pair_within_a_relation_or_with_a_named_inverse(names, partners):
    ends, kind = torch.tensor([[0, 1, 1, 1], [1, 0, 0, 0]]), torch.tensor([0, 1, 2, 0])
    if names:
        ends[:, 3], kind[3] = torch.tensor([0, 1]), 2
    data = Data(torch.randn(2, 4), ends, edge_type=kind, relation_names=names)
    table = sg.explain(nn.RGCNConv(4, 2, 3), data, node=0, **RAW).edges
    paired = table[table.reverse_id >= 0]
    assert dict(map(sorted, zip(paired.edge_id, paired.reverse_id, strict=True))) == partners
    assert table.relation.tolist() == [
        names[k] if names else k for k in kind[table.edge_id.tolist()]
    ]


def test_each_relation_of_a_pair_has_its_own_score():
    model, data = built("R-GCN with DistMult")
    explainer, pair = sg.Explainer(model, data, **RAW), torch.tensor([[30], [33]])
    for relation in (0, 2, 0):

        def plain(edges, relation=relation):
            z = model.encode(data.edge_index[:, edges], data.edge_type[edges])
            return model.decode(z, pair, [relation])

        assert_plain(explainer.explain(link=(relation, 30, 33)), plain)
    with pytest.raises(sg.ModelError, match=r"link=\(relation, source, target\)"):
        explainer.explain(link=(30, 33))


def test_an_edge_is_found_by_its_ends():
    model, data = built("A row per edge")
    explainer, (source, target) = sg.Explainer(model, data, **RAW), data.edge_index[:, 40].tolist()
    assert explainer.explain(edge=(source, target)).target == 40
    with pytest.raises(ValueError, match="pass link="):
        explainer.explain(edge=(0, 59))
    with pytest.raises(ValueError, match="out of range"):
        explainer.explain(edge=data.num_edges)


def test_events_never_pair_and_show_their_times():
    model, events = built("TemporalData, TGN memory")
    events.src[1], events.dst[1] = events.dst[0].clone(), events.src[0].clone()
    table = sg.explain(model, events, link=(int(events.src[0]), 6), hops=1, **RAW).edges
    assert (table.reverse_id == -1).all()
    assert table.t.tolist() == events.t[table.edge_id.tolist()].tolist()


def test_hyperedges_can_be_the_players():
    model, data = built("hyperedge_index")
    exp = sg.explain(model.eval(), data, node=30, remove="nodes", node_labels=[*"ab"] * 30, **RAW)
    assert "hyperedge 15" in exp.nodes.node[exp.nodes.kind == "hyperedge"].tolist()
    assert_plain(
        exp, lambda e: model(data.x, data.hyperedge_index[:, e], data.hyperedge_weight)[30]
    )


def test_a_reverse_index_needs_joint_directions():
    with pytest.raises(ValueError, match=r"'opposite'.*directions='joint'"):
        sg.explain(m.AlongBonds(), kinds.with_opposites(molecule()), directions="separate", **RAW)


def test_a_model_that_builds_its_edges_is_explained_by_nodes():
    model, data = built("SchNet")
    data.edge_index = molecule(7).edge_index
    exp = sg.explain(model, data, **RAW)
    assert len(exp.nodes) == 7 and any("No edge of the graph reaches" in n for n in exp.notes)
    assert exp.samples.design.n_players == 7


def test_a_model_that_uses_no_neighbour_has_only_features_to_explain():
    explainer = sg.Explainer(lambda x, edge_index: x.tanh(), nodes(), **RAW)
    with pytest.raises(sg.ModelError, match=r"No deletion would reach.*remove='features'"):
        explainer.explain(node=30)
    assert explainer.explain(node=30, remove="features").features.coef.abs().max() > 0.1
    assert explainer.reasons(int(nodes().x[:, 0].argmax()), output=0).graph_is_reason is False
