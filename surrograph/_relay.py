"""An adapter whose players are not those of the graph that the model gets."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from surrograph._graph import Graph
from surrograph._model import Adapter
from surrograph._options import Options
from surrograph._players import Task
from surrograph._plugins import make_adapter


class Relay(Adapter):
    """Leaves the model to `inner`, the adapter of its real input. A subclass writes `call`.

    Parameters
    ----------
    model, options
        As the hook `surrograph_adapter` gets them.
    original
        The model's input with nothing removed.
    graph
        The players.

    Examples
    --------
    >>> import numpy as np, surrograph as sg
    >>> from surrograph.extend import Options, Edits, Relay, Task
    >>> class OneForAll(Relay):
    ...     def call(self, task, change):
    ...         kept = change.edges_over(np.arange(1)).repeat(2, axis=1)
    ...         return self.inner.call(task, Edits(np.arange(2), kept))
    >>> relay = OneForAll(sum, sg.Graph([[1, 2], [0, 0]]), sg.Graph([[1], [0]]), Options())
    >>> float(relay.call(Task("graph", (), None, "the graph"), Edits.intact()))
    2.0
    """

    def __init__(self, model: Any, original: Any, graph: Graph, options: Options) -> None:
        self.graph, self._model = graph, model
        # Names and labels are the players'.
        self.options = replace(options, node_names=None, node_labels=None)
        self.inner = self.adapter_for(original)

    def adapter_for(self, graph: Any) -> Adapter:
        """The same model's adapter for another of its inputs."""
        return make_adapter(self._model, graph, self.options)

    def call_untouched(self, task: Task) -> Any:
        if not task.is_pooled:
            raise ValueError(
                f"This input is made anew for each sample, so {task.label} cannot be followed "
                "through them. Name no target, and pick its output with forward=."
            )
        return self.inner.call_untouched(task)

    def session(self) -> AbstractContextManager[Any]:
        return self.inner.session()

    def draws_noise(self, task: Task) -> bool | None:
        return self.inner.draws_noise(task)

    def holding_noise(self) -> AbstractContextManager[Any]:
        return self.inner.holding_noise()

    def reseed(self, seed: int) -> None:
        self.inner.reseed(seed)

    def rounding_error(self, task: Task) -> float:
        return self.inner.rounding_error(task)

    def returns(self, task: Task, outputs: Any) -> tuple[str, bool]:
        return self.inner.returns(task, outputs)

    def out_of_memory(self, error: BaseException) -> bool:
        return self.inner.out_of_memory(error)

    def warnings(self, task: Task) -> Sequence[str]:
        return self.inner.warnings(task)
