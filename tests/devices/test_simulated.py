"""The zoo on a simulated accelerator, and the settings that only a GPU reads."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert not done.returncode, done.stderr[-3000:]
    return done.stdout.split()


@pytest.mark.parametrize("widest", ["float64", "float32"])
def test_the_zoo_gives_what_it_gives_on_the_cpu(widest):
    assert run("-m", "tests.devices.on_device", widest)[-1] == "models"


def test_cudnns_precision_is_read_however_it_was_set():
    code = """
import torch
from surrograph_torch.model.precision import cudnn_allows_tf32
print(cudnn_allows_tf32())
torch.backends.cudnn.conv.fp32_precision = "ieee"
print(cudnn_allows_tf32())
torch.backends.cudnn.rnn.fp32_precision = "ieee"
print(cudnn_allows_tf32())
"""
    assert run("-c", code) == ["True", "True", "False"]
