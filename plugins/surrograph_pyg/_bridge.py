"""surrograph as an algorithm of `torch_geometric.explain`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import torch
from torch_geometric import explain as pyg

from surrograph import Explainer, Explanation
from surrograph.extend import Keywords, agrees, result_of, seed_of, spelt_out, to_numpy
from surrograph_pyg._bridge_inputs import Arguments, node_type_of, read_arguments
from surrograph_torch.arrays import Floats
from surrograph_torch.model.session import evaluating

_FROM_PYG = ("forward", "returns", "remove")
# Each statistic's value for what was not sampled.
_UNSAMPLED = {
    **dict.fromkeys(("coef", "std_err", "ci_low", "ci_high"), 0),
    **dict.fromkeys(
        ("importance", "importance_std_err", "importance_ci_low", "importance_ci_high"), 0
    ),
    **dict.fromkeys(("pvalue", "qvalue"), 1),
}
_TABLES = {"edges": "directed_edges", "nodes": "nodes", "features": "features"}


@dataclass(frozen=True)
class _Target:
    """One row of the model's output. `sign` is -1 where the negative class is explained."""

    graph: Any
    request: Mapping[str, Any]
    output: int
    sign: int
    # For one graph of a batch, where its nodes and edges are in the batch.
    places: Mapping[Any, torch.Tensor]


