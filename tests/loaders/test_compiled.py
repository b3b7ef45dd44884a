"""Models that need torch_sparse or torch_cluster."""

import pytest
import torch
from torch_geometric import nn
from torch_geometric.transforms import ToSparseTensor
from torch_sparse import SparseTensor

import surrograph as sg
from tests.pyg.plain import RAW, assert_plain
from tests.zoo import pyg_models as m
from tests.zoo.graphs import nodes, typed
from tests.zoo.production_kinds import atoms
from tests.zoo.pyg_kinds import relations

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")


def entries(matrix, keep):
    row, column, values = matrix.coo()
    values = None if values is None else values[keep]
    return SparseTensor(row=row[keep], col=column[keep], value=values, sparse_sizes=matrix.sizes())


@pytest.mark.parametrize("layer", [nn.GCNConv, nn.SAGEConv])
@pytest.mark.parametrize("extra", [(), ["edge_weight"]])
def test_torch_sparse(layer, extra):
    model, data = m.Adjacency(layer).eval(), ToSparseTensor()(nodes(extra=extra, directed=True))
    exp = sg.explain(model, data, node=30, **RAW)
    assert exp.path == "cropped and stacked"
    assert_plain(exp, lambda keep: model(data.x, entries(data.adj_t, keep))[30])


def test_torch_sparse_with_types():
    model, data = m.Typed(relations).eval(), ToSparseTensor()(typed())
    exp = sg.explain(model, data, node=("paper", 15), **RAW)
    for i, stored in enumerate(exp.samples.outputs):
        masks = exp.samples.adj_mask(i)
        kept = {k: entries(v, torch.tensor(masks[k])) for k, v in data.adj_t_dict.items()}
        assert stored == pytest.approx(model(data.x_dict, kept)["paper"][15, 0].item(), abs=1e-5)


def test_schnet():
    torch.manual_seed(0)
    model, data = nn.SchNet(8, 8, 2, 5, cutoff=1.5).eval(), atoms()
    exp = sg.explain(model, data, **RAW)
    for i, stored in enumerate(exp.samples.outputs):
        if (kept := torch.tensor(exp.samples.node_mask(i))).any():
            assert stored == pytest.approx(model(data.z[kept], data.pos[kept]).item(), abs=1e-5)
