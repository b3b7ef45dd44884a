"""The container: a ZIP of one JSON record and its arrays, with nothing in it that can run."""

import io
import json
import os
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from surrograph._files import replacing

FORMAT, VERSION = "surrograph-explanation", 3
_RECORD = "record.json"
_MOST_INLINE = 2000
"""So many whole numbers are quicker to read as JSON than as a member of their own."""


class NewerFileError(ValueError):
    """The file is sound, but from a later release."""


def write(path: str | os.PathLike[str], record: Mapping[str, Any]) -> None:
    """Arrays may be anywhere in `record`. All but short ones of whole numbers become members."""
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if value.dtype == np.int64 and value.size <= _MOST_INLINE:
                return {"$integers": value.ravel().tolist(), "shape": value.shape}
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
            if "$integers" in value:
                return np.array(value["$integers"], np.int64).reshape(value["shape"])
            if "$array" not in value:
                return value
            # Read whole, a member is held to its checksum.
            member = io.BytesIO(archive.read(value["$array"]))
            return np.lib.format.read_array(member, allow_pickle=False)

        return json.loads(text, object_hook=decode)
