"""Saved results. `record` describes the format, and `migrations` reads the earlier ones."""

from surrograph._storage.record import load, save

__all__ = ["load", "save"]