class SurrographExplainer(pyg.ExplainerAlgorithm):
    """Pass this as the `algorithm` of a PyG `Explainer`. `options` are those of `sg.explain`.

    `edge_mask` and `node_mask` are importances from 0 to 1. The latter is of nodes for
    `node_mask_type="object"`, and otherwise of features. The columns of `.directed_edges` are
    beside them as `edge_coef`, `edge_qvalue` and so on, where positive supports the explained
    class. The field `surrograph` is the `sg.Explanation`, which for a binary model is of class 1.

    Nodes need `index=`, and links `edge_label_index=`. Several targets are explained apart and
    summed, with no intervals. PyG's `fidelity` scales messages instead of deleting edges, so it
    differs from that of `Explainer.evaluate`.

    On a heterogeneous graph, `edge_type` names the relation of the links to explain, and
    `node_type` the type of the nodes if their number does not tell.

    Examples
    --------
    >>> from torch_geometric.explain import Explainer
    >>> from surrograph_pyg import SurrographExplainer, karate_club
    >>> model, data = karate_club()
    >>> config = dict(mode="multiclass_classification", task_level="node", return_type="raw")
    >>> algorithm = SurrographExplainer(rng=0)
    >>> explainer = Explainer(model, algorithm, "model", config, edge_mask_type="object")
    >>> explainer(data.x, data.edge_index, index=16).edge_mask.shape
    torch.Size([156])
    """

    @spelt_out()
    def __init__(
        self, *, node_type: str | None = None, edge_type: Any = None, **options: Unpack[Keywords]
    ):
        super().__init__()
        if taken := [name for name in _FROM_PYG if name in options]:
            raise TypeError(f"{taken[0]}= follows from the PyG Explainer's settings. Leave it out.")
        Explainer(None, **options)  # checks them
        if options.get("output") == "all":
            raise ValueError("A PyG explanation is of one output. For all, use sg.explain.")
        self.node_type, self.edge_type = node_type, edge_type
        self.options: dict[str, Any] = {**options}

    def supports(self) -> bool:
        return True

    def forward(
        self, model: Any, x: Any, edge_index: Any, *, target: Any, index: Any = None, **kwargs: Any
    ) -> Any:
        level, config = self.model_config.task_level.value, self.explainer_config
        device = next(iter(x.values())).device if isinstance(x, Mapping) else target.device
        with evaluating(model, device):
            outputs = model(x, edge_index, **kwargs)
        arguments = read_arguments(model, level, {"x": x, "edge_index": edge_index, **kwargs})
        outputs = outputs.reshape(
            1 if level == "graph" and not arguments.batch else len(outputs), -1
        )
        rows = _rows(index, len(outputs), level)
        targets = [self._target(arguments, outputs, target, row) for row in rows]
        options: Any = self.options | {
            "forward": arguments.forward,
            "returns": self._returns(outputs.shape[1]),
            "rng": seed_of(self.options.get("rng")),
        }
        explainer = Explainer(model, **options)

        removed: list[Any] = [] if config.edge_mask_type is None else ["edges"]
        if config.node_mask_type is not None:
            removed.append("nodes" if config.node_mask_type.value == "object" else "features")
        graph = arguments.graph
        explanation = pyg.HeteroExplanation() if isinstance(x, Mapping) else pyg.Explanation()
        # One run for each kind, as removing nodes beside edges would scale the edges' effects.
        for kind in removed:
            results = [
                explainer.explain(graph=t.graph, **t.request, output=t.output, remove=kind)
                for t in targets
            ]
            for row, result in zip(rows, results, strict=True):
                _check_prediction(result, outputs[row])
            self._fill(explanation, graph, kind, list(zip(targets, results, strict=True)), device)
            if kind == removed[0] and len(results) == 1:
                explanation.surrograph = results[0]
        return explanation

    def _target(self, arguments: Arguments, outputs: Any, labels: Any, row: int) -> _Target:
        level, mode = self.model_config.task_level.value, self.model_config.mode.value
        graph, request = arguments.graph, {}
        places: dict[Any, torch.Tensor] = {}
        typed = hasattr(graph, "node_types")
        if level == "graph":
            graph, places = arguments.part(row)
        elif level == "node":
            kind = typed and node_type_of(graph, len(outputs), self.node_type)
            request = {"node": (kind, row) if typed else row}
        else:
            relation = [self.edge_type or arguments.forward.pairs_key] * typed
            if relation == [None]:
                raise ValueError(
                    "Say which relation the pairs are of, as in "
                    "SurrographExplainer(edge_type=('user', 'rates', 'movie'))."
                )
            request = {"link": (*relation, *arguments.pairs[:, row].tolist())}

        width, output = outputs.shape[1], self.options.get("output")
        if mode == "multiclass_classification":
            output = int(labels.reshape(-1)[row]) if output is None else output
            return _Target(graph, request, output, 1, places)
        if output is None and width > 1:
            raise ValueError(
                f"The model has {width} outputs. Choose one with SurrographExplainer(output=)."
            )
        output = output or 0
        against = mode != "regression" and not labels.reshape(-1, width)[row, output]
        return _Target(graph, request, output, -1 if against else 1, places)

    def _returns(self, width: int) -> str:
        mode, given = self.model_config.mode.value, self.model_config.return_type.value
        if mode == "regression":
            return "values"
        returns = "logits" if given == "raw" else given
        return f"multilabel_{returns}" if mode == "binary_classification" and width > 1 else returns

    def _fill(
        self,
        explanation: Any,
        graph: Any,
        kind: str,
        pairs: list[tuple[_Target, Explanation]],
        device: Any,
    ) -> None:
        """Write one kind of player's mask and statistics, for all types, into `found`."""
        stores = graph.edge_stores if kind == "edges" else graph.node_stores
        sizes = [
            s.x.shape[1] if kind == "features" else s.num_edges if kind == "edges" else s.num_nodes
            for s in stores
        ]
        starts = dict(zip((s._key for s in stores), np.cumsum([0, *sizes]), strict=False))
        fields = _summed([_fields(target, exp, kind, starts, sum(sizes)) for target, exp in pairs])
        weight = fields["importance"]
        rank_by = result_of(pairs[0][1]).settings.rank_by
        if rank_by in ("magnitude", "support"):  # of the sum over targets, with their signs
            weight = fields["coef"].clip(min=0) if rank_by == "support" else np.abs(fields["coef"])
        fields["mask"] = weight / (weight.max(initial=0) or 1)
        if kind == "nodes":
            for target, exp in pairs:
                fields["mask"][
                    _placed(target, exp, "node", result_of(exp).task.anchors, starts)
                ] = 1

        for store, size in zip(stores, sizes, strict=True):
            place = explanation if store._key is None else explanation[store._key]
            for name, values in fields.items():
                part = torch.tensor(values[starts[store._key] :][:size], device=device)
                if name == "mask" and kind != "edges":
                    place.node_mask = self._node_mask(part.float(), kind, store.num_nodes)
                else:
                    place[f"{kind[:-1]}_{name}"] = part.float() if name == "mask" else part

    def _node_mask(self, mask: Any, kind: str, n_nodes: int) -> Any:
        if kind == "nodes":
            return mask[:, None]
        if self.explainer_config.node_mask_type.value == "common_attributes":
            return mask[None]
        # A feature is switched off for all nodes at once, so every node has the same row.
        return mask.repeat(n_nodes, 1)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        return f"SurrographExplainer({shown})"


