"""Comparing an explanation's samples with a plain computation."""

import numpy as np
import torch

RAW = {"returns": "values", "output": 0, "n_samples": 24, "rng": 0, "progress": False}


class Computes(torch.nn.Module):
    """A model that takes the graph and gives `body(self, data)`, with these attributes."""

    def __init__(self, body, **attributes):
        super().__init__()
        self.body = body
        for name, value in attributes.items():
            setattr(self, name, value)

    def forward(self, data):
        return self.body(self, data)


def assert_plain(exp, plain, tolerance=1e-5):
    """Every sample equals `plain(kept_edges)`, and they are not all the same."""
    with torch.no_grad():
        masks = (torch.tensor(exp.samples.adj_mask(i)) for i in range(len(exp.samples)))
        truth = np.array([plain(mask).float().reshape(-1).numpy() for mask in masks])
    assert np.ptp(truth, axis=0).max() > 2 * tolerance
    np.testing.assert_allclose(exp.samples.raw_outputs, truth, rtol=0, atol=tolerance)


def sizes_seen(layer):
    """A list that grows by the number of nodes in each real call of `layer`."""
    sizes = []

    def note(_, args):
        if type(args[0]) in (torch.Tensor, torch.nn.Parameter):
            sizes.append(len(args[0]))

    layer.register_forward_pre_hook(note)
    return sizes
