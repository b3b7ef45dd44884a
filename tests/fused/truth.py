"""The fused path beside the plain model on graphs from which the parts have really been deleted."""

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

import surrograph_dgl
import surrograph_pyg
from surrograph.extend import Edits, Options, Task
from tests.fused.models import inputs_of

# The chance of each part to stay, from the intact graph to one with nothing left.
KEEP = np.array([[1], [0.9], [0.8], [0.6], [0.4], [0.2], [0]])


def on_tensors(model, data, *pairs):
    return model(*inputs_of(data), *pairs)


def on_graph(model, graph, *pairs):
    return model(graph, *pairs)


class Case:
    """A model, its graph, and the way in which its owner calls it."""

    def __init__(self, model, graph, forward=on_tensors, **options):
        self.model, self.given, self.forward = model, graph, forward
        plugin = surrograph_pyg if isinstance(graph, Data | HeteroData) else surrograph_dgl
        self.adapter = plugin.surrograph_adapter(model, graph, Options(forward=forward, **options))
        self.graph = self.adapter.graph

    def task(self, *nodes, edge_type=None):
        """For the graph, a node, or a link. Nodes are numbered through all types."""
        level = ("graph", "node", "link")[len(nodes)]
        return Task(level, nodes, nodes, level, edge_type)

    def shortcut(self, task, remove=("edges",)):
        """The fused shortcut, or why there is none."""
        with self.adapter.session():
            self.adapter.call(task, Edits.intact())
            return self.offer(task, remove)

    def offer(self, task, remove=("edges",)):
        return next(self.adapter.fusion(task).shortcuts(task, remove))

    def samples(self, remove=("edges",), keep=KEEP, seed=1):
        """Edges in a shuffled order. One node always stays."""
        graph, rng = self.graph, np.random.default_rng(seed)
        ids = rng.permutation(graph.num_edges)
        edges = rng.random((len(keep), len(ids))) < (keep if "edges" in remove else 1)
        node_ids = nodes = features = None
        if "nodes" in remove:
            node_ids, nodes = np.arange(graph.num_nodes), rng.random((len(keep), graph.num_nodes))
            nodes = nodes < np.sqrt(keep)
            nodes[:, graph.schema.node_offsets[:-1]] = True
            edges &= nodes[:, graph.edge_index[:, ids]].all(1)
        if "features" in remove:
            width = sum(store.x.shape[1] for store in self.given.node_stores)
            features = rng.random((len(keep), width)) < keep
        return Edits(ids, edges, node_ids, nodes, features)

    @torch.no_grad()
    def truth(self, task, batch):
        """Samples x outputs; for a node, samples x the nodes of its type x outputs."""
        schema, runs = self.graph.schema, []
        kinds, rows = schema.split_nodes(task.anchors)
        pairs = [torch.tensor(rows)[:, None]] if task.level == "link" else []
        for i in range(len(batch)):
            output = self.forward(self.model, self._without(batch[i : i + 1], task), *pairs)
            if isinstance(output, dict):
                output = output[schema.node_types[kinds[0]]]
            runs.append(
                output.reshape(len(output), -1) if task.level == "node" else output.flatten()
            )
        return torch.stack(runs).double().numpy()

    def assert_exact(self, *tasks, remove=("edges",), tolerance=1e-9, batch=None):
        """The tasks are of one kind. By default they are every node."""
        tasks = tasks or [self.task(node) for node in range(self.graph.num_nodes)]
        batch, truth = self.samples(remove) if batch is None else batch, None
        for task in tasks:
            if truth is None or task.level != "node":
                truth = self.truth(task, batch)
                assert np.ptp(truth, axis=0).max() > 1e-4
                shortcut = self.shortcut(task, remove)
            else:
                shortcut = self.offer(task, remove)
            assert not isinstance(shortcut, str), shortcut
            rows = self.graph.schema.split_nodes(task.anchors)[1]
            expected = truth[:, rows[0]] if task.level == "node" else truth
            np.testing.assert_allclose(
                shortcut.run(batch), expected, atol=tolerance, rtol=tolerance
            )

    def _without(self, change, task):
        graph, schema = self.given.clone(), self.graph.schema
        edges = _tensors(schema.edge_mask(change.edge_ids, change.edges[0]))
        nodes = None
        if change.nodes is not None and task.level == "graph":
            nodes = _tensors(schema.node_mask(change.node_ids, change.nodes[0]))
        if not isinstance(graph, Data | HeteroData):
            return _dgl_without(graph, edges, nodes)
        if change.features is not None:
            widths = [store.x.shape[1] for store in graph.node_stores]
            masks = torch.tensor(change.features[0]).split(widths)
            for store, mask in zip(graph.node_stores, masks, strict=True):
                typical = store.x.mean(0) if store.x.is_floating_point() else store.x.mode(0)[0]
                baseline = 0 if task.is_pooled and store.x.is_floating_point() else typical
                store.x = torch.where(mask, store.x, baseline)
        if "adj_t" in graph:
            return _matrix_without(graph, edges, nodes)
        graph = graph.edge_subgraph(edges)
        return graph if nodes is None else graph.subgraph(nodes)


def _tensors(masks):
    if isinstance(masks, dict):
        return {name: torch.tensor(mask) for name, mask in masks.items()}
    return torch.tensor(masks)


def _matrix_without(data, edges, nodes):
    layout, matrix = data.adj_t.layout, data.adj_t.to_dense()
    matrix[tuple(matrix.nonzero()[~edges].T)] = 0
    if nodes is not None:
        data.x, matrix = data.x[nodes], matrix[nodes][:, nodes]
    data.adj_t = matrix if layout == torch.strided else matrix.to_sparse(layout=layout)
    return data


def _dgl_without(graph, edges, nodes):
    for masks, remove in ((edges, graph.remove_edges), (nodes, graph.remove_nodes)):
        by_type = masks if isinstance(masks, dict) else {} if masks is None else {None: masks}
        for name, mask in by_type.items():
            remove(torch.where(~mask)[0].to(graph.idtype), name)
    return graph


def refusal(model, graph, *nodes, forward=on_tensors, remove=("edges",)):
    case = Case(model, graph, forward)
    reason = case.shortcut(case.task(*nodes), remove)
    assert isinstance(reason, str), "the model was fused"
    return reason
