"""The methods by which an Explanation leaves the program: plots, pages, tables and files.

Each imports what it needs when called, since those modules import Explanation.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Literal, cast

if TYPE_CHECKING:
    from surrograph._explanation.explanation import Explanation

Destination = str | os.PathLike[str] | None


class Exports:
    """docs/reports.md describes the options. Without a `path`, the text is returned."""

    def plot(
        self,
        kind: Literal["graph", "forest", "waterfall"] = "graph",
        *,
        k: int | None = None,
        q: float | None = None,
        table: str | None = None,
        layout: Any = None,
        class_names: Any = None,
        title: str | None = None,
        ax: Any = None,
    ) -> Any:
        """Draw the `k` leading effects with matplotlib, and return the Axes."""
        from surrograph._report import plot

        return plot(
            self._whole,
            kind,
            k=k,
            q=q,
            table=table,
            layout=layout,
            class_names=class_names,
            title=title,
            ax=ax,
        )

    def to_html(
        self,
        path: Destination = None,
        *,
        k: int = 10,
        layout: Any = None,
        class_names: Any = None,
        title: str | None = None,
    ) -> str | None:
        """An interactive report in one file, which needs no network."""
        from surrograph._report import to_html

        return to_html(self._whole, path, k=k, layout=layout, class_names=class_names, title=title)

    def to_csv(self, path: Destination = None, *, table: str | None = None) -> str | None:
        """A table as CSV, in which names stay text when a spreadsheet opens it."""
        from surrograph._report import to_csv

        return to_csv(self._whole, path, table=table)

    def to_latex(
        self,
        path: Destination = None,
        *,
        table: str | None = None,
        k: int | None = 10,
        caption: str | None = None,
        label: str | None = None,
    ) -> str | None:
        """The `k` leading rows as a booktabs table. `caption` is LaTeX; names are escaped."""
        from surrograph._report import to_latex

        return to_latex(self._whole, path, table=table, k=k, caption=caption, label=label)

    def to_networkx(self, *, directed: bool = False, k: int | None = None) -> Any:
        """The players as a networkx graph, with their statistics as attributes."""
        from surrograph._report import to_networkx

        return to_networkx(self._whole, directed=directed, k=k)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result and its evidence to one file, for `sg.load`."""
        from surrograph._storage import save

        save(self._whole, path)

    def _repr_html_(self) -> str:
        from surrograph._report import to_notebook

        return to_notebook(self._whole)

    @property
    def _whole(self) -> Explanation:
        return cast("Explanation", self)
