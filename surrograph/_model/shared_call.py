"""Many targets' outputs from each run of the model on the whole graph."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from surrograph._arrays import Floats, Outputs
from surrograph._errors import ModelError
from surrograph._model.verifier import Verifier
from surrograph._players import Edits, Task


class SharedCall:
    """One model and some nodes or links. Those of one kind are answered by a single call."""

    def __init__(self, verifier: Verifier, tasks: Sequence[Task]) -> None:
        self._verifier, self._tasks = verifier, tasks
        schema = verifier.adapter.graph.schema
        by_kind = defaultdict(list)
        for position, task in enumerate(tasks):
            by_kind[task.output_kind(schema), task.own_relation].append(position)
        self._kinds = list(by_kind.values())
        self._anchors = np.array([task.anchors for task in tasks])
        for positions in self._kinds:
            verifier.reference(tasks[positions[0]]).check_rebuilt_graph()

    def __call__(self, edits: Edits) -> Floats:
        """Targets x outputs for one edited graph, with any noise held still."""
        with self._verifier.adapter.holding_noise():
            parts = [self._of_kind(positions, edits) for positions in self._kinds]
        if len({part.shape[1] for part in parts}) > 1:
            raise ValueError("These targets have different outputs. Take one kind at a time.")
        outputs = np.empty((len(self._tasks), parts[0].shape[1]))
        for positions, part in zip(self._kinds, parts, strict=True):
            outputs[positions] = self._tasks[positions[0]].read(part)
        return outputs

    def _of_kind(self, positions: list[int], edits: Edits) -> Outputs:
        verifier, task = self._verifier, self._tasks[positions[0]]
        anchors, schema = self._anchors[positions], verifier.adapter.graph.schema
        if task.shares_output:
            rows = verifier.all_rows(task, edits)
            if len(rows) != task.n_output_rows(schema):
                raise ModelError(
                    "The model gives one row of outputs, where many targets need a row for each "
                    "node. If it gives a number for each, return them as a column: out[:, None]."
                )
            return rows[schema.split_nodes(anchors[:, 0])[1]]
        scores = verifier.adapter.call_on_pairs(task, anchors, edits)
        if scores is not None and len(scores) == len(anchors):
            return np.reshape(scores, (len(anchors), -1))
        return np.vstack([verifier.plain(self._tasks[position], edits) for position in positions])
