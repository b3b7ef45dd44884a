"""What `test_simulated` runs in a process of its own. The argument says if there is float64."""

import sys
import warnings

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GCN, global_mean_pool

import surrograph as sg
from tests.devices.simulated import Rules, moved
from tests.pyg.plain import Computes
from tests.zoo.checks import explain
from tests.zoo.graphs import nodes
from tests.zoo.test_pyg_zoo import KINDS


def can_run_there(kind, model, graph):
    """The simulation has no matrices or TorchScript, and some models make tensors on the CPU."""
    if kind.prepare is not type(kind).prepare or not any("edge_index" in s for s in graph.stores):
        return False
    try:
        with torch.no_grad():
            kind.output(moved(model).eval(), moved(graph))
    except Exception:
        return False
    return True


def zoo():
    n_run = 0
    for kind in KINDS:
        model, graph = kind.build()
        if not can_run_there(kind, model, graph):
            Rules.fatal_errors.clear()
            continue
        here, there = explain(kind, model, graph), explain(kind, moved(model), moved(graph))
        outputs = there.samples.raw_outputs, here.samples.raw_outputs
        # Off the CPU, node tables are not cut. The wider crop has other players, so other samples.
        if there.path == "edges cropped" != here.path:
            outputs = [(exp.prediction, exp.baseline) for exp in (there, here)]
        np.testing.assert_allclose(*outputs, atol=1e-4, err_msg=kind.name)
        assert there.path == "fused" or here.path != "fused", (kind.name, there.notes)
        assert not Rules.fatal_errors, (kind.name, Rules.fatal_errors)
        n_run += 1
    print(f"{n_run} of {len(KINDS)} models")
    assert n_run > 0.75 * len(KINDS)


def odd_models():
    def with_spare_row(self, data):
        ids = torch.arange(len(data.x), device=data.x.device)
        return self.net(data.x + self.table(ids), data.edge_index)

    def with_fixed_size(self, data):
        total = torch.zeros(60, 4, device=data.x.device)
        return total.index_add(0, data.edge_index[1], data.x[data.edge_index[0]])

    def with_a_number(self, data):
        return global_mean_pool(self.net(data.x, data.edge_index), data.batch) * data.heat[:, None]

    options, given = {"returns": "values", "n_samples": 60}, nodes()
    data = moved(Data(given.x, given.edge_index, heat=1.5))
    for body, node in [(with_spare_row, 4), (with_fixed_size, 4), (with_a_number, None)]:
        model = moved(Computes(body, net=GCN(4, 8, 2, 1), table=torch.nn.Embedding(61, 4)))
        explainer = sg.Explainer(model, data, **options)
        explainer.explain(node=node)
        explainer.explain(node=node, remove="features")
        explainer.reasons(node)
        assert not Rules.fatal_errors, (body.__name__, Rules.fatal_errors)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    Rules.has_float64 = sys.argv[1] == "float64"
    odd_models()
    zoo()
