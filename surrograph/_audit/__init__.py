"""What a model leans on over many labelled targets, and what leads it into its errors.

`parts` says what can be removed, `targets` asks the model without each, `scoring` turns its answers
into losses, and `run` puts those together into an `Audit`.
"""

from surrograph._audit.result import Audit
from surrograph._audit.run import audit

__all__ = ["Audit", "audit"]
