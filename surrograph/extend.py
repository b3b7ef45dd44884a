"""What a plugin needs to add a framework, a task or a decomposition. See docs/plugins.md."""

from surrograph._arrays import Bools, Floats, Ints, distinct, locate, to_numpy
from surrograph._backend import Backend
from surrograph._errors import unknown
from surrograph._files import replacing
from surrograph._front.explanation import result_of
from surrograph._front.keywords import Keywords, spelt_out
from surrograph._graph import Flow
from surrograph._options import Options, seed_of
from surrograph._players import Perturbations, Switches, Task
from surrograph._predictors import Adapter, Crop, Reach, Shortcut, Stack, StackingAdapter
from surrograph._progress import progress_bar
from surrograph._results import Result, Terms

__all__ = [
    "Adapter",
    "Backend",
    "Bools",
    "Crop",
    "Floats",
    "Flow",
    "Ints",
    "Keywords",
    "Options",
    "Perturbations",
    "Reach",
    "Result",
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
    "result_of",
    "seed_of",
    "spelt_out",
    "to_numpy",
    "unknown",
]
