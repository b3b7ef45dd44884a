"""Calling a model on other graphs in the way that was found for one, alone or in a batch."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrograph.extend import Task
from surrograph_torch.adapter import TorchAdapter
from surrograph_torch.arrays import Outputs
from surrograph_torch.framework import PreparedCall

# An adapter takes a batch only for a target within it. The model's arguments are the same.
_WITHIN = Task("node", (0,), 0, "node 0")


@dataclass
class Caller:
    """Other graphs' adapters only make the arguments, which spares each one its trial calls."""

    inspected: TorchAdapter
    adapter_for: Callable[[Any], Any]

    def alone(self, task: Task, graph: Any) -> Outputs:
        try:
            framework = self.adapter_for(graph).framework
            call = framework.plan_call(task)
            if self._takes_other_form(task):
                call = framework.other_form(call) or call
            return self._rows(task, framework.prepare_original(task, call), 1)[0]
        except Exception as error:  # the model's own, which is passed on
            error.add_note(f"The graph that was rebuilt for it: {' '.join(repr(graph).split())}")
            raise

    def together(self, task: Task, graphs: Sequence[Any]) -> Outputs:
        framework = self.adapter_for(_batch(graphs)).framework
        prepared = framework.prepare_original(_WITHIN, framework.plan_call(_WITHIN))
        return self._rows(task, prepared, len(graphs))

    def _takes_other_form(self, task: Task) -> bool:
        """Whether inspection found that the model wants the less usual form of a single graph."""
        usual_call = self.inspected.framework.plan_call(task)
        return self.inspected.profile(task).call.as_batch != usual_call.as_batch

    def _rows(self, task: Task, prepared: PreparedCall, n_graphs: int) -> Outputs:
        no_anchors = np.empty((n_graphs, 0), np.int64)
        return self.inspected.runner(task).run_prepared(task, no_anchors, prepared)


def _batch(graphs: Sequence[Any]) -> Any:
    # Whoever holds a framework's graph has imported it.
    if isinstance(graphs[0], getattr(sys.modules.get("dgl"), "DGLGraph", ())):
        return sys.modules["dgl"].batch(list(graphs))
    return sys.modules["torch_geometric.data"].Batch.from_data_list(list(graphs))
