import numpy as np
import pytest
import torch
from torch_geometric.datasets import Planetoid
from torch_geometric.nn.models import GAT, GCN, GraphSAGE

import surrograph as sg

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")


@pytest.fixture(scope="module")
def cora(data_root):
    return Planetoid(str(data_root), "Cora")[0]


@pytest.mark.parametrize("make", [GCN, GraphSAGE, GAT])
def test_every_sample_equals_the_whole_graph_model(make, cora):
    torch.manual_seed(0)
    model = make(cora.num_features, 16, 2, 7, dropout=0.5)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02, weight_decay=5e-4)
    for _ in range(15):
        optimizer.zero_grad()
        logits = model(cora.x, cora.edge_index)[cora.train_mask]
        torch.nn.functional.cross_entropy(logits, cora.y[cora.train_mask]).backward()
        optimizer.step()

    explainer = sg.Explainer(model, cora, n_samples=20, rng=0)
    for node in (1710, 2000):
        fused = explainer.explain(node)
        stacked = explainer.explain(node, shortcuts=("crop", "stack"), batch_size=8)
        assert (fused.path, stacked.path) == ("fused", "cropped and stacked")
        masks = [fused.samples.adj_mask(i) for i in range(20)]
        np.testing.assert_array_equal(masks, [stacked.samples.adj_mask(i) for i in range(20)])

        with torch.no_grad():
            graphs = [cora.edge_index, *(cora.edge_index[:, mask] for mask in masks)]
            truth = torch.stack([model.eval()(cora.x, edges)[node] for edges in graphs])
        probabilities = truth.softmax(1)[:, truth[0].argmax()]
        for exp in (fused, stacked):
            stored = [exp.prediction, *exp.samples.outputs]
            np.testing.assert_allclose(stored, probabilities, rtol=0, atol=1e-5)
            np.testing.assert_allclose(exp.samples.raw_outputs, truth[1:], rtol=0, atol=1e-5)
