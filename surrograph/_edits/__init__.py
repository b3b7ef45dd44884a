"""Questions that change values or add edges: reasons, what-ifs and additions."""
