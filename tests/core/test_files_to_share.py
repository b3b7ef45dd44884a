"""What a written file holds of the options, and which files are never written over."""

import os
import tempfile
import zipfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import SAGEConv

import surrograph as sg
from surrograph._recorded_options import as_json

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")
NAMES = ["Ada", "Bo", "Cy", "Far", "Secret"]


def score(model, graph, token=None):
    return model(graph.x, graph.edge_index)


@dataclass
class Scorer:
    checkpoint: str

    def __call__(self, model, graph):
        return score(model, graph)


@dataclass(frozen=True)
class LoggedPoisson(sg.Poisson):
    log: str = ""


def everything_written(exp, folder):
    exp.save(folder / "saved.sgx")
    with zipfile.ZipFile(folder / "saved.sgx") as archive:
        saved = "".join(archive.read(name).decode("latin-1") for name in archive.namelist())
    findings = sg.aggregate([exp], motif_size=0).to_html()
    return "".join([saved, exp.to_html(), exp.to_json(), exp.summary(), findings])


@pytest.mark.parametrize(
    ("private", "options"),
    [
        ("7654.25", {"background": [[1.0, 7654.25], [2.0, 0.0]]}),
        ("7654.25", {"background": ((1.0, np.float32(7654.25)),)}),
        ("7654.25", {"feature_baseline": [1.0, 7654.25]}),
        ("Secret", {}),
        ("Diagnosis", {"node_labels": ["a", "b", "c", "d", "Diagnosis"]}),
        ("Secret", {"candidates": [("Bo", "Ada"), ("Far", "Secret")]}),
        ("Secret", {"groups": {"pair": [("Bo", "Ada"), ("Far", "Secret")]}}),
        ("home/ada", {"forward": Scorer("/home/ada/model.pt")}),
        ("home/ada", {"forward": partial(score, token="/home/ada")}),
        ("home/ada", {"sampler": LoggedPoisson(0.3, "/home/ada/log")}),
    ],
)
def test_no_file_holds_the_data_in_an_option(private, options, tmp_path):
    torch.manual_seed(0)
    data = Data(torch.rand(5, 2), torch.tensor([[1, 2, 3], [0, 0, 4]]))
    exp = sg.explain(
        SAGEConv(2, 1), data, "Ada", returns="values", node_names=NAMES, rng=0, **options
    )
    text = everything_written(exp, tmp_path)
    assert "Bo" in text and private not in text


def test_settings_are_kept():
    given = {"hops": np.int64(2), "remove": ("edges", "nodes"), "node_names": "n_id"}
    assert as_json(given) == {"hops": 2, "remove": ["edges", "nodes"], "node_names": "n_id"}
    assert as_json({"sampler": LoggedPoisson(0.3, "x")}) == {"sampler": "<LoggedPoisson(rate=0.3)>"}
    assert as_json({"sampler": sg.Poisson(0.3)}) == {"sampler": f"<{sg.Poisson(0.3)}>"}


def test_what_an_old_file_recorded_is_not_passed_on():
    old = {"forward": "<Scorer(checkpoint='/home/ada')>", "background": [[1.0, 2.0]]}
    assert as_json(old) == {"forward": "<Scorer>", "background": "<list>"}


@pytest.fixture
def as_an_ordinary_user():
    """A folder of one's own. Root may write any file, so it takes another id meanwhile."""
    is_root, nobody = os.geteuid() == 0, 65534

    def run(work):
        with tempfile.TemporaryDirectory() as folder:
            if is_root:
                os.chown(folder, nobody, nobody)
                os.seteuid(nobody)
            try:
                work(Path(folder))
            finally:
                if is_root:
                    os.seteuid(0)

    return run


@pytest.mark.parametrize("method", ["save", "to_html", "to_csv", "to_json", "to_latex"])
def test_a_read_only_file_is_left_as_it_is(method, as_an_ordinary_user, tmp_path):
    write = getattr(sg.explain(np.sum, sg.Graph([[1, 2], [0, 0]]), node=0), method)
    write(tmp_path / "first")  # the other user may be unable to import what this needs

    def work(folder):
        file, link = folder / "file", folder / "link"
        file.write_text("published")
        file.chmod(0o444)
        link.symlink_to(file)
        for path in file, link:
            with pytest.raises(PermissionError, match="read-only"):
                write(path)
        assert file.read_text() == "published" and len(list(folder.iterdir())) == 2

    as_an_ordinary_user(work)
