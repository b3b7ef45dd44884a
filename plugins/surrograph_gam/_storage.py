"""Models on disk: safetensors, with the constructor's arguments as JSON in the metadata."""

import inspect
import json
from os import PathLike
from typing import TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as to_bytes

from surrograph.extend import replacing
from surrograph_gam._additive import Additive

_Model = TypeVar("_Model", bound=Additive)
_KEY = "surrograph_gam.v1"


def save(model: Additive, path: str | PathLike[str]) -> None:
    config = {name: getattr(model, name) for name in inspect.signature(type(model)).parameters}
    tensors = {name: value.cpu().contiguous() for name, value in model.state_dict().items()}
    with replacing(path) as file:
        file.write(to_bytes(tensors, {_KEY: json.dumps(config)}))


def load(kind: type[_Model], path: str | PathLike[str]) -> _Model:
    try:
        with safe_open(path, "pt") as file:
            config = json.loads((file.metadata() or {})[_KEY])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        with torch.random.fork_rng(devices=[]):
            model = kind(**config).to(tensors["bias"].dtype)
        model.load_state_dict(tensors)
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(
            f"{path} is damaged, or was not written by this version's GAMGCN.save: {error}"
        ) from error
    return model.eval()
