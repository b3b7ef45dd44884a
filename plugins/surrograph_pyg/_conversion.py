"""A PyG graph from networkx or pandas input."""

from typing import Any

from torch_geometric.data import Data, HeteroData

from surrograph.extend import Options, Tables
from surrograph_torch.conversion import packages_of, parameters_of, tensor_for


def to_data(model: Any, tables: Tables, options: Options) -> Data | HeteroData | None:
    """None for a plain function of masks."""
    parameters = parameters_of(model)
    takes_graph = parameters.keys() & {"edge_index", "edge_index_dict", "data"}
    if not (packages_of(model) or takes_graph or options.forward):
        return None
    data = HeteroData() if tables.is_typed else Data()
    for kind, table in [*tables.nodes.items(), *tables.edges.items()]:
        arrays = dict(table.numbers)
        store = data if kind is None else data[kind]
        if table.ends is None:
            arrays = {name: array for name, array in arrays.items() if array is not table.features}
            if table.features is None:
                store.num_nodes = len(table.ids)
            else:
                arrays["x"] = table.features
        else:
            arrays["edge_index"] = table.ends
            # Many layers take these optionally, and a model may have been trained without them.
            if parameters.get("edge_weight") and "weight" in arrays:
                arrays.setdefault("edge_weight", arrays.pop("weight").astype(float))
            needs_attributes = parameters.get("edge_attr") or parameters.get("edge_attr_dict")
            if needs_attributes and table.features is not None:
                arrays.setdefault("edge_attr", table.features.astype(float))
        for name, array in arrays.items():
            store[name] = tensor_for(model, array)
    return data
