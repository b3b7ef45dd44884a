import os
from importlib.util import find_spec

# Without the compiled libraries there is nothing to run here: see `make test-loaders`.
if not (find_spec("pyg_lib") or os.environ.get("SURROGRAPH_REQUIRE_LOADERS")):
    collect_ignore_glob = ["test_*.py"]
