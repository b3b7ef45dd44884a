"""From a page about many targets to one of them: its name, its picture, and its own report."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlencode

from surrograph._report import picture, story
from surrograph._report.html import to_html
from surrograph._report.text import Destination, one_line
from surrograph._report.view import ClassNames, View
from surrograph._results import Result

EACH = "{target}"
"""In a file's name, it stands for each target's."""
_LONGEST_FILE_NAME = 60
_THUMBNAIL = (320, 260)
_MOST_EDGES_IN_THUMBNAIL = 30


@dataclass(frozen=True)
class Card:
    """An example, under its row of an answer's table."""

    role: str
    name: str
    remark: str
    canvas: picture.Canvas | None = None
    key: str = ""
    """What the picture's colour marks."""
    link: str | None = None


class Reports:
    """A report for each of some results, in files whose names follow a pattern.

    They link back to `overview`, the page that links to them. Each is written at most once.
    """

    def __init__(
        self,
        pattern: str | os.PathLike[str],
        names: Mapping[Result, str],
        overview: Destination = None,
        class_names: ClassNames = None,
    ) -> None:
        if EACH not in Path(pattern).name:
            raise ValueError(f"reports= is a file name with {EACH} in it; got {str(pattern)!r}.")
        self._files = dict(zip(names, files_for(Path(pattern), names.values()), strict=True))
        self._overview = None if overview is None else Path(overview)
        self._class_names = class_names
        self._written: set[Result] = set()

    @classmethod
    def of(
        cls,
        given: Reports | Destination,
        results: Mapping[int, Result],
        overview: Destination,
        class_names: ClassNames,
    ) -> Reports | None:
        """From a user's `reports=`, for results by their place in the user's list."""
        if given is None or isinstance(given, Reports):
            return given
        names = {result: target_name(result) or str(place) for place, result in results.items()}
        return cls(given, names, overview, class_names)

    def write(self, result: Result) -> None:
        if result in self._written:
            return
        file, back = self._files[result], None
        if self._overview is not None:
            back = _url(self._overview, file.parent)
        to_html(result, file, class_names=self._class_names, back=back)
        self._written.add(result)

    def link(self, result: Result, **state: object) -> str:
        """Write the report, and give its address from the overview. It opens in this `state`."""
        self.write(result)
        folder = Path() if self._overview is None else self._overview.parent
        return f"{_url(self._files[result], folder)}#{urlencode(state)}"


def target_name(result: Result) -> str | None:
    """As the user would type it: a node's or link's ids, a graph's place or key, or a SMILES."""
    if result.run.name is not None:
        return str(result.run.name)
    if result.task.target is not None:
        return spelt(result.task.target)
    return result.game.context.get("smiles")


def spelt(target: object) -> str:
    """A node, edge or link in a few words, such as "movie 7"."""
    if not isinstance(target, tuple | list):
        return str(target)
    if len(target) == 3 and isinstance(target[0], tuple | list):
        (source_type, relation, target_type), source, end = target
        target = (source_type, source, relation, target_type, end)
    return " ".join(map(spelt, target))


def files_for(pattern: Path, names: Iterable[str]) -> list[Path]:
    """A file of its own for each name, whatever order the names come in."""
    listed = list(names)
    stems, taken = {}, set()
    for place in sorted(range(len(listed)), key=lambda place: listed[place].swapcase()):
        # A name may hold anything, and must not lead out of the folder.
        stem = re.sub(r"\W+", "-", listed[place]).strip("-")[:_LONGEST_FILE_NAME] or "target"
        while stem.casefold() in taken:  # Some file systems ignore case.
            stem += "_"
        taken.add(stem.casefold())
        stems[place] = stem
    return [pattern.with_name(pattern.name.replace(EACH, stems[i])) for i in range(len(listed))]


def example_name(view: View, place: int) -> str:
    """For a caption. `place` is the result's in the user's list, for one that has no other name."""
    smiles = view.game.context.get("smiles")
    if view.result.run.name is None and view.task.target is None:
        return one_line(smiles) if smiles else f"Graph {place} of the list"
    name = story.subject(view)
    return f"{name}, {one_line(smiles)}" if smiles else name


def thumbnail(view: View, focus: picture.Focus) -> picture.Canvas:
    layout = picture.resolve_layout(view, None)
    most_edges = _MOST_EDGES_IN_THUMBNAIL if layout.style == "network" else layout.most_edges
    scene = picture.focused_scene(view, most_edges, focus)
    return picture.paint(picture.draw(view, scene, layout, _THUMBNAIL))


def _url(file: Path, seen_from: Path) -> str:
    return quote(Path(os.path.relpath(file, seen_from)).as_posix())
