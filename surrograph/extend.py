"""What a plugin needs to add a framework, a task or a decomposition. See docs/plugins.md."""

from surrograph._arrays import locate, to_numpy
from surrograph._backend import Backend
from surrograph._errors import unknown
from surrograph._files import replacing
from surrograph._front.explanation import result_of
from surrograph._front.keywords import Keywords, spelt_out
from surrograph._graph import Position, Schema
from surrograph._graph.tables import Tables
from surrograph._model import Adapter, Crop, Reach, Shortcut, Stack, StackingAdapter
from surrograph._model.agreement import agrees
from surrograph._model.noise import Noise, referred_to
from surrograph._options import Options, seed_of
from surrograph._players import Attribute, Edits, Patch, Task, Wiring
from surrograph._progress import progress_bar
from surrograph._rebuilt import Rebuilt
from surrograph._relay import Relay
from surrograph._results import Terms
from surrograph._weights import Weights

__all__ = [
    "Adapter",
    "Attribute",
    "Backend",
    "Crop",
    "Edits",
    "Keywords",
    "Noise",
    "Options",
    "Patch",
    "Position",
    "Reach",
    "Rebuilt",
    "Relay",
    "Schema",
    "Shortcut",
    "Stack",
    "StackingAdapter",
    "Tables",
    "Task",
    "Terms",
    "Weights",
    "Wiring",
    "agrees",
    "locate",
    "progress_bar",
    "referred_to",
    "replacing",
    "result_of",
    "seed_of",
    "spelt_out",
    "to_numpy",
    "unknown",
]
