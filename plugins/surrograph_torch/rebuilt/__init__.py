"""`Rebuilt` for PyG and DGL models."""
