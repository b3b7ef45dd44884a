"""One target, in the form that PyG's and Captum's explainers take."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch_geometric.explain.algorithm.utils import clear_masks, set_hetero_masks, set_masks

from surrograph import Explanation
from surrograph.extend import Crop, Edits, Stack, result_of, to_numpy
from surrograph_torch import TorchAdapter
from surrograph_torch.arrays import Floats
from surrograph_torch.model.model import model_may_fail
from surrograph_torch.tasks import has_node_rows


class CannotRun(Exception):
    """A peer does not apply to this model or target."""


class Case(torch.nn.Module):
    """The model on one target's part of the graph, as a module that takes (x, edge_index).

    It ignores both and calls the model the way surrograph does, so peers serve the same signatures.
    A classifier's output is always logits with a column per class. Masks and scores are dicts by
    edge type, whose key is None on a graph without types.
    """

    def __init__(self, adapter: TorchAdapter, exp: Explanation, cropped: bool) -> None:
        super().__init__()
        self.model = adapter.framework.model.module  # peers look for its message-passing layers
        self.adapter, self.task, self.schema = adapter, result_of(exp).task, adapter.graph.schema
        self.returns, self.column = exp.returns, int(exp.for_output().output)
        self.regression = exp.returns == "values"
        self.exclusive = result_of(exp).readout.exclusive(result_of(exp).game.prediction[None])
        adapter.profile(self.task)  # now, before a peer attaches its masks
        self.keys = self.schema.edge_types or (None,)
        self.crop = self._exact_crop(result_of(exp).game.prediction) if cropped else adapter.whole
        self.stack = self.stacked(1)

    def forward(self, x: Any, edge_index: Any, stack: Stack | None = None) -> torch.Tensor:
        return self._logits(self._raw(stack or self.stack))

    def stacked(self, copies: int, crop: Crop | None = None) -> Stack:
        """Copies of the crop with self-loops last: PyG misplaces masks on any other order."""
        intact = Edits(np.empty(0, dtype=np.int64), np.ones((copies, 0), dtype=bool))
        stack = (crop or self.crop).stack(self.task, intact)
        orders = [np.argsort(ends[0] == ends[1], kind="stable") for ends in stack.edge_index]
        moved: dict[str, Any] = {
            name: [a.take(o, axis=-1) for a, o in zip(getattr(stack, name), orders, strict=True)]
            for name in ("edges", "edge_copy", "edge_index")
        }
        return replace(stack, **moved)

    def value(self, masks: Mapping[Any, torch.Tensor], stack: Stack) -> torch.Tensor:
        """The explained number for each copy, with messages scaled by masks of copies by edges.

        For a classifier it is the log-odds, whose gradient is that of the probability but for a
        factor that vanishes as the model grows sure.
        """
        spread, edges = {}, self._ends(stack)
        for key, mask in masks.items():
            copy = self.tensor(stack.edge_copy[self.keys.index(key)])
            # A stable sort by copy lines the stack's edges up with the rows of the mask.
            spread[key] = mask.flatten()[copy.argsort(stable=True).argsort()]
        if self.schema.heterogeneous:
            set_hetero_masks(self, spread, edges, apply_sigmoid=False)
        else:
            set_masks(self, spread[None], edges[None], apply_sigmoid=False)
        try:
            logits = self._logits(self._raw(stack))[self._rows(stack)]
        finally:
            clear_masks(self)
        if self.regression:
            return logits[:, 0]
        column = self.column if self.exclusive else 1
        return logits[:, column] - torch.cat(
            [logits[:, :column], logits[:, column + 1 :]], 1
        ).logsumexp(1)

    @cached_property
    def edges(self) -> dict[Any, torch.Tensor]:
        return {key: ends for key, ends in self._ends(self.stack).items() if ends.shape[1]}

    @cached_property
    def ones(self) -> dict[Any, torch.Tensor]:
        """A mask that keeps everything, for each edge type whose mask reaches the output."""
        dtype = self.prediction.dtype
        ones = {
            key: ends.new_ones((1, ends.shape[1]), dtype=dtype).requires_grad_()
            for key, ends in self.edges.items()
        }
        value = self.value(ones, self.stack)
        if not value.requires_grad:
            raise CannotRun("PyG's edge masks do not reach this model's output.")
        slopes = torch.autograd.grad(value, list(ones.values()), allow_unused=True)
        return {
            key: ones[key] for key, slope in zip(ones, slopes, strict=True) if slope is not None
        }

    @cached_property
    def prediction(self) -> torch.Tensor:
        with torch.no_grad():
            return self.forward(None, None)

    def arguments(self, keys: Any) -> dict[str, Any]:
        """What a PyG algorithm is called with, to explain the edge types `keys`."""
        # GNNExplainer starts from less noise the more nodes it sees, so it is shown them all.
        names = self.schema.node_types or (None,)
        x = {
            name: self.prediction.new_zeros(1, 1).expand(count, 1)
            for name, count in zip(names, self.schema.node_counts, strict=True)
        }
        edges = {key: self.edges[key] for key in keys}
        target = self.prediction if self.regression else self.prediction.argmax(1)
        return {
            "model": self,
            "x": x.get(None, x),
            "edge_index": edges.get(None, edges),
            "target": torch.full_like(target, self.column) if self.exclusive else target,
            "index": self.tensor(self._rows(self.stack)),
        }

    def scores(self, by_type: Mapping[Any, torch.Tensor]) -> Floats:
        """One number per edge of the whole graph, all types in a row; 0 outside the crop."""
        scores = np.zeros(self.adapter.graph.num_edges)
        for key, values in by_type.items():
            kind = self.keys.index(key)
            columns = self.stack.edges[kind] + self.schema.edge_offsets[kind]
            scores[columns] = to_numpy(values.detach().cpu().double()).ravel()
        if not np.isfinite(scores).all():
            raise CannotRun(f"Its scores for {self.task.label} are not finite.")
        return scores

    def tensor(self, array: Any) -> torch.Tensor:
        return torch.as_tensor(array, device=self.adapter.framework.device)

    def _ends(self, stack: Stack) -> dict[Any, torch.Tensor]:
        return dict(zip(self.keys, map(self.tensor, stack.edge_index), strict=True))

    def _rows(self, stack: Stack) -> Any:
        return stack.anchors[:, 0] if has_node_rows(self.task) else np.arange(stack.n_copies)

    def _raw(self, stack: Stack) -> torch.Tensor:
        prepared = self.adapter.runner(self.task).prepare(self.task, stack)
        output = prepared.call(self.adapter.framework.pairs(self.task, stack.anchors))
        output = output[0] if isinstance(output, tuple | list) else output
        key: Any = self.task.edge_type
        rows = stack.n_copies
        if has_node_rows(self.task):
            kind = int(self.schema.split_nodes(self.task.anchors[0])[0])
            key, rows = (self.schema.node_types or (None,))[kind], len(stack.nodes[kind])
        if isinstance(output, Mapping):
            output = output[key] if key in output else next(iter(output.values()))
        return output.reshape(rows, -1)

    def _logits(self, raw: torch.Tensor) -> torch.Tensor:
        if self.exclusive:
            return raw.clamp(min=1e-30).log() if self.returns == "probs" else raw
        column = raw[:, [self.column]]
        if self.regression:
            return column
        if self.returns.endswith("probs"):
            column = (column.exp() if self.returns == "log_probs" else column).logit(1e-7)
        return torch.cat([torch.zeros_like(column), column], dim=1)

    def _exact_crop(self, prediction: Floats) -> Crop:
        """The least part of the graph that gives the same prediction, which spares peers time."""
        adapter, task = self.adapter, self.task
        if not task.is_local:
            return adapter.whole
        for crop in adapter.crops(task):
            stack = self.stacked(1, crop)
            # A model that looks nodes up by number may fail on a crop.
            with model_may_fail(), torch.no_grad():
                on_crop = to_numpy(self._raw(stack)[self._rows(stack)].cpu().double())[0]
                if np.abs(on_crop - prediction).max() <= 1e-5 * np.abs(prediction).max():
                    return crop
        return adapter.whole
