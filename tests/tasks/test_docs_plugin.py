"""The adapter, the framework and the task of docs/plugins.md work once they are registered."""

import re
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import torch

import surrograph as sg
from surrograph._plugins import registry
from surrograph.testing import check_adapter
from tests.zoo.graphs import chain

PAGE = Path(__file__).parents[2] / "docs" / "plugins.md"


@pytest.fixture
def plugin():
    module = types.ModuleType(__name__)
    for block in re.findall(r"^```py(?:thon)?\n(.*?)^```", PAGE.read_text(), re.S | re.M):
        exec(block, vars(module))
    # The example package has this sampler under the same name, where it is installed.
    del module.surrograph_samplers
    registry().manager.register(module)
    yield module
    registry().manager.unregister(module)


def sum_of_neighbours(network):
    out = network.features.copy()
    np.add.at(out, network.ends[1], network.features[network.ends[0]])
    return np.tanh(out)


def test_the_adapter_agrees_with_the_plain_model(plugin):
    ends = np.array([[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]])
    network = plugin.Network(np.array([[0.1], [0.2], [0.4], [0.8]]), ends)

    def predict(adj_mask):
        return sum_of_neighbours(plugin.Network(network.features, ends[:, adj_mask]))[1]

    assert check_adapter(sum_of_neighbours, network, predict, node=1)[0] == "cropped and stacked"


def test_the_task_explains_a_difference(plugin):
    network = plugin.Network(np.array([[0.0, 0], [0.3, 0.1]]), np.array([[1], [0]]))
    exp = sg.explain(sum_of_neighbours, network, target=("contrast", 0, 0, 1), returns="values")
    assert exp.edges.coef.tolist() == pytest.approx([np.tanh(0.3) - np.tanh(0.1)])


class Smoothing(torch.nn.Linear):
    def forward(self, mesh):
        h, (source, target) = super().forward(mesh.x), mesh.edge_index
        for _ in range(2):
            h = h.index_add(0, target, h[source]).tanh()
        return h


def test_the_framework_gets_every_path(plugin):
    torch.manual_seed(0)
    model, mesh = Smoothing(4, 2), plugin.Mesh(torch.randn(60, 4), chain())

    @torch.no_grad()
    def predict(adj_mask):
        return model(plugin.Mesh(mesh.x, mesh.edge_index[:, adj_mask]))[30].numpy()

    assert check_adapter(model, mesh, predict, node=30)[:2] == ("fused", "cropped and stacked")
    exp = sg.explain(model, mesh, node=30, remove="features", returns="values")
    assert (exp.path, len(exp.features)) == ("fused", 4)


def test_the_torch_plugin_imports_no_torch():
    code = "import sys, surrograph_torch; assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
