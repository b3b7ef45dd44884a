"""Explain a heterogeneous model from its loader, on a graph of 5 million edges, and watch memory.

The full run needs the environment of `make test-loaders`:
.venv-loaders/bin/python -m benchmarks.loader
"""

import argparse
import re
import time
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import torch
from torch_geometric.data import HeteroData
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GraphSAGE, to_hetero

import surrograph as sg

WIDTH, CLASSES, BATCH, FAN_OUT = 32, 4, 128, [10, 10]
PROCESS = Path("/proc/self")


def shop(n_edges: int) -> HeteroData:
    """Users who buy items and follow each other. A user's class shows in what they buy."""
    data, n_users, n_items = HeteroData(), n_edges // 20, n_edges // 50
    data["user"].x, data["item"].x = torch.randn(n_users, WIDTH), torch.randn(n_items, WIDTH)
    n_bought = 2 * n_edges // 5
    buys = torch.stack([torch.randint(n, (n_bought,)) for n in (n_users, n_items)])
    data["user", "buys", "item"].edge_index = buys
    data["item", "rev_buys", "user"].edge_index = buys.flip(0)
    data["user", "follows", "user"].edge_index = torch.randint(n_users, (2, n_edges - 2 * n_bought))
    bought = data["item"].x[buys[1], :CLASSES]
    data["user"].y = torch.zeros(n_users, CLASSES).index_add(0, buys[0], bought).argmax(1)
    return data


def whole_batches(data: HeteroData, seeds: torch.Tensor) -> Iterator[HeteroData]:
    """For the smoke run, which has no sampler: the whole graph, with the seeds first."""
    for part in seeds.split(BATCH):
        rest = torch.ones(data["user"].num_nodes, dtype=torch.bool).index_fill(0, part, False)
        batch = data.subgraph({"user": torch.cat([part, rest.nonzero()[:, 0]])})
        batch["user"].batch_size = len(part)
        yield batch


def trained(data: HeteroData, batches: Iterable[HeteroData]) -> tuple[torch.nn.Module, float]:
    """The model, and its accuracy on the last batch before it learnt from that."""
    model = to_hetero(GraphSAGE(WIDTH, 64, 2, CLASSES), data.metadata())
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for batch in batches:
        seeds = slice(batch["user"].batch_size)
        logits = model(batch.x_dict, batch.edge_index_dict)["user"][seeds]
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, batch["user"].y[seeds]).backward()
        optimizer.step()
    return model.eval(), float((logits.argmax(1) == batch["user"].y[seeds]).float().mean())


def memory(field: str) -> float:
    """In GB; NaN off Linux."""
    if not PROCESS.exists():
        return float("nan")
    return int(re.findall(rf"{field}:\s+(\d+) kB", (PROCESS / "status").read_text())[0]) * 1024e-9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a smoke run on a tiny graph")
    quick = parser.parse_args().quick
    warnings.simplefilter("ignore", sg.SurrographWarning)
    torch.manual_seed(0)
    data = shop(2000 if quick else 5_000_000)
    with_data, order = memory("VmRSS"), torch.randperm(data["user"].num_nodes)

    def batches(seeds: torch.Tensor) -> Iterable[HeteroData]:
        if quick:
            return whole_batches(data, seeds)
        return NeighborLoader(data, FAN_OUT, ("user", seeds), batch_size=BATCH)

    targets, others = order.tensor_split([2 if quick else 4 * BATCH])
    model, accuracy = trained(data, batches(others[: 100 * BATCH]))
    start = time.perf_counter()
    explainer = sg.Explainer(model, rng=0, progress=False, n_samples=100 if quick else None)
    results = explainer.explain_many(loader=batches(targets))
    elapsed = time.perf_counter() - start
    if failures := [result for result in results if not result]:
        raise failures[0].error
    players = sum(len(result.directed_edges) for result in results) / len(results)
    print(f"{data.num_nodes:,} nodes, {data.num_edges:,} edges; accuracy {accuracy:.2f}")
    print(f"{len(results)} seeds in {elapsed:.1f} s, with {players:.0f} players each")
    print(f"Paths: {dict(Counter(result.path for result in results))}")
    beyond = memory("VmHWM") - with_data
    print(f"Peak memory beyond the data, training and loader included: {beyond:.2f} GB")


if __name__ == "__main__":
    main()
