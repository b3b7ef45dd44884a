"""How well surrograph and its peers explain, on the tasks of the GAM-GCN paper."""
