"""Conformance checks for plugin authors: call them from your own tests.

Each raises `AssertionError` with the promise that was broken. Their random inputs are seeded, so
a check that passes once passes always.
"""

from surrograph.testing._adapters import check_adapter
from surrograph.testing._samplers import check_sampler
from surrograph.testing._surrogates import check_surrogate

__all__ = ["check_adapter", "check_sampler", "check_surrogate"]
