"""What a plugin needs to add a framework, a task or a decomposition. See docs/plugins.md."""

from surrograph._explanation.decomposition import Terms
from surrograph._options import Options
from surrograph._players import Perturbations, Task
from surrograph._predictors import Adapter, Reach, Shortcut, Stack, StackingAdapter

__all__ = [
    "Adapter",
    "Options",
    "Perturbations",
    "Reach",
    "Shortcut",
    "Stack",
    "StackingAdapter",
    "Task",
    "Terms",
]
