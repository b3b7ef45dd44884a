"""What can be switched off around a target, and what each switch does to the graph."""

from surrograph._players.choose import choose_players
from surrograph._players.edits import Added, Attribute, Edits, Patch, Wiring
from surrograph._players.players import HELD, ZERO, Players
from surrograph._players.task import Task

__all__ = [
    "HELD",
    "ZERO",
    "Added",
    "Attribute",
    "Edits",
    "Patch",
    "Players",
    "Task",
    "Wiring",
    "choose_players",
]
