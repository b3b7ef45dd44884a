"""Many targets: in order, in parallel, and resumable."""

from surrograph._many.jobs import Failure, list_jobs
from surrograph._many.run import explain_many

__all__ = ["Failure", "explain_many", "list_jobs"]
