"""The fused path, as a shortcut for a torch adapter."""

from abc import abstractmethod
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import torch

from surrograph.extend import Edits, Shortcut, Task
from surrograph_torch.adapter import Fusion
from surrograph_torch.prepared import Prepared

from .local import LocalPlan, LocalProgram
from .plans import Plan, run_many, run_one
from .pooled import PooledPlan, PooledProgram
from .recording import input_key, record
from .spaces import EDGE, KINDS, Spaces
from .standins import Stage
from .values import NotFusable

# The recordings that hold for any graph of their kind, for as long as some graph uses them.
_PORTABLE: WeakValueDictionary[Hashable, PooledProgram] = WeakValueDictionary()


class RecordedFusion(Fusion):
    """Records the model once for each kind of target. A subclass knows its framework's graphs."""

    trusted: Collection[str] = ()
    """The library's functions that count rows only to check them or to skip work."""

    def __init__(self) -> None:
        self._programs: dict[Hashable, Any] = {}

    @abstractmethod
    def standing_in(
        self, adapter: Any, task: Task, ready: Prepared, stage: Stage
    ) -> AbstractContextManager[Any]:
        """Have stand-ins take the place of the edges in `ready`, for one call."""

    def needs_edges(self, adapter: Any) -> bool:
        """Whether `standing_in` reads the edges. A call without them costs less to prepare."""
        return False

    def steps(self, adapter: Any, task: Task) -> int | None:
        program = self._program(adapter, task, False, False) if task.anchors else None
        return program.steps if isinstance(program, LocalProgram) else None

    def proves_order_free(self, adapter: Any, task: Task) -> bool:
        if _likeness(adapter, task) in _PORTABLE:
            return True
        return isinstance(self._program(adapter, task, True, False), PooledProgram)

    def shortcuts(
        self, adapter: Any, task: Task, remove: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        if task.level == "graph":
            yield from self._for_a_graph(adapter, task, remove)
            return
        # Here a removed node stays, without its edges.
        program = self._program(adapter, task, False, "features" in remove)
        if isinstance(program, str):
            yield program
            return
        schema = adapter.stacked_graph.schema
        kinds, (row, *other) = schema.split_nodes(task.anchors)
        row = row * schema.node_counts[kinds[1]] + other[0] if other else row
        plan = LocalPlan(program, int(row))
        yield _shortcut(adapter, plan, plan.elements[plan.elements % KINDS == EDGE] // KINDS)

    def _for_a_graph(
        self, adapter: Any, task: Task, remove: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        def offer(program: PooledProgram) -> Shortcut:
            inputs = {input_key(item): item.value for item in adapter.inputs(task).items}
            return _shortcut(adapter, PooledPlan(program, adapter.stacked_graph, inputs), None)

        features, key = "features" in remove, _likeness(adapter, task)
        if not features and (borrowed := _PORTABLE.get(key)):
            self._programs[key] = borrowed
            # Should this fail its check, the model has changed in some way that does not show.
            yield offer(borrowed)
        # A recording in which nodes can go also holds where none does, and for other graphs.
        program = self._program(adapter, task, True, features)
        if isinstance(program, str) and "nodes" not in remove:
            program = self._program(adapter, task, False, features)
        if isinstance(program, PooledProgram) and program.is_portable:
            _PORTABLE[key] = program
        yield program if isinstance(program, str) else offer(program)

    def _program(self, adapter: Any, task: Task, drops_nodes: bool, features: bool) -> Any:
        """The recorded model, or why there is none."""
        key = (adapter.kind(task), drops_nodes, features)
        if key not in self._programs:
            try:
                self._programs[key] = self._record(adapter, task, drops_nodes, features)
            except NotFusable as reason:
                self._programs[key] = f"Not fused: {reason}."
            except Exception as error:  # the plain model runs, so this must not stop the user
                self._programs[key] = f"Not fused: recording raised {type(error).__name__}."
        return self._programs[key]

    def _record(self, adapter: Any, task: Task, drops_nodes: bool, features: bool) -> Any:
        if task.level not in ("node", "link", "graph"):
            raise NotFusable(f"the output has a row per {task.level}")
        spaces = Spaces(adapter.stacked_graph, adapter.device, task.level == "graph", drops_nodes)
        # Tensors made in inference mode would not count the writes to them.
        with torch.inference_mode(False), torch.no_grad():
            output = record(
                adapter,
                task,
                spaces,
                features=features,
                with_edges=self.needs_edges(adapter),
                trusted=self.trusted,
                standing_in=partial(self.standing_in, adapter, task),
            )
            with torch.autocast(adapter.device.type, enabled=False):
                return PooledProgram(output, spaces) if spaces.pools else LocalProgram(output)


def _shortcut(adapter: Any, plan: Plan, edges: Any) -> Shortcut:
    def run(batch: Edits) -> Any:
        return run_one(plan, batch.narrowed(edges), adapter.options.memory)

    size = plan.bytes_per_sample
    return Shortcut("fused", run, size, edges=edges, run_many=run_many, plan=plan, proved=True)


def _likeness(adapter: Any, task: Task) -> tuple[Any, ...]:
    """What is the same for the graphs that one recording can serve: the model and its inputs."""
    schema, items = adapter.stacked_graph.schema, adapter.inputs(task).items
    rows = [i.value for i in items if i.kind in ("node", "edge") and torch.is_tensor(i.value)]
    return (
        type(adapter),
        id(adapter.model),
        id(adapter.options.forward),
        id(adapter.options.transform),
        adapter.describe_call(task),
        adapter.device,
        schema.node_types,
        schema.edge_types,
        *map(input_key, items),
        *[(value.shape[1:], value.dtype, value.layout) for value in rows],
        adapter.model_version,
    )
