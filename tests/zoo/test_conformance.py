"""`check_adapter` passes our adapters, and catches the faults that it is there for."""

import numpy as np
import pytest

import surrograph as sg
from surrograph._plugins import registry
from surrograph.extend import Adapter, Shortcut
from surrograph.testing import check_adapter
from tests.zoo import dgl_kinds, pyg_kinds
from tests.zoo.checks import each

CHOSEN = {
    *("Cached GCN, warm", "GraphNorm, given batch", "edge_label_index", "Mean pooling", "HGT"),
    *("GraphConv, zero in-degrees", "forward(g, neg_g, x)", "mean_nodes", "HeteroGraphConv"),
}


@each([kind for kind in pyg_kinds.KINDS + dgl_kinds.KINDS if kind.name in CHOSEN])
def test_our_adapters(kind):
    (model, graph), plain = kind.build(), kind.build()

    def predict(adj_mask, node_mask=None):
        return kind.truth(*plain, adj_mask, node_mask)

    agreeing = check_adapter(kind.prepare(model, graph), graph, predict, **kind.target)
    assert agreeing[0] == kind.path


WEIGHTS = np.arange(1.0, 11)
STAR = sg.Graph([range(1, 11), [0] * 10])


def test_functions():
    class Model:
        predict = predict_batch = staticmethod(lambda mask: mask @ WEIGHTS)

    assert check_adapter(Model(), STAR, Model.predict, node=0) == ("predict_batch",)
    with pytest.raises(AssertionError, match="its edges can move"):
        check_adapter(Model(), STAR, lambda mask: 1, node=0)


class Sound(Adapter):
    graph = STAR

    def call(self, task, change):
        return change.edges_over(np.arange(10))[0] @ WEIGHTS

    def run(self, batch):
        return batch.edges_over(np.arange(10)) @ WEIGHTS[:, None]

    def shortcuts(self, task, remove, allowed):
        yield Shortcut("product", self.run, 80, edges=self.reaching)

    reaching = np.arange(10)


class Offset(Sound):
    def call(self, task, change):
        return super().call(task, change) + 1


class IgnoresIds(Sound):
    def call(self, task, change):
        return change.edges[0] @ WEIGHTS if len(change.edge_ids) else WEIGHTS.sum()


class Remembers(Sound):
    kept = True

    def call(self, task, change):
        self.kept = self.kept & change.edges_over(np.arange(10))[0]
        return self.kept @ WEIGHTS


class Draws(Sound):
    def call(self, task, change):
        return super().call(task, change) + 0 * np.random.rand()  # noqa: NPY002


class Squeezes(Sound):
    def run(self, batch):
        return super().run(batch)[0] if len(batch) == 1 else super().run(batch)


class ClaimsZeros(Sound):
    reaching = np.arange(9)


class Changes(Sound):
    calls = 0

    def call(self, task, change):
        self.calls += 1
        return super().call(task, change)

    def version(self):
        return self.calls


@pytest.fixture
def plugin():
    class Plugin:
        @sg.hookimpl
        def surrograph_adapter(self, model):
            return model if isinstance(model, Adapter) else None

    name = registry().manager.register(Plugin())
    yield
    registry().manager.unregister(name=name)


@pytest.mark.parametrize(
    ("adapter", "promise"),
    [
        (Offset, "the model's output"),
        (IgnoresIds, "really delete"),
        (Remembers, "whatever was deleted before"),
        (Draws, "random state"),
        (Squeezes, "any batch size"),
        (ClaimsZeros, "every edge that can change"),
        (Changes, "as they were found"),
    ],
)
def test_faults_are_caught(plugin, adapter, promise):
    assert check_adapter(Sound(), None, lambda mask: mask @ WEIGHTS, node=0) == ("product",)
    with pytest.raises(AssertionError, match=promise):
        check_adapter(adapter(), None, lambda mask: mask @ WEIGHTS, node=0)
