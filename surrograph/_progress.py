"""Progress bars."""

from typing import Any

from tqdm import tqdm

# How long work runs before a bar shows by itself, and before its total time is forecast.
PATIENCE = 2.0


def progress_bar(progress: bool | None, total: int | None, title: str, unit: str) -> Any:
    """Shown at once for True, never for False, and for None once the work proves long.

    Examples
    --------
    >>> from surrograph.extend import progress_bar
    >>> with progress_bar(False, 10, "Training", "epoch") as bar:
    ...     _ = bar.update(10)
    """
    delay = 0 if progress else PATIENCE
    return tqdm(
        total=total, desc=title, unit=unit, leave=False, disable=progress is False, delay=delay
    )
