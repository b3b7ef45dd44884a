"""The palette of every plot and page: red supports, blue opposes, grey is trivial."""

import numpy as np

SUPPORTS = "#d1332e"
OPPOSES = "#2469c8"
# As text on a highlighted row, they need a little more contrast.
SUPPORTS_TEXT = "#c42a26"
OPPOSES_TEXT = "#2063bf"
TRIVIAL = "#d4d7dc"
INK = "#1d2330"
MUTED = "#5d6675"
OUTLINE = "#98a0ad"
RULE = "#e6e8ec"
PAPER = "#ffffff"

# Evenly spaced from the most opposing effect to the most supporting one.
SCALE = (OPPOSES, "#4c88d6", "#86afe3", "#d0d1d7", "#eea091", "#e2655a", SUPPORTS)


def of_effect(share: float) -> str:
    """The colour of an effect that is `share` of the largest, from -1 to 1."""
    at = (np.clip(share, -1, 1) + 1) / 2 * (len(SCALE) - 1)
    below = min(int(at), len(SCALE) - 2)
    return mix(SCALE[below], SCALE[below + 1], at - below)


def of_sign(effect: float) -> str:
    return SUPPORTS if effect > 0 else OPPOSES if effect < 0 else MUTED


def tint(colour: str) -> str:
    """Pale enough that text on it stays legible."""
    return mix(colour, PAPER, 0.6)


def band(colour: str) -> str:
    """Under a molecule's bond: as deep as it can be with the atoms' letters on it."""
    return mix(colour, PAPER, 0.35)


def mix(first: str, second: str, share: float) -> str:
    """The colour `share` of the way from `first` to `second`."""
    channels = zip(bytes.fromhex(first[1:]), bytes.fromhex(second[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in channels).hex()
