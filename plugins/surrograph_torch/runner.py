"""Running a model as its profile says, on the user's own graph or on a stack of changed copies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from surrograph import ModelError
from surrograph.extend import Schema, Stack, Task
from surrograph_torch.arrays import Ints, Outputs
from surrograph_torch.framework import Framework, PreparedCall
from surrograph_torch.inputs.kinds import Input
from surrograph_torch.model.stored import fits_graph, stored_by
from surrograph_torch.model.tables import NodeTable, cut_to
from surrograph_torch.profile import ModelProfile
from surrograph_torch.tasks import row_count
from surrograph_torch.tracing.frozen_noise import FrozenNoise
from surrograph_torch.tracing.tracer import OF_GRAPH, Dependencies, Tracer


@dataclass(frozen=True, eq=False)
class Runner:
    """It keeps no state, so a trial is a runner with another profile."""

    framework: Framework
    profile: ModelProfile
    tables: Sequence[NodeTable] = ()
    """The model's own tables that get the rows of a stack's nodes."""

    @property
    def schema(self) -> Schema:
        return self.framework.stacked_graph.schema

    @property
    def drops_nodes(self) -> bool:
        """Whether the model can be given a graph with nodes taken out."""
        return self.framework.drops_nodes and not self.profile.inputs.named("unknown")

    @property
    def may_renumber(self) -> bool:
        """Whether the model may be tried on a graph whose nodes have other numbers."""
        framework = self.framework
        if not framework.may_renumber or self.profile.inputs.named("unknown"):
            return False
        if framework.device.type == "cpu":
            return True
        # A table with a row per node may be indexed by a kernel that `InRange` does not see.
        lengths = {len(weight) for weight in framework.model.weights() if weight.ndim > 1}
        graph = framework.graph
        return lengths.isdisjoint({*graph.schema.node_counts, graph.num_nodes})

    def changed(self, **changes: Any) -> "Runner":
        """A runner whose profile has these other values."""
        return replace(self, profile=replace(self.profile, **changes))

    def with_inputs(self, items: Sequence[Input]) -> "Runner":
        profile = self.profile
        return self.changed(inputs=self.framework.inputs(profile.task, profile.call, items))

    def run_original(self, task: Task, anchors: Ints) -> Outputs:
        """The rows for the user's own graph."""
        prepared = self.framework.prepare_original(task, self.profile.call)
        return self.run_prepared(task, anchors, prepared)

    def run_prepared(self, task: Task, anchors: Ints, prepared: PreparedCall) -> Outputs:
        """The rows for a whole graph."""
        output = self._call(prepared, self.framework.pairs(task, anchors), FrozenNoise())
        return self.profile.output.rows(output, task, row_count(task, self.schema, anchors))

    def run(self, task: Task, stack: Stack) -> Outputs:
        """The rows for a stack."""
        inputs = self.profile.inputs
        needs_order = self.framework.needs_hops_in_order or inputs.named("count")
        if stack.n_copies == 1 or not needs_order:
            return self.run_with(task, stack, inputs.gather(stack))

        # The original is in the order of its hops, so sorting by position puts the copies in it.
        node_orders = [np.argsort(nodes, kind="stable") for nodes in stack.nodes]
        edge_orders = [np.argsort(edges, kind="stable") for edges in stack.edges]
        by_hop = stack.reordered(self.schema, task, node_orders, edge_orders)
        rows = self.run_with(task, by_hop, inputs.gather(by_hop))
        if not task.shares_output:
            return rows
        orders = edge_orders if task.own_edges else node_orders
        return rows[np.argsort(orders[task.output_row(self.schema)[0]])]

    def run_with(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Outputs:
        """As `run`, with these values for the attributes."""
        prepared = self.framework.prepare(task, self.profile.call, stack, values)
        noise = FrozenNoise()
        with cut_to(self.tables, stack):
            output = self._call(prepared, self.framework.pairs(task, stack.anchors), noise)
        if stack.n_copies > 1:
            sizes = list(map(len, stack.nodes)), list(map(len, stack.edges)), len(stack.anchors)
            if self.profile.shares_noise or not noise.was_drawn_per_row(*sizes):
                raise ModelError("the copies in a stack would share their noise")
        wanted = stack.row_ids(self.schema, task) if task.shares_output else stack.anchors
        return self.profile.output.rows(output, task, len(wanted))

    def prepare(self, task: Task, stack: Stack) -> PreparedCall:
        values = self.profile.inputs.gather(stack)
        return self.framework.prepare(task, self.profile.call, stack, values)

    def dependencies(self, task: Task, stack: Stack) -> Dependencies:
        """What goes into the model's prediction for this stack."""
        framework = self.framework
        prepared, pairs = self.prepare(task, stack), framework.pairs(task, stack.anchors)
        tracer = Tracer({*map(len, stack.nodes), *map(len, stack.edges)})
        with framework.model.noise.borrowed(), cut_to(self.tables, stack):
            output = traced_call(framework, prepared, pairs, tracer)
        return tracer.finish(self.profile.output.find(output)).output

    def _call(self, prepared: PreparedCall, pairs: torch.Tensor | None, noise: FrozenNoise) -> Any:
        model = self.framework.model
        with model.fresh_call():
            if not (self.profile.is_random and model.is_holding_noise):
                return prepared.call(pairs)
            # The seed is for the draws that `noise` does not catch.
            with model.noise.borrowed():
                model.noise.seed(0)
                with noise:
                    return prepared.call(pairs)


def traced_call(
    framework: Framework, prepared: PreparedCall, pairs: torch.Tensor | None, tracer: Tracer
) -> Any:
    """Make one call, which `tracer` follows."""
    model = framework.model
    with model.fresh_call():
        for item, value in prepared.values.items():
            if item.kind != "index":  # which singles nodes out, as a constant would
                tracer.mark(value, OF_GRAPH)
        for stored in stored_by(model.layers, model.parts):
            if fits_graph(stored, framework.stacked_graph):
                tracer.mark(stored.value, Dependencies(sources=frozenset([stored])))
        with framework.tracing(tracer, prepared), tracer:
            return prepared.call(pairs)
