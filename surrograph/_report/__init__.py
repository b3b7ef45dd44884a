"""Plots, pages and exports, made from a result alone."""

from surrograph._report.export import to_csv, to_latex, to_networkx
from surrograph._report.fidelity import plot_fidelity
from surrograph._report.html import to_html, to_notebook
from surrograph._report.plots import plot, plot_edges

__all__ = [
    "plot",
    "plot_edges",
    "plot_fidelity",
    "to_csv",
    "to_html",
    "to_latex",
    "to_networkx",
    "to_notebook",
]
