"""Replay for a whole graph, with each distinct neighbourhood computed once."""
