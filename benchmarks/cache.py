"""Results on disk, under a key that changes with the code that made them."""

import hashlib
import time
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib

from benchmarks.common import CACHE

ROOT = Path(__file__).parents[1]
PRODUCT = ("surrograph/**/*.py", "plugins/**/*.py")


def cached(name: str, key: Any, code: tuple[str, ...], compute: Callable[[], Any]) -> Any:
    """What `compute` gave for this `key`, while the files that match `code` were as they are."""
    path = CACHE / "results" / f"{name}-{joblib.hash([key, _digest(code)])[:12]}.pickle"
    if not path.exists():
        start, value = time.process_time(), compute()
        path.parent.mkdir(parents=True, exist_ok=True)
        joblib.dump(value, partial := path.with_suffix(".partial"))
        partial.replace(path)
        print(f"[{name}: {time.process_time() - start:.0f} s]", flush=True)
    return joblib.load(path)


@cache
def _digest(patterns: tuple[str, ...]) -> str:
    files = sorted(file for pattern in patterns for file in ROOT.glob(pattern))
    libraries = " ".join(map(version, ("torch", "torch-geometric", "captum", "numpy"))).encode()
    return hashlib.sha256(b"".join([libraries, *map(Path.read_bytes, files)])).hexdigest()
