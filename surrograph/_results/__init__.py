"""The records that pass between the engine's steps, and the statistics drawn from them."""

from surrograph._results.analysis import Analysis
from surrograph._results.ensemble import Ensemble
from surrograph._results.readout import Readout
from surrograph._results.records import Call, Evidence, Game, Masks, Run, Settings, Source, Terms
from surrograph._results.result import Failure, Result

__all__ = [
    "Analysis",
    "Call",
    "Ensemble",
    "Evidence",
    "Failure",
    "Game",
    "Masks",
    "Readout",
    "Result",
    "Run",
    "Settings",
    "Source",
    "Terms",
]
