"""A kept Explainer and a resumed store give what a fresh run gives, or the store is refused."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import to_undirected

import surrograph as sg
from tests.pyg.plain import RAW, Computes

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")


def ring(n):
    torch.manual_seed(n)
    ids = torch.arange(n)
    return Data(torch.randn(n, 2), to_undirected(torch.stack([ids, ids.roll(1)])))


def clipping():
    def body(self, data):
        return self.conv(data.x.clamp(max=self.limit) * self.gains, data.edge_index)

    torch.manual_seed(0)
    return Computes(body, conv=SAGEConv(2, 1, "max"), limit=100.0, gains=torch.ones(2))


def redirect(model, data):
    data.edge_index.numpy()[1, 50_001] = 7


def hide_a_feature(model, data):
    """Under a maximum, the lesser neighbour shows only once the other is gone."""
    data.x.numpy()[min(6, 8, key=lambda node: data.x[node, 0].item()), 0] = -9


def scale(model, data):
    model.gains.data[1] = 2


@pytest.mark.parametrize("edit", [redirect, hide_a_feature, scale])
def test_an_edit_that_torch_does_not_count(edit):
    model, data = clipping(), ring(40_000)
    explainer = sg.Explainer(model, data, **RAW)
    before = explainer.explain(node=7).samples.outputs
    edit(model, data)
    kept, fresh = explainer.explain(node=7), sg.explain(model, data, node=7, **RAW)
    assert not np.array_equal(fresh.samples.outputs, before)
    np.testing.assert_allclose(kept.samples.outputs, fresh.samples.outputs, atol=1e-6)


def test_every_stored_result_is_checked(tmp_path):
    model, data = clipping(), ring(30)
    data.x[27] = 50

    def run():
        return sg.Explainer(model, data, **RAW).explain_many(nodes=range(30), store=tmp_path)

    run()
    model.limit = 60.0
    assert all(run())
    model.limit = 10.0
    with pytest.raises(ValueError, match="another model"):
        run()


def test_a_store_with_other_labels_is_refused(tmp_path):
    data = ring(6).update({"word": list("abcdef")})
    explainer = sg.Explainer(clipping(), data, node_labels="word", **RAW)
    explainer.explain_many(nodes=[1], store=tmp_path)
    data.word[2] = "z"
    with pytest.raises(ValueError, match="another model or graph"):
        explainer.explain_many(nodes=[1], store=tmp_path)


def test_a_store_of_graphs_follows_its_list(tmp_path):
    def run(*graphs):
        explainer = sg.Explainer(lambda x, edge_index: x[edge_index[0]].sum(), **RAW)
        results = explainer.explain_many(graphs=graphs, store=tmp_path)
        files = sorted(tmp_path.glob("*.sgx"))
        return [bool(one) for one in results], [sg.load(path).prediction for path in files], files

    a, b, c, d = map(ring, (3, 4, 5, 6))
    totals = [pytest.approx(2 * graph.x.sum().item()) for graph in (a, b, c, d)]
    broken = Data(torch.ones(2, 2), torch.tensor([[0], [9]]))
    assert run(broken, a, b, c)[:2] == ([False, True, True, True], totals[:3])
    written = {path.read_bytes() for path in tmp_path.glob("*.sgx")}
    _, predictions, files = run(a, c, d)
    assert predictions == [totals[0], totals[2], totals[3]]
    assert [path.read_bytes() in written for path in files] == [True, True, False]
    assert run(a)[1] == predictions
    with pytest.raises(ValueError, match="another model or graph"):
        run(b)


def test_a_store_with_no_result_is_free_for_other_options(tmp_path):
    explainer = sg.Explainer(clipping(), ring(5), **RAW)
    assert not any(explainer.explain_many(nodes=[0], store=tmp_path, output=3))
    assert all(explainer.explain_many(nodes=[0], store=tmp_path))
