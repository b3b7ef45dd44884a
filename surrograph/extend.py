"""What a plugin needs to add a framework, a task or a decomposition. See docs/plugins.md."""

from surrograph._arrays import Bools, Floats, Ints, distinct, locate, to_numpy
from surrograph._backend import Backend
from surrograph._errors import unknown
from surrograph._explanation.decomposition import Terms
from surrograph._graph import Flow
from surrograph._options import Options
from surrograph._players import Perturbations, Switches, Task
from surrograph._predictors import Adapter, Crop, Reach, Shortcut, Stack, StackingAdapter
from surrograph._progress import progress_bar
from surrograph._storage import replacing

__all__ = [
    "Adapter",
    "Backend",
    "Bools",
    "Crop",
    "Floats",
    "Flow",
    "Ints",
    "Options",
    "Perturbations",
    "Reach",
    "Shortcut",
    "Stack",
    "StackingAdapter",
    "Switches",
    "Task",
    "Terms",
    "distinct",
    "locate",
    "progress_bar",
    "replacing",
    "to_numpy",
    "unknown",
]
