"""What only further calls of a model can show. Each is made when its answer is first needed."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from surrograph.extend import Edits, Reach, Task
from surrograph_torch.arrays import Ints, Outputs
from surrograph_torch.inspection.depth import Depth, measure_depth, steps_for_target
from surrograph_torch.inspection.first_call import label_rows, lineage_of
from surrograph_torch.inspection.returns import infer_returns
from surrograph_torch.inspection.sensitivity import Sensitivity, sensitivity_of
from surrograph_torch.inspection.stale import check_nothing_goes_stale
from surrograph_torch.inspection.trials import reproduces, with_more_pairs
from surrograph_torch.model.model import model_may_fail
from surrograph_torch.model.tables import node_tables
from surrograph_torch.runner import Runner


class Behaviour:
    """For one kind of target."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._framework, self._profile = runner.framework, runner.profile
        self.measured_depth: Depth | None = None
        """None unless `depth` has been called."""
        self.is_order_dependent: bool | None = None
        """None unless `depends_on_node_order` has been called."""
        self._has_no_stale_inputs = False
        # These are by target.
        self._steps: dict[Hashable, int | None] = {}
        self._nodes_read: dict[Hashable, Ints] = {}
        self._graph_wide_in_samples: set[Hashable] = set()

    @cached_property
    def sensitivity(self) -> Sensitivity:
        return sensitivity_of(self.runner)

    @cached_property
    def layer_reach(self) -> Reach:
        """The `flow` and `degrees` of the traced layers."""
        return self._framework.judge_layers(self._profile.trace.layers)

    @cached_property
    def with_tables_cut(self) -> Runner:
        """The runner, with every parameter that looks like a table of nodes taken for one."""
        tables = node_tables(self._framework.model.module, self.runner.schema)
        return replace(self.runner, tables=tables) if tables else self.runner

    @cached_property
    def for_shortcuts(self) -> Runner:
        """The runner for crops and stacks. It cuts tables that can be shuffled with the nodes."""
        trial = self.with_tables_cut
        if not trial.tables or not trial.may_renumber:
            return self.runner
        follows_nodes = reproduces(with_more_pairs(trial), self._profile.inputs.items, "node")
        return trial if follows_nodes else self.runner

    @cached_property
    def mixes_copies(self) -> bool:
        """Told which copy each node is in, a graph-wide layer may yet keep the copies apart."""
        if not self._profile.trace.output.is_graph_wide or not self.runner.may_renumber:
            return False
        task = self._profile.task
        two_copies = self._framework.whole.stack(task, Edits.intact(2), labelled=True)
        with model_may_fail():
            return self.for_shortcuts.dependencies(task, two_copies).is_graph_wide
        return True  # the model takes one graph only

    def depth(self) -> Depth:
        if self.measured_depth is None:
            with self._framework.model.holding_noise():
                self.measured_depth = measure_depth(self.runner, self.layer_reach)
        return self.measured_depth

    def steps_for(self, task: Task, least: int) -> int | None:
        """The fewest steps, from `least` on, past which nothing moves this very target."""
        key = _target(task)
        if key not in self._steps:
            with self._framework.model.holding_noise():
                self._steps[key] = steps_for_target(self.runner, task, self.nodes_read(task), least)
        return self._steps[key]

    def depends_on_node_order(self) -> bool:
        """Whether the output changes when the nodes come in another order."""
        if self.is_order_dependent is None:
            items = self._profile.inputs.items
            self.is_order_dependent = reproduces(self.runner, items, "node") is False
        return self.is_order_dependent

    def is_graph_wide(self, task: Task) -> bool:
        """Whether a node's or a link's output is known to read a sum over all nodes or edges."""
        if not task.is_local:
            return False
        in_samples = _target(task) in self._graph_wide_in_samples
        return in_samples or self._profile.trace.output.is_graph_wide

    def note_graph_wide(self, task: Task) -> None:
        """One of this target's samples took a branch that reads all nodes."""
        self._graph_wide_in_samples.add(_target(task))

    def nodes_read(self, task: Task) -> Ints:
        """The nodes whose rows the model singles out by number, as in `z[30]`."""
        if not task.is_local or not self._profile.trace.output.rows_read:
            return np.empty(0, dtype=np.int64)
        read = self._nodes_in(self._profile.trace.output.rows_read)
        if not task.scores_pairs:
            return read

        schema = self.runner.schema
        ends = zip(schema.split_nodes(task.anchors)[0], self._profile.anchors.T, strict=True)
        asked = self._nodes_in(
            (row, schema.node_counts[kind]) for kind, rows in ends for row in rows
        )
        if np.isin(read, asked).all():
            return np.empty(0, dtype=np.int64)
        # Which other nodes a link's score reads may depend on the link.
        key = _target(task)
        if key not in self._nodes_read:
            intact = self._framework.whole.stack(task, Edits.intact())
            read = self._nodes_in(self.runner.dependencies(task, intact).rows_read)
            self._nodes_read[key] = np.setdiff1d(read, task.anchors)
        return self._nodes_read[key]

    def returns(self, outputs: Outputs) -> tuple[str, bool]:
        """What the outputs are, and whether that is a guess."""
        profile, task = self._profile, self._profile.task

        def are_scores() -> bool:
            output, lineage = lineage_of(self._framework, task, profile.call, profile.anchors)
            return lineage.origin(profile.output.find(output)).is_score

        return infer_returns(
            outputs,
            profile.eps,
            label_rows(self._framework, task),
            scores_pairs=task.scores_pairs,
            left_a_sigmoid=profile.trace.ends_in_sigmoid,
            are_scores=are_scores,
        )

    def check_nothing_goes_stale(self) -> None:
        if not self._has_no_stale_inputs:
            check_nothing_goes_stale(self.runner)
            self._has_no_stale_inputs = True

    def _nodes_in(self, rows: Iterable[tuple[int, int]]) -> Ints:
        """The nodes that these may be, each a row and the length of the tensor that it is in."""
        schema = self.runner.schema
        types = list(zip(schema.node_counts, schema.node_offsets, strict=False))
        nodes = [start + row for row, n_rows in rows for count, start in types if count == n_rows]
        return np.unique(np.array(nodes, dtype=np.int64))


def _target(task: Task) -> Hashable:
    return task.anchors, task.own_edges, task.own_relation
