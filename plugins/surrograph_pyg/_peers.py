"""Running other explainers on the targets of surrograph's results."""

import copy
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch_geometric.explain import ExplainerConfig, ModelConfig
from torch_geometric.explain.algorithm import AttentionExplainer, GNNExplainer, PGExplainer
from torch_geometric.utils import get_embeddings

from surrograph import Explanation
from surrograph.extend import result_of
from surrograph_pyg._framework import PyG
from surrograph_pyg._peers_captum import deeplift, gradient, integrated_gradients
from surrograph_pyg._peers_case import CannotRun, Case
from surrograph_torch import TorchAdapter
from surrograph_torch.arrays import Floats
from surrograph_torch.model.modules import module_of, unwrap
from surrograph_torch.tasks import has_node_rows


def peer_scores(
    name: str, model: Any, explanations: Sequence[Explanation], seed: int, **settings: Any
) -> list[Floats]:
    """For each result's target, the peer's score for every edge of the graph.

    Peers attach masks, hooks and gradients to a model and leave them there when they fail, so each
    works on its own copy.
    """
    original = module_of(unwrap(model))
    if original is None:
        raise CannotRun("It needs the model as a torch.nn.Module.")
    if isinstance(original, torch.jit.ScriptModule):
        raise CannotRun("PyG's masks and hooks do not work on TorchScript.")
    with ExitStack() as undo:
        undo.enter_context(torch.inference_mode(False))
        twin, adapters, cases = copy.deepcopy(unwrap(model)), {}, []
        for exp in explanations:
            source = result_of(exp).run.source
            assert source is not None
            if id(source.graph) not in adapters:
                _check_edges(source.graph)
                adapters[id(source.graph)] = adapter = TorchAdapter(
                    PyG(twin, source.graph, source.options)
                )
                if len(adapters) == 1:
                    undo.enter_context(adapter.session())  # also restores torch's random state
                    _seed(seed, adapter.framework.device)
            cases.append(Case(adapters[id(source.graph)], exp, name not in _UNCROPPED))
        cases[0].requires_grad_(False)  # all cases share the one copy
        undo.enter_context(torch.enable_grad())
        scores = PEERS[name]([case for case in cases if case.edges], **settings)
        return [next(scores) if case.edges else case.scores({}) for case in cases]


def attention(cases: Sequence[Case], reduce: str = "mean") -> Iterator[Floats]:
    for case in cases:
        algorithm = _connected(AttentionExplainer(reduce), case, "model")
        try:
            explanation = algorithm(**case.arguments(case.edges))
        except ValueError as error:
            if "any attention coefficients" not in str(error):
                raise
            raise CannotRun("The model has no attention layers.") from error
        yield _read(case, explanation)


def gnnexplainer(
    cases: Sequence[Case],
    epochs: int = 100,
    lr: float = 0.01,
    edge_size: float = 0.005,
    edge_ent: float = 1.0,
) -> Iterator[Floats]:
    for case in cases:
        algorithm = GNNExplainer(epochs, lr, edge_size=edge_size, edge_ent=edge_ent)
        _connected(algorithm, case, "model")
        arguments = case.arguments(case.ones)
        # It leaves its mask registered as a parameter, which would cut later masks' gradients.
        explanation = algorithm(**arguments)
        for layer in case.modules():
            if layer._parameters.pop("_edge_mask", 0) is None:
                vars(layer)["_edge_mask"] = None
        yield _read(case, explanation)


def pgexplainer(
    cases: Sequence[Case],
    epochs: int | None = None,
    lr: float = 0.003,
    edge_size: float = 0.05,
    edge_ent: float = 1.0,
) -> Iterator[Floats]:
    """Trained on the targets and their predicted labels for 30 epochs, and 600 steps at least."""
    if cases[0].task.scores_pairs:
        raise CannotRun("PyG's PGExplainer explains nodes and graphs, not links.")
    if cases[0].schema.heterogeneous:
        raise CannotRun("PyG's PGExplainer does not tell the node types of a target apart.")
    epochs = epochs or max(30, math.ceil(600 / len(cases)))
    algorithm = _connected(PGExplainer(epochs, lr), cases[0], "phenomenon")
    # Its constructor would change these for every other PGExplainer too.
    algorithm.coeffs = algorithm.coeffs | {"edge_size": edge_size, "edge_ent": edge_ent}
    algorithm.to(cases[0].prediction)
    examples = [case.arguments(case.ones) for case in cases]
    embeddings = _whole_graph_embeddings(cases)
    algorithm._get_embeddings = lambda case, *_: embeddings[case]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Converting a tensor with requires_grad")
        for epoch in range(epochs):
            for i in torch.randperm(len(cases)).tolist():
                algorithm.train(epoch, **examples[i])
    # In single precision its masks often round to 0 or 1 and tie, so they are read from logits.
    logits: list[torch.Tensor] = []
    algorithm.mlp.register_forward_hook(lambda _, __, output: logits.append(output.view(-1)))
    for case, example in zip(cases, examples, strict=True):
        algorithm(**example)
        mask = logits.pop().detach().double().sigmoid()
        if has_node_rows(case.task):
            reach = case, example["index"], example["edge_index"], len(example["x"])
            mask *= algorithm._get_hard_masks(*reach)[1]
        yield case.scores({None: mask})


PEERS: dict[str, Callable[..., Iterator[Floats]]] = {
    "gradient": gradient,
    "attention": attention,
    "gnnexplainer": gnnexplainer,
    "pgexplainer": pgexplainer,
    "deeplift": deeplift,
    "integrated_gradients": integrated_gradients,
}
SIGNED = ("gradient", "deeplift", "integrated_gradients")
# These read values at other nodes than the target, which a crop would change. PGExplainer can be
# handed them from the whole graph, except in older versions of PyG.
_UNCROPPED = {"attention"} | (set() if hasattr(PGExplainer, "_get_embeddings") else {"pgexplainer"})


def _whole_graph_embeddings(cases: Sequence[Case]) -> dict[Case, torch.Tensor]:
    """For each case, what the last message-passing layer gives its nodes."""
    whole = {
        adapter: get_embeddings(case, None, None, case.stacked(1, adapter.whole))[-1]
        for adapter, case in {case.adapter: case for case in cases}.items()
    }
    return {case: whole[case.adapter][case.tensor(case.stack.nodes[0])] for case in cases}


def _check_edges(graph: Any) -> None:
    for store in graph.edge_stores:
        listed = "edge_index" in store and store.edge_index.layout == torch.strided
        if not listed and {"edge_index", "adj_t", "adj"} & set(store):
            raise CannotRun("PyG's edge masks need an edge_index, not an adjacency matrix.")


def _seed(seed: int, device: torch.device) -> None:
    seed = int(np.random.default_rng(seed).integers(2**32))
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index or 0].manual_seed(seed)


def _connected(algorithm: Any, case: Case, explanation_type: str) -> Any:
    # At the node level PyG hides edges out of reach, which it can tell only without node types.
    node = has_node_rows(case.task) and not case.schema.heterogeneous
    algorithm.connect(
        ExplainerConfig(explanation_type, edge_mask_type="object"),
        ModelConfig(
            "regression" if case.regression else "multiclass_classification",
            "node" if node else "graph",
            "raw",
        ),
    )
    return algorithm


def _read(case: Case, explanation: Any) -> Floats:
    typed = case.schema.heterogeneous
    return case.scores(explanation.collect("edge_mask") if typed else {None: explanation.edge_mask})
