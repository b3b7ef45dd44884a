"""The part of an explained output that needs no edges."""

from typing import Any

from surrograph.extend import Task, Terms, to_numpy
from surrograph_gam._model import GAMGCN
from surrograph_torch.tasks import has_node_rows


def terms(model: GAMGCN, graph: Any, target: Task) -> Terms | None:
    x = getattr(graph, "x", None)
    fits = has_node_rows(target) if model.pooling is None else target.is_pooled
    # Anything else was reached through the user's forward=, and is not this model's own output.
    if not fits or x is None or x.shape[1:] != (model.in_features,):
        return None
    if model.pooling is None:
        effects = model.main_effects(x[target.anchors[0]][None])
    else:
        effects = model.pool_terms(model.main_effects(x), None)
    intercept, effects = model.intercept.double(), effects[0].double()
    return Terms(to_numpy(intercept), tuple(model.term_names), to_numpy(effects))
