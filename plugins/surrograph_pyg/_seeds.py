"""The targets that a sampling loader made a batch for."""

from typing import Any

from surrograph.extend import Position


def seeds_of(batch: Any) -> list[dict[str, Any]] | None:
    """A request for each seed node or link; None if no such loader made the batch."""
    for store in batch.stores:
        key = store._key
        # A batch of whole graphs has a `ptr`, and may have any of the other attributes too.
        if "ptr" in store or not ("input_id" in store or "batch_size" in store):
            continue
        if "edge_label_index" in store and "batch_size" not in store:
            # Negative pairs come after the seeds.
            return _links(key, *store.edge_label_index[:, : len(store.input_id)])
        if "batch_size" in store:
            seeds = map(Position, range(int(store["batch_size"])))
            return [{"node": seed if key is None else (key, seed)} for seed in seeds]
        first, second = (store, store) if key is None else (batch[key[0]], batch[key[-1]])
        if "src_index" in first and "dst_pos_index" in second:
            return _links(key, first.src_index, second.dst_pos_index)
    return None


def _links(edge_type: Any, sources: Any, targets: Any) -> list[dict[str, Any]]:
    pairs = zip(map(Position, sources.tolist()), map(Position, targets.tolist()), strict=True)
    return [{"link": pair if edge_type is None else (edge_type, *pair)} for pair in pairs]
