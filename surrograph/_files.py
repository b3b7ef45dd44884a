"""Writing a file so that a failure leaves the old one."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete, with its mode and links.

    A file with several hard links can keep them only by being overwritten, so for such a file
    that last step is a copy and not a rename. A read-only file raises `PermissionError`.

    Examples
    --------
    >>> import tempfile
    >>> from surrograph.extend import replacing
    >>> with tempfile.TemporaryDirectory() as folder, replacing(f"{folder}/note") as file:
    ...     file.write(b"whole")
    5
    """
    old = os.stat(path) if os.path.exists(path) else None
    if old is not None and not stat.S_ISREG(old.st_mode):  # a pipe, or a terminal
        with open(path, "wb") as file:
            yield file
        return
    real = Path(os.path.realpath(path))
    if not real.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {real.parent}.")
    if old is not None:
        # A rename needs only the folder's permission, so the file's own is asked for here.
        try:
            os.close(os.open(real, os.O_WRONLY))
        except PermissionError:
            raise PermissionError(
                f"Cannot write {path}: it is read-only. Give another name, or make it writable."
            ) from None
    partial = real.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if old is not None:  # before any private content is in it
                with suppress(OSError, AttributeError):
                    os.chown(partial, old.st_uid, old.st_gid)
                partial.chmod(stat.S_IMODE(old.st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old is not None and old.st_nlink > 1:
            shutil.copyfile(partial, real)
        else:
            partial.replace(real)
    finally:
        partial.unlink(missing_ok=True)
