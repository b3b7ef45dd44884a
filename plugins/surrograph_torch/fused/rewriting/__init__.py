"""Turning a recording into an equal one that costs less."""
