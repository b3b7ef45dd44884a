"""The adapter and the task of docs/adapters.md work once they are registered."""

import re
import types
from pathlib import Path

import numpy as np
import pytest

import surrograph as sg
from surrograph._plugins import registry

PAGE = Path(__file__).parents[2] / "docs" / "adapters.md"


@pytest.fixture
def plugin():
    module = types.ModuleType(__name__)
    for block in re.findall(r"^```py(?:thon)?\n(.*?)^```", PAGE.read_text(), re.S | re.M):
        exec(block, vars(module))
    registry().manager.register(module)
    yield module
    registry().manager.unregister(module)


def test_the_adapter_passes_its_own_test(plugin):
    plugin.test_adapter()


def test_the_task_explains_a_difference(plugin):
    network = plugin.Network(np.array([[0.0, 0], [0.3, 0.1]]), np.array([[1], [0]]))
    exp = sg.explain(plugin.model, network, target=("contrast", 0, 0, 1), returns="values")
    assert exp.edges.coef.tolist() == pytest.approx([np.tanh(0.3) - np.tanh(0.1)])
