"""Replay for a node or a link, on its receptive field."""
