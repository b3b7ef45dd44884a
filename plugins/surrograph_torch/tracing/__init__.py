"""Torch modes that follow one forward pass."""
