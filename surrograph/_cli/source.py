"""Running the user's `module:function`."""

import importlib
import operator
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any


def run_source(source: str) -> tuple[Any, Any, dict[str, Any]]:
    """The model, the graph or graphs, and the options that the function returns."""
    place, _, name = source.rpartition(":")
    if not place or not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(f"Name a function as module:function or file.py:function; got {source!r}.")
    module = _import(place)
    try:
        function = operator.attrgetter(name)(module)
    except AttributeError:
        defined = [
            other
            for other, value in vars(module).items()
            if getattr(value, "__module__", None) == module.__name__
        ]
        listing = ", ".join(defined) or "-"
        raise ValueError(f"{place} has no {name!r}. It defines: {listing}.") from None
    if not callable(function):
        raise TypeError(f"{source} is a {type(function).__name__}, not a function.")
    try:
        given = function()
    except Exception as error:  # The user's code may raise anything.
        raise _blame(source, error) from error
    parts = list(given) if isinstance(given, tuple | list) else [given]
    match parts:
        case [model, graph] if graph is not None:
            return model, graph, {}
        case [model, graph, Mapping() as options] if graph is not None:
            return model, graph, dict(options)
    got = ", ".join(type(part).__name__ for part in parts[:5])
    raise TypeError(f"{source} must return (model, graph) or (model, graph, options); got ({got}).")


def _import(place: str) -> ModuleType:
    file = Path(place) if place.endswith(".py") else None
    if file and not file.is_file():
        raise ValueError(f"There is no file {place}.")
    # As `python` would, so that the module finds its neighbours, and worker processes find it.
    sys.path.insert(0, str((file.parent if file else Path()).resolve()))
    name = file.stem if file else place
    try:
        module = importlib.import_module(name)
    except Exception as error:  # Importing runs the user's code.
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise ValueError(f"There is no module {name!r}, here or installed.") from error
        raise _blame(f"Importing {place}", error) from error
    if file and Path(getattr(module, "__file__", None) or "").resolve() != file.resolve():
        raise ValueError(f"Another module is already called {name!r}. Rename {place}.")
    return module


def _blame(what: str, error: Exception) -> RuntimeError:
    """The user's error in one line, with the first place in their own code."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    theirs = [frame for frame in frames if "importlib" not in frame.filename]
    where = f" at {Path(theirs[0].filename).name}:{theirs[0].lineno}" if theirs else ""
    return RuntimeError(
        f"{what} failed{where}. {type(error).__name__}: {error} (--traceback shows more)"
    )
