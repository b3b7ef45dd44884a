"""The fused path, as a shortcut for PyG models."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import torch

from surrograph.extend import Perturbations, Shortcut, Task
from surrograph_pyg._fused import NotFusable, Program, trace, trace_links
from surrograph_torch.adapter import Fusion


class PyGFusion(Fusion):
    def __init__(self) -> None:
        self._programs: dict[Hashable, Program | str | None] = {}

    def steps(self, adapter: Any, task: Task) -> int | None:
        program = self._program(adapter, task)
        return program.steps if isinstance(program, Program) else None

    def shortcuts(
        self, adapter: Any, task: Task, remove: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        program = None if "features" in remove else self._program(adapter, task)
        if not isinstance(program, Program):
            yield from [program] if program else []
            return
        plan = program.plan(task.anchors)

        def run(batch: Perturbations) -> Any:
            if batch.complete:
                return plan.run(plan.edges, batch.edges_over(plan.edges))
            return plan.run(batch.edge_ids, batch.edges)

        yield Shortcut("fused", run, plan.bytes_per_sample, edges=plan.edges)

    def _program(self, adapter: Any, task: Task) -> Program | str | None:
        """The recorded model, or why it could not be recorded; None where that is never tried."""
        if task.level not in self._programs:
            self._programs[task.level] = self._trace(adapter, task)
        return self._programs[task.level]

    def _trace(self, adapter: Any, task: Task) -> Program | str | None:
        if not task.anchors or adapter.graph.schema.heterogeneous or adapter.module is None:
            return None
        if adapter.edge_forms[0].is_matrix:
            return None
        ready = adapter.prepare(task, adapter.whole.stack(task, Perturbations.intact()))
        adapter.inputs(
            task
        ).release()  # the program keeps these, so no later call may write to them
        per_edge = [v for i, v in ready.values.items() if i.kind == "edge" and torch.is_tensor(v)]

        def call(pairs: Any = None) -> Any:
            return adapter.picked(task, ready.call(pairs))

        record = trace_links if task.level == "link" else trace
        try:
            return record(
                adapter.module, call, ready.edges[0], adapter.graph.num_nodes, edge_data=per_edge
            )
        except NotFusable as reason:
            return f"Not fused: {str(reason).rstrip('.')}."
        except Exception as error:  # the plain model runs, so this must not stop the user
            return f"Not fused: tracing the model raised {type(error).__name__}."
