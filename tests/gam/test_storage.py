import os

import pytest
import torch
from safetensors.torch import save_file

from surrograph_gam import GAMGCN
from tests.gam.graphs import random_graph, random_model


def test_round_trip(tmp_path):
    names = ["âge", "b", "c"]
    model = random_model(interactions=[(2, 0)], members=2, self_path=False, feature_names=names)
    data = random_graph().update({"y": 50 * torch.rand(12, 2)})
    model.fit(data, epochs=2, rng=0)
    model.save(str(tmp_path / "model"))
    state = torch.get_rng_state()
    loaded = GAMGCN.load(tmp_path / "model")
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.equal(loaded(data.x, data.edge_index), model(data.x, data.edge_index))
    assert loaded.term_names == [*names, "c & âge"] and not loaded.training


def test_a_failed_save_spares_the_earlier_file(tmp_path, monkeypatch):
    path = tmp_path / "model"
    random_model(pooling="sum").save(path)

    def fill_the_disk(descriptor):
        raise OSError("No space left")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        random_model().save(path)
    assert GAMGCN.load(path).pooling == "sum" and list(tmp_path.iterdir()) == [path]


def test_other_files_are_refused(tmp_path):
    model = random_model()
    model.save(tmp_path / "cut")
    (tmp_path / "cut").write_bytes((tmp_path / "cut").read_bytes()[:-8])
    torch.save(model.state_dict(), tmp_path / "pickle")
    save_file(model.state_dict(), tmp_path / "bare")
    for name in ["cut", "pickle", "bare"]:
        with pytest.raises(ValueError, match="damaged, or was not written by"):
            GAMGCN.load(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        GAMGCN.load(tmp_path / "absent")
