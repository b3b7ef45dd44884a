"""Does an adapter give what the model gives, and leave the model as it found it?"""

from collections.abc import Callable
from typing import Any

import numpy as np

from surrograph._arrays import to_numpy
from surrograph._graph import Graph
from surrograph._model import Adapter, Shortcut, Verifier
from surrograph._options import RETURNS, Options
from surrograph._players import Edits, Task
from surrograph._plugins import make_adapter, make_task
from surrograph.testing._require import global_randomness_untouched, require

_RATES = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7])[:, None]


def check_adapter(
    model: Any,
    graph: Any,
    predict: Callable[..., Any],
    *,
    node: Any = None,
    link: Any = None,
    edge: Any = None,
    **options: Any,
) -> tuple[str, ...]:
    """Check the adapter that the installed plugins offer for `model` and `graph`.

    Parameters
    ----------
    model, graph : object
        As for `surrograph.explain`.
    predict : callable
        The truth: ``predict(adj_mask)`` is the target's output with those edges kept, computed
        without the adapter. For a whole graph whose adapter drops nodes, it also takes `node_mask`.
    node, link, edge : optional
        The target; by default the graph.
    **options
        Options of `surrograph.explain`.

    Returns
    -------
    tuple of str
        The names of the shortcuts that agree with `predict`, to compare with those you expect.

    Raises
    ------
    AssertionError
        Naming the promise that the adapter breaks.

    Examples
    --------
    >>> import surrograph as sg
    >>> from surrograph.testing import check_adapter
    >>> class Model:
    ...     predict = predict_batch = staticmethod(lambda kept: kept @ [1.0, 2.0, 4.0])
    >>> check_adapter(Model(), sg.Graph([[1, 2, 3], [0, 0, 0]]), Model.predict, node=0)
    ('predict_batch',)
    """
    settings = Options().updated(options)
    adapter = make_adapter(model, graph, settings)
    require(isinstance(adapter.graph, Graph), "adapter.graph must be an sg.Graph.")
    targets = {"node": node, "link": link, "edge": edge}
    task = make_task(adapter.graph, {name: v for name, v in targets.items() if v is not None})
    batch = _perturbations(adapter, task).keeping(task.own_edges)

    def truth(i: int) -> Any:
        schema, masks = adapter.graph.schema, {}
        if batch.node_ids is not None and batch.nodes is not None:
            masks["node_mask"] = schema.node_mask(batch.node_ids, batch.nodes[i])
        return to_numpy(predict(schema.edge_mask(batch.edge_ids, batch.edges[i]), **masks)).ravel()

    truths = np.array([truth(i) for i in range(len(batch))])
    require(not _close(truths, truths[[0] * len(batch)]), "Pick a target that its edges can move.")
    before = adapter.version(), adapter.digest()
    with (
        global_randomness_untouched("The adapter must leave the global random state alone."),
        adapter.session(),
    ):
        _check_calls(adapter, task, batch, truths)
        offers = adapter.shortcuts(task, ("edges",), settings.shortcuts)
        names = [o.name for o in offers if not isinstance(o, str) and _agrees(o, batch, truths)]
    require(
        _close(truth(0), truths[0]) and (adapter.version(), adapter.digest()) == before,
        "After a session, the model and the graph must be as they were found.",
    )
    return tuple(dict.fromkeys(names))


def _perturbations(adapter: Adapter, task: Task) -> Edits:
    """Graphs that each lose another share, with the edges listed in no order."""
    graph, rng = adapter.graph, np.random.default_rng(0)
    ids = rng.permutation(graph.num_edges)
    edges = rng.random((len(_RATES), len(ids))) >= _RATES
    if not task.is_pooled or not adapter.drops_nodes:
        return Edits(ids, edges)
    with adapter.session():  # an adapter may learn its pinned nodes from the first call
        adapter.call(task, Edits.intact())
    nodes = rng.random((len(_RATES), graph.num_nodes)) >= _RATES / 2
    nodes[:, [0, *adapter.pinned]] = True
    edges &= nodes[:, graph.edge_index[:, ids]].all(axis=1)
    return Edits(ids, edges, np.arange(graph.num_nodes), nodes)


def _check_calls(adapter: Adapter, task: Task, batch: Edits, truths: Any) -> None:
    verifier = Verifier(adapter)
    require(_close(verifier.prediction(task), truths[0]), "call must give the model's output.")
    # The untouched graph comes last, where it shows what earlier calls left behind.
    for i in reversed(range(len(batch))):
        require(
            _close(verifier.plain(task, batch[i : i + 1])[0], truths[i]),
            "call must really delete what is asked, whatever was deleted before.",
        )
    require(verifier.returns(task)[0] in RETURNS, f"returns must give one of {RETURNS}.")


def _agrees(shortcut: Shortcut, batch: Edits, truths: Any) -> bool:
    """A shortcut may be wrong for a model, as the core then drops it; but not by batch size."""

    def run(given: Edits, size: int) -> bool:
        size = min(size, shortcut.max_batch or size)
        try:
            parts = [shortcut.run(given[i : i + size]) for i in range(0, len(given), size)]
            return _close(np.concatenate(parts), truths)
        except Exception:  # as in the core's own check
            return False

    if not run(batch, len(batch)):
        return False
    name = f"The shortcut {shortcut.name!r}"
    require(run(batch, 1) and run(batch, 3), f"{name} must give the same for any batch size.")
    if shortcut.edges is not None:
        require((np.diff(shortcut.edges) > 0).all(), f"{name} must list its edges in order.")
        others_kept = batch.edges | ~np.isin(batch.edge_ids, shortcut.edges)
        require(
            run(batch.changed(edges=others_kept), len(batch)),
            f"{name} must list every edge that can change the output.",
        )
    return True


def _close(outputs: Any, truth: Any) -> bool:
    size = np.abs(truth).max()
    return np.shape(outputs) == truth.shape and bool(np.abs(outputs - truth).max() <= 1e-5 * size)
