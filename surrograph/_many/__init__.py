"""Many targets: in order, in parallel, and resumable."""

from surrograph._many.run import explain_many
from surrograph._many.work import list_work

__all__ = ["explain_many", "list_work"]
