"""What can be switched off around a target, and what each switch does to the graph."""

from surrograph._players.changes import Added, Attribute, Patch
from surrograph._players.choose import choose_players
from surrograph._players.perturbations import Perturbations
from surrograph._players.players import HELD, ZERO, Players
from surrograph._players.switches import Switches, Wiring
from surrograph._players.task import Task

__all__ = [
    "HELD",
    "ZERO",
    "Added",
    "Attribute",
    "Patch",
    "Perturbations",
    "Players",
    "Switches",
    "Task",
    "Wiring",
    "choose_players",
]
