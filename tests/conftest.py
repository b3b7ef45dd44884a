import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("DGLBACKEND", "pytorch")
os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

DATA = Path(os.environ.get("SURROGRAPH_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def missing():
    """Skip a test for want of something, unless the run is meant to have everything."""

    def report(reason):
        (pytest.fail if os.environ.get("SURROGRAPH_REQUIRE_ALL") else pytest.skip)(reason)

    return report


@pytest.fixture(scope="session")
def data_root(tmp_path_factory, missing):
    """A writable copy of the real data sets: PyG writes `processed/` beside `raw/`."""
    if not DATA.is_dir():
        missing(f"no real data at {DATA}; set SURROGRAPH_DATA to the folder that holds it")
    root = tmp_path_factory.mktemp("real") / "data"
    shutil.copytree(DATA, root, copy_function=shutil.copyfile)
    for folder in [root, *root.rglob("*/")]:
        folder.chmod(0o755)
    return root
