"""Writes docs/zoo.md: python -m tests.zoo.table"""

import copy
import warnings
from pathlib import Path

import torch
from torch_geometric.explain import Explainer, GNNExplainer

from tests.zoo import dgl_kinds, pyg_kinds
from tests.zoo.checks import N_SAMPLES
from tests.zoo.kinds import PLAIN

PAGE = Path(__file__).parents[2] / "docs" / "zoo.md"
SECTIONS = {
    "Layers": pyg_kinds.LAYERS,
    "Cached layers": pyg_kinds.CACHES,
    "Norms, graph-wide layers and embeddings": pyg_kinds.GRAPH_WIDE,
    "Calls and formats": pyg_kinds.CALLS,
    "Outputs": pyg_kinds.OUTPUTS,
    "Links": pyg_kinds.LINKS,
    "Graphs": pyg_kinds.GRAPHS,
    "Heterogeneous graphs": pyg_kinds.HETEROGENEOUS,
}
INTRODUCTION = """# The model zoo

The tests explain {n_pyg} kinds of PyG model and {n_dgl} kinds of DGL model, with untrained weights,
on graphs of up to 60 nodes. For each kind they check that:

- every stored sample (up to {n_samples}) equals, within 1e-5, a fresh copy of the model on the
  whole graph, from which the framework's own functions have deleted the edges and nodes;
- deleting the edges that are reported as exactly zero changes nothing;
- the path and the hops are those below, and the kind of output is read correctly;
- the model, the graph and the global random state are unchanged, also after an interruption.

[Method](method.md#shortcuts-and-their-check) describes the paths. The last column says whether
PyG's `GNNExplainer` returns an edge mask after two epochs, or else what it raises. It runs on
{n_run} of the {n_pyg}. It gets each model in a wrapper with the signature that it expects, and the
column says nothing of its masks' quality. `python -m tests.zoo.table` writes this page.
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


def gnn_explainer_on(kind):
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
    except Exception as error:
        return type(error).__name__
    return "runs"


def _cells(kind):
    path = "whole graph" if kind.path == PLAIN else kind.path
    name = kind.name.replace("*", r"\*")
    return f"| {name} | {kind.task} | {kind.hops or ''} | {path} |"


def page():
    lines, verdicts = [], []
    for title, kinds in SECTIONS.items():
        lines += [f"## PyG: {title.lower()}", "", "| Model | Task | Hops | Path | GNNExplainer |"]
        lines.append("|---|---|---|---|---|")
        for kind in kinds:
            # Compiling would only slow this down, and needs a C++ compiler.
            with warnings.catch_warnings(action="ignore"), torch.compiler.set_stance("force_eager"):
                verdicts.append(gnn_explainer_on(kind))
            lines.append(f"{_cells(kind)} {verdicts[-1]} |")
        lines.append("")
    lines += ["## DGL", "", "PyG's `GNNExplainer` takes no DGL model.", ""]
    lines += ["| Model | Task | Hops | Path |", "|---|---|---|---|", *map(_cells, dgl_kinds.KINDS)]
    introduction = INTRODUCTION.format(
        n_pyg=len(verdicts),
        n_dgl=len(dgl_kinds.KINDS),
        n_run=verdicts.count("runs"),
        n_samples=N_SAMPLES,
    )
    return "\n".join([introduction, *lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page())
