"""Explain a graph neural network's prediction with statistics."""
