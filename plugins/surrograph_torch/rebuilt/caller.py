"""Calling a model on other graphs in the way that was found for one, alone or in a batch."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrograph.extend import Task
from surrograph_torch.adapter import TorchAdapter
from surrograph_torch.prepared import Prepared

# An adapter takes a batch only for a target within it. The model's arguments are the same.
_WITHIN = Task("node", (0,), 0, "node 0")


@dataclass
class Caller:
    """Other graphs' adapters only make the arguments, which spares each one its trial calls."""

    known: TorchAdapter
    adapter_for: Callable[[Any], Any]
    # Whether `known` found that the model wants the less usual form of a single graph.
    unusual: bool = False

    def alone(self, task: Task, graph: Any) -> Any:
        try:
            adapter = self.adapter_for(graph)
            if self.unusual:
                adapter.reconsider(task, None, lambda ready: None)
            return self._rows(task, adapter.prepare_untouched(task), 1)[0]
        except Exception as error:
            error.add_note(f"The graph that was rebuilt for it: {' '.join(repr(graph).split())}")
            raise

    def together(self, task: Task, graphs: Sequence[Any]) -> Any:
        ready = self.adapter_for(_batch(graphs)).prepare_untouched(_WITHIN)
        return self._rows(task, ready, len(graphs))

    def _rows(self, task: Task, ready: Prepared, count: int) -> Any:
        no_anchors = np.empty((count, 0), np.int64)
        return self.known.ask(task, no_anchors, self.known.habits(task).pick, ready)


def _batch(graphs: Sequence[Any]) -> Any:
    # Whoever holds a framework's graph has imported it.
    if isinstance(graphs[0], getattr(sys.modules.get("dgl"), "DGLGraph", ())):
        return sys.modules["dgl"].batch(list(graphs))
    return sys.modules["torch_geometric.data"].Batch.from_data_list(list(graphs))
