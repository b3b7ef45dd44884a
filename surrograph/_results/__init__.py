"""The records that pass between the engine's steps, and the statistics drawn from them."""

from surrograph._results.analysis import Analysis
from surrograph._results.pooled import Pooled
from surrograph._results.readout import Readout
from surrograph._results.records import Evidence, Game, Masks, Run, Settings, Source, Terms
from surrograph._results.result import Failure, Result

__all__ = [
    "Analysis",
    "Evidence",
    "Failure",
    "Game",
    "Masks",
    "Pooled",
    "Readout",
    "Result",
    "Run",
    "Settings",
    "Source",
    "Terms",
]
