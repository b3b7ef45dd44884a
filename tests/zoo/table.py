"""Writes docs/zoo.md: python -m tests.zoo.table"""

import copy
import warnings
from pathlib import Path

import torch
from torch_geometric.explain import Explainer, GNNExplainer

from tests.zoo import dgl_kinds, dgl_tutorials, production_kinds, pyg_kinds, pyg_tutorials
from tests.zoo.checks import N_SAMPLES
from tests.zoo.kinds import EDGES_CROPPED, FUSED, PLAIN, STACKED, STACKED_CROP

PAGE = Path(__file__).parents[2] / "docs" / "zoo.md"
PYG = [*pyg_kinds.KINDS, *production_kinds.KINDS, *pyg_tutorials.KINDS]
DGL = [*dgl_kinds.KINDS, *dgl_tutorials.KINDS]
PAGE_TEXT = """# The model zoo

The tests in `tests/zoo` explain {n_pyg} kinds of PyG model and {n_dgl} of DGL model. For each,
{n_samples} samples must equal the plain model's outputs within 1e-5, and the model and graph must
be left unchanged.

Of these, {n_fused} take the [fused path](fused.md), including GCN, GraphSAGE, GAT, GIN, PNA,
TransformerConv, R-GCN, HAN, LightGCN, AttentiveFP and `to_hetero` models. They may have cached
layers, edge attributes, embedding tables or sparse matrices, and may use `torch.compile`, Lightning
or PyTorch Frame. The others take a slower [shortcut](speed.md#shortcuts), or none.

| Path | Models |
|---|---|
{rows}

PyG's `GNNExplainer` raises an error on {n_failing} of the {n_tried} PyG models that it was tried
on, even with a wrapper that has the signature it expects. `python -m tests.zoo.table` names them,
and writes this page.
"""


class Wrapper(torch.nn.Module):
    def __init__(self, kind, model, graph):
        super().__init__()
        self.kind, self.model, self.graph = kind, model, graph

    def forward(self, x, edges):
        graph = copy.copy(self.graph)
        if isinstance(x, dict):
            graph.set_value_dict("x", x).set_value_dict("edge_index", edges)
        else:
            graph.update({"x": x.clone(), "adj_t" if "adj_t" in graph else "edge_index": edges})
        return self.kind.output(self.model, graph)[None]


def gnn_explainer_runs(kind):
    model, graph = kind.build()
    wrapper = Wrapper(kind, kind.prepare(model, graph), graph).eval()
    config = {"mode": "regression", "task_level": "graph", "return_type": "raw"}
    explainer = Explainer(wrapper, GNNExplainer(epochs=2), "model", config, edge_mask_type="object")
    if hasattr(graph, "metadata"):
        inputs = graph.x_dict, graph.edge_index_dict
    else:
        inputs = graph.x, graph.adj_t if "adj_t" in graph else graph.edge_index
    with torch.no_grad():
        wrapper(*inputs)  # a fault of the wrapper must not count against the peer
    try:
        with torch.random.fork_rng([]):
            explainer(*inputs)
    except Exception:
        return False
    return True


def gnn_explainer_failures():
    # Compiling would only slow this down, and needs a C++ compiler.
    with warnings.catch_warnings(action="ignore"), torch.compiler.set_stance("force_eager"):
        return [kind.name for kind in pyg_kinds.KINDS if not gnn_explainer_runs(kind)]


def _rows(library, kinds):
    """One row for each slower path, with the models that take it."""
    for path in (STACKED_CROP, STACKED, EDGES_CROPPED, PLAIN):
        if names := [kind.name for kind in kinds if kind.path == path]:
            yield f"| {library}, {'whole graph' if path == PLAIN else path} | {'; '.join(names)} |"


def page(failures):
    return PAGE_TEXT.format(
        n_pyg=len(PYG),
        n_dgl=len(DGL),
        n_samples=N_SAMPLES,
        n_fused=sum(kind.path == FUSED for kind in PYG + DGL),
        rows="\n".join([*_rows("PyG", PYG), *_rows("DGL", DGL)]),
        n_tried=len(pyg_kinds.KINDS),
        n_failing=len(failures),
    )


if __name__ == "__main__":
    failures = gnn_explainer_failures()
    PAGE.write_text(page(failures))
    print("GNNExplainer raises an error on:", *failures, sep="\n")
