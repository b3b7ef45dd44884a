"""What the PyG and DGL adapters share. Internal: it has no hooks and no public names."""
