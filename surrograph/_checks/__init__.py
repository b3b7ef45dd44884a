"""Holding a result against another, or against untrained weights."""
