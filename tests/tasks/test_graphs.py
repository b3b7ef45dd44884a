import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.nn import global_add_pool, global_mean_pool

import surrograph as sg
from tests.zoo import pyg_models as m
from tests.zoo.graphs import molecule
from tests.zoo.pyg_kinds import pooled

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")


class Adds(torch.nn.Module):
    """Each node adds its feature, and each directed edge 10."""

    def forward(self, x, edge_index, batch):
        assert len(x) and batch.bincount().all(), "an empty graph"
        return torch.bincount(batch, x[:, 0] + 10 * edge_index[1].bincount(minlength=len(x)))


def path():
    ends = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    return Data(x=torch.tensor([[1.0], [2], [4]]), edge_index=ends, y=torch.tensor([0.5]))


@pytest.mark.parametrize("shortcuts", [True, ()])
def test_effects_are_those_worked_out_by_hand(shortcuts):
    exp = sg.explain(Adds(), path(), rate=0.25, shortcuts=shortcuts)
    assert exp.exact and (exp.prediction, exp.baseline) == (47, 0)
    # An edge counts when both its ends are there; a node's edge, when it and the other end are.
    np.testing.assert_allclose(exp.directed_edges.coef, 10 * 0.75**2)
    expected = np.array([1, 2, 4]) + np.array([2, 4, 2]) * 10 * 0.75**2
    np.testing.assert_allclose(exp.nodes.sort_values("node").coef, expected)


def test_an_empty_graph_has_the_stated_value():
    exp = sg.explain(Adds(), path(), remove="nodes", empty_value=-3)
    empty = [not exp.samples.node_mask(i).any() for i in range(len(exp.samples))]
    assert exp.samples.outputs[empty].tolist() == [exp.baseline] == [-3]


def test_a_molecule_of_one_atom_and_no_bonds():
    atom = Data(x=torch.tensor([[2.0]]), edge_index=torch.empty(2, 0, dtype=torch.long))
    atom.update({"edge_attr": torch.empty(0, 3), "y": torch.tensor([[0.5]])})
    exp = sg.explain(Adds(), atom)
    assert exp.edges.empty and exp.nodes.coef.tolist() == pytest.approx([2])


def test_a_model_that_fails_on_a_lone_node_still_runs_in_a_stack():
    class Squeezes(Adds):
        def forward(self, x, edge_index, batch):
            return super().forward(x.squeeze()[:, None], edge_index, batch)

    exp, expected = sg.explain(Squeezes(), path()), sg.explain(Adds(), path())
    np.testing.assert_allclose(exp.nodes.coef, expected.nodes.coef)


def test_a_graph_with_no_nodes():
    nothing = Data(x=torch.empty(0, 1), edge_index=torch.empty(2, 0, dtype=torch.long))
    with pytest.raises(ValueError, match="no nodes"):
        sg.explain(Adds(), nothing)


class Molecules(InMemoryDataset):
    def __init__(self, graphs):
        super().__init__()
        self.data, self.slices = self.collate(graphs)


@pytest.mark.parametrize("form", [list, Molecules, Batch.from_data_list])
def test_many_graphs_in_any_form(form):
    torch.manual_seed(0)
    model = m.Pools(out=1).eval()
    # Alone, the first two labels would pass for classes.
    graphs = [molecule(n, y=y) for n, y in [(4, 1.0), (7, 0.0), (2, -3.2)]]
    results = sg.Explainer(model, n_samples=60).explain_many(graphs=form(graphs), rng=0)
    assert {exp.returns for exp in results} == {"values"}
    truth = [pooled(model, graph).item() for graph in graphs]
    assert [exp.prediction for exp in results] == pytest.approx(truth, abs=1e-6)


class Counts:
    def predict(self, adj_mask, node_mask):
        return self.predict_batch(adj_mask[None], node_mask[None])[0]

    def predict_batch(self, adj_mask, node_mask):
        return node_mask @ [1, 2, 4] + 10 * adj_mask.sum(axis=1)


@pytest.mark.parametrize("model", [Counts(), Counts().predict])
def test_a_function_with_a_node_mask_agrees_with_the_module(model):
    exp = sg.explain(model, sg.Graph(path().edge_index), remove=["edges", "nodes"])
    expected = sg.explain(Adds(), path())
    assert (exp.path == "predict_batch") == isinstance(model, Counts)
    for table in ("edges", "nodes"):
        np.testing.assert_allclose(getattr(exp, table).coef, getattr(expected, table).coef)


@pytest.mark.parametrize("pool", [global_add_pool, global_mean_pool])
@pytest.mark.parametrize("takes_empty", [True, False])
@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_constant_in_the_output_is_in_no_effect(pool, takes_empty, size):
    def effects(constant):
        def model(x, edge_index, batch):
            assert takes_empty or (len(x) and batch.bincount().all())
            return pool(x, batch) + constant

        return sg.explain(model, path().subgraph(torch.arange(size))).nodes.sort_values("node").coef

    np.testing.assert_allclose(effects(300), effects(0), atol=1e-3)
    if pool is global_add_pool:
        np.testing.assert_allclose(effects(300), [1, 2, 4][:size], atol=1e-3)


def test_a_summed_feature_has_its_sum_as_effect():
    exp = sg.explain(
        lambda x, edge_index, batch: global_add_pool(x, batch), path(), remove="features"
    )
    assert exp.features.coef.tolist() == pytest.approx([7])


def test_nodes_that_are_known_by_position_stay():
    def model(x, edge_index):
        return torch.zeros_like(x).index_add(0, edge_index[1], x[edge_index[0]])[:2].sum()

    exp = sg.explain(model, path())
    assert exp.nodes.empty and "by their position" in " ".join(exp.notes)
    with pytest.raises(ValueError, match=r"by their position.*remove='edges'"):
        sg.explain(model, path(), remove="nodes")


def test_a_table_of_neighbours_that_no_deletion_reaches():
    table = (torch.arange(9)[:, None] + torch.tensor([1, 4])) % 9
    data = Data(torch.randn(9, 1), torch.empty(2, 0, dtype=torch.long), partners=table)
    with pytest.raises(sg.ModelError, match=r"No deletion would reach.*'partners'"):
        sg.explain(lambda x, partners: (x * x[partners].sum(1)).sum(), data, returns="values")


@pytest.mark.parametrize("way", ["grad", "backward", "given"])
def test_a_model_that_works_out_forces(way):
    stiffness = torch.nn.Linear(1, 1, bias=False)

    def model(pos, edge_index):
        pos = pos if way == "given" else pos.detach().requires_grad_()
        energy = stiffness((pos[edge_index[0]] - pos[edge_index[1]]).square()).sum()
        if way == "backward":
            energy.backward()
        return (
            (pos.grad if way == "backward" else torch.autograd.grad(energy, pos)[0]).square().sum()
        )

    data = Data(pos=path().x.requires_grad_(way == "given"), edge_index=path().edge_index)
    samples = sg.explain(model, data, remove="edges", returns="values").samples
    assert stiffness.weight.grad is None and data.pos.grad is None
    truth = [model(data.pos, data.edge_index[:, samples.adj_mask(i)]).item() for i in range(16)]
    np.testing.assert_allclose(samples.outputs, truth, rtol=1e-5, atol=1e-6)
