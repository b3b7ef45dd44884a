"""The fused path, as a shortcut for DGL models."""

from surrograph_torch.adapter import Fusion


class DGLFusion(Fusion):
    pass
