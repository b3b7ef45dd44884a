import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import HuberRegressor

import surrograph as sg
from tests.core.planted import karate, tiny_gnn

pytestmark = pytest.mark.filterwarnings("ignore:(Poor fit|Rare events)")

GRAPH = karate().named([("team", i) if i % 2 else f"=名{i}" for i in range(34)], list("AB" * 17))
SAMPLES = Path(__file__).parent / "saved"
TABLES = ("edges", "directed_edges", "nodes", "features", "groups")


def explain(**options):
    defaults = {"node": ("team", 5), "hops": 1, "returns": "logits", "rng": 0, "n_samples": 300}
    return sg.explain(tiny_gnn(GRAPH), GRAPH, **defaults | options)


def assert_same(one, other):
    for table in TABLES:
        pd.testing.assert_frame_equal(getattr(one, table), getattr(other, table), check_exact=True)
    assert one.summary() == other.summary()
    assert (one.target, one.seed, one.options) == (other.target, other.seed, other.options)
    np.testing.assert_array_equal(one.samples.outputs, other.samples.outputs)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hops": 0},
        {"output": "all", "rank_by": "support"},
        {"remove": ["edges", "nodes"], "groups": {("a", 1): [4, 37]}},
        {"sampler": "shapley", "correction": "holm", "min_effect": 0.01},
        {"surrogate": sg.Ridge(penalty=0.1), "directions": "joint"},
        {"surrogate": "interactions"},
    ],
)
def test_a_loaded_result_is_the_saved_one(options, tmp_path):
    exp = explain(**options)
    exp.save(tmp_path / "result")
    loaded = sg.load(tmp_path / "result")
    assert_same(loaded, exp)
    assert_same(loaded.refit(scale="margin"), exp.refit(scale="margin"))
    assert (loaded.samples.adj_mask(-1) == exp.samples.adj_mask(-1)).all()
    assert [path.name for path in tmp_path.iterdir()] == ["result"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1.0, 1e30])
def test_outputs_keep_every_digit_that_the_model_gave(dtype, size, tmp_path):
    weights = np.array([1 / 3, -1 / 7, np.pi], dtype) * size ** (np.dtype(dtype).itemsize // 4)

    def predict(kept):
        return weights[kept].sum()

    exp = sg.explain(predict, sg.Graph([[1, 2, 3], [0, 0, 0]]), node=0)
    exp.save(tmp_path / "result.sgx")
    samples = sg.load(tmp_path / "result.sgx").samples
    given = [float(predict(samples.adj_mask(row))) for row in range(len(samples))]
    assert samples.outputs.dtype == np.float64 and samples.outputs.tolist() == given


def test_a_heterogeneous_link(tmp_path):
    edges = {("u", "likes", "m"): [[0, 1], [0, 0]], ("m", "rev_likes", "u"): [[0, 0], [0, 1]]}
    graph = sg.Graph.from_types(edges, {"u": 2, "m": 1})
    exp = sg.explain(lambda masks: masks["u", "likes", "m"] @ [1, 2], graph, link=("likes", 1, 0))
    exp.save(tmp_path / "result.sgx")
    loaded = sg.load(tmp_path / "result.sgx")
    assert_same(loaded, exp)
    assert loaded.samples.adj_mask(0).keys() == edges.keys()


def test_a_custom_surrogate_keeps_its_tables_but_not_its_code(tmp_path):
    exp = explain(surrogate=HuberRegressor(max_iter=1000))
    exp.save(tmp_path / "result.sgx")
    loaded = sg.load(tmp_path / "result.sgx")
    assert_same(loaded, exp)
    with pytest.raises(ValueError, match="custom surrogate"):
        loaded.refit(scale="margin")
    assert_same(loaded.refit("ols"), exp.refit("ols"))


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "result.sgx"
    explain().save(path)
    before = path.read_bytes()

    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        explain(rng=1).save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in change(members).items():
            archive.writestr(name, content)


def test_truncated_damaged_foreign_and_newer_files(tmp_path):
    path = tmp_path / "result.sgx"
    explain().save(path)
    whole = path.read_bytes()
    middle = len(whole) // 2
    flipped = (
        whole[:middle]
        + bytes(b ^ 255 for b in whole[middle : middle + 200])
        + whole[middle + 200 :]
    )
    for content in [b"", whole[:middle], whole[:-1], flipped, b"a,b\n1,2\n", pickle.dumps({})]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match="truncated or damaged, or is not"):
            sg.load(path)
    path.write_bytes(whole)
    rewritten(
        path, lambda m: {"record.json": json.dumps(json.loads(m["record.json"]) | {"version": 99})}
    )
    with pytest.raises(ValueError, match="version 99, from a newer"):
        sg.load(path)


def test_loading_runs_no_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    path = tmp_path / "result.sgx"
    explain().save(path)
    np.save(tmp_path / "objects.npy", np.array([Touch()]), allow_pickle=True)
    rewritten(path, lambda members: members | {"0.npy": (tmp_path / "objects.npy").read_bytes()})
    with pytest.raises(ValueError, match="Cannot load"):
        sg.load(path)
    assert not (tmp_path / "ran").exists()


def test_format_version_1_still_opens():
    """The sample is of `explain(remove=["edges", "nodes"], surrogate="ols")`. Never remake it."""
    loaded = sg.load(SAMPLES / "version-1.sgx")
    predict = tiny_gnn(GRAPH)
    for i in range(0, 300, 30):
        assert np.allclose(loaded.samples.raw_outputs[i], predict(loaded.samples.adj_mask(i))[5])
    for table in ("edges", "nodes"):
        pd.testing.assert_frame_equal(
            getattr(loaded, table), getattr(loaded.refit(), table), atol=1e-6
        )
    assert loaded.target == ("team", 5) and len(loaded.edges) == 7 and len(loaded.nodes) == 4