def _rows(index: Any, n_rows: int, level: str) -> list[int]:
    if index is None:
        if level == "node":
            raise ValueError("Pass index=, the node or nodes to explain.")
        return list(range(n_rows))
    try:
        rows = np.unique(np.arange(n_rows)[to_numpy(index)]).tolist()
    except IndexError as error:
        raise ValueError(f"index= must pick from the model's {n_rows} rows: {error}.") from error
    if not rows:
        raise ValueError("index= picks no row of the model's output.")
    return rows


def _check_prediction(result: Explanation, expected: torch.Tensor) -> None:
    game, theirs = result_of(result).game, to_numpy(expected.cpu().double())
    # An output near 0 has the rounding errors of the terms that cancelled in it.
    if not agrees(game.prediction, theirs.ravel(), game.readout.eps, least_size=1.0):
        raise ValueError(
            f"The model's output for {result_of(result).task.label} depends on the other graphs "
            "or pairs in the call. Pass this one alone."
        )


def _placed(
    target: _Target, exp: Explanation, unit: str, ids: Any, starts: Mapping[Any, int]
) -> Any:
    """The positions of a result's nodes or edges among all those of the call."""
    schema, ids = result_of(exp).players.schema, np.array(ids, dtype=np.int64)
    kinds, ids = (schema.split_edges if unit == "edge" else schema.split_nodes)(ids)
    for kind, key in enumerate(
        (schema.edge_types if unit == "edge" else schema.node_types) or [None]
    ):
        of_kind = ids[kinds == kind]
        of_kind = to_numpy(target.places[unit, key])[of_kind] if target.places else of_kind
        ids[kinds == kind] = starts[key] + of_kind
    return ids


def _fields(
    target: _Target, exp: Explanation, kind: str, starts: Mapping[Any, int], size: int
) -> dict[str, Floats]:
    players = result_of(exp).players
    statistics = {
        name: v[:, 0] for name, v in result_of(exp).analysis.statistics(_TABLES[kind]).items()
    }
    if target.sign < 0:
        statistics |= {
            "coef": -statistics["coef"],
            "ci_low": -statistics["ci_high"],
            "ci_high": -statistics["ci_low"],
        }
    if kind == "features":
        rows, at = players.feature_switch - players.feature_switch.min(), slice(None)
    elif kind == "nodes":
        ids = players.playing_nodes
        rows, at = slice(None), _placed(target, exp, "node", ids, starts)
    else:
        ids = players.playing_edges
        rows, at = slice(None), _placed(target, exp, "edge", ids, starts)
    fields = {}
    for name, rest in _UNSAMPLED.items():
        fields[name] = np.full(size, rest, dtype=np.float64)
        fields[name][at] = statistics[name][rows]
    return fields


def _summed(parts: list[dict[str, Floats]]) -> dict[str, Floats]:
    """Effects on the sum of the targets' outputs. Targets are sampled apart, so variances add."""
    if len(parts) == 1:
        return parts[0]
    totals = {n: np.sum([part[n] for part in parts], axis=0) for n in ("coef", "importance")}
    errors = ("std_err", "importance_std_err")
    return totals | {n: np.linalg.norm([part[n] for part in parts], axis=0) for n in errors}
