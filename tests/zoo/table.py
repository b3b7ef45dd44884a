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
SECTIONS = {
    "Layers": pyg_kinds.LAYERS,
    "Cached layers": pyg_kinds.CACHES,
    "Norms and embeddings": pyg_kinds.GRAPH_WIDE,
    "Calls and formats": pyg_kinds.CALLS,
    "Outputs": pyg_kinds.OUTPUTS,
    "Links": pyg_kinds.LINKS,
    "Graphs": pyg_kinds.GRAPHS,
    "Heterogeneous graphs": pyg_kinds.HETEROGENEOUS,
    "Sampled batches": production_kinds.SAMPLED,
    "Relations and edges": production_kinds.RELATIONS,
    "Time": production_kinds.TIME,
    "Other structures": production_kinds.STRUCTURES,
    "Libraries": production_kinds.LIBRARIES,
    "As in PyG's examples": pyg_tutorials.KINDS,
    "DGL": dgl_kinds.KINDS,
    "As in DGL's tutorials": dgl_tutorials.KINDS,
}
PAGE_TEXT = """# The model zoo

The tests explain {n_pyg} kinds of PyG model and {n_dgl} of DGL model. Each of {n_samples} samples
must equal a fresh copy of the model on the whole graph, within 1e-5. Exact zeros must be true, and
the model, graph and random state unchanged. `make test-loaders` adds PyG's real loaders.
`python -m tests.zoo.table` writes this page.

| Group | Path | Models |
|---|---|---|
{rows}

Given a wrapper with the signature that it expects, PyG's `GNNExplainer` raises an error on
{n_failing} of the first {n_tried}: {failing}.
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


def _rows(title, kinds):
    """One row for each path, with the models that take it."""
    for path in (FUSED, STACKED_CROP, STACKED, EDGES_CROPPED, PLAIN):
        if names := [kind.name.replace("*", r"\*") for kind in kinds if kind.path == path]:
            yield f"| {title} | {'whole graph' if path == PLAIN else path} | {'; '.join(names)} |"
            title = ""


def page():
    # Compiling would only slow this down, and needs a C++ compiler.
    with warnings.catch_warnings(action="ignore"), torch.compiler.set_stance("force_eager"):
        failing = [kind.name for kind in pyg_kinds.KINDS if not gnn_explainer_runs(kind)]
    rows = [row for title, kinds in SECTIONS.items() for row in _rows(title, kinds)]
    return PAGE_TEXT.format(
        n_pyg=len(pyg_kinds.KINDS) + len(production_kinds.KINDS) + len(pyg_tutorials.KINDS),
        n_dgl=len(dgl_kinds.KINDS) + len(dgl_tutorials.KINDS),
        n_samples=N_SAMPLES,
        rows="\n".join(rows),
        n_tried=len(pyg_kinds.KINDS),
        n_failing=len(failing),
        failing="; ".join(failing),
    )


if __name__ == "__main__":
    PAGE.write_text(page())
