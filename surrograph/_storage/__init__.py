"""Saved results. docs/saving.md describes the format."""

from surrograph._storage.record import load, save

__all__ = ["load", "save"]
