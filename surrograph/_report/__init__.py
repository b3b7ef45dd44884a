"""Plots, pages and exports, made from a result alone."""
