"""The container: a ZIP of one JSON record and its arrays, with nothing in it that can run."""

import json
import os
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

FORMAT, VERSION = "surrograph-explanation", 1
_RECORD = "record.json"


class NewerFileError(ValueError):
    """The file is sound, but from a later release."""


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete."""
    path = Path(path)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {path.parent}.")
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: str | os.PathLike[str], record: Mapping[str, Any]) -> None:
    """Arrays anywhere in `record` become members, and `{"$array": member}` in the JSON."""
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"{len(arrays)}.npy"] = value
            return {"$array": name}
        # A node name may be any object, such as a date. Only its text can be kept without code.
        return value.item() if isinstance(value, np.number | np.bool_) else str(value)

    text = json.dumps({"format": FORMAT, "version": VERSION, **record}, default=encode)
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_RECORD, text)
        for name, array in arrays.items():
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(file: IO[bytes]) -> dict[str, Any]:
    with zipfile.ZipFile(file) as archive:
        text = archive.read(_RECORD)
        head = json.loads(text)
        if head["format"] != FORMAT:
            raise ValueError(f"its format is {head['format']!r}")
        if head["version"] > VERSION:
            raise NewerFileError(
                f"it has format version {head['version']}, from a newer surrograph; this one reads "
                f"up to version {VERSION}. Upgrade surrograph."
            )

        def decode(value: dict[str, Any]) -> Any:
            if "$array" not in value:
                return value
            with archive.open(value["$array"]) as member:
                return np.lib.format.read_array(member, allow_pickle=False)

        return json.loads(text, object_hook=decode)
