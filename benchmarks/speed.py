"""How fast predictions are explained: beside peers, and as graphs and budgets grow.

Run `python -m benchmarks.speed`. It prints markdown; docs/benchmarks/speed.md has the results.

The models on Cora are PyG's, trained. GNNExplainer fits an edge mask for 100 epochs, at 50 random
nodes on the smallest exact crop (3 hops for the GCN, 2 for the others), and at two on the whole
graph, where all cost alike. Captum takes 25 permutations on the crop of median size. The
whole-graph calls are timed on five samples at each of the 50 nodes, and must give our stored
outputs to 1e-5. surrograph and GNNExplainer first explain another node, untimed. Calls for one node
are timed at the same 50, and autocast at 100. The rate on IMDB is over 200 films. The other
layers are untrained, and are timed at five nodes, with their set-up.

On the large graphs, each call pays for its own checks, and a further target is the mean of 50. The
ratios for samples and players are over 20 nodes of graphs with 50,000 nodes and mean degrees 3, 10
and 30. Memory is the peak resident size of a new process. Two more rows run where there is a GPU.
"""

import argparse
import warnings

import torch

import surrograph as sg
from benchmarks import speed_memory, speed_scale, speed_versus
from benchmarks.speed_report import print_table

VERSUS, ALONE = ("Peer", "surrograph", "Ratio"), ("Measured",)
PARTS = {
    "nodes": (("Cora, per node", *VERSUS), speed_versus.nodes),
    "molecules": (("Per molecule", *VERSUS), speed_versus.molecules),
    "layers": (("Cora, per node", "Plain model", *VERSUS[1:]), speed_versus.layers),
    "types": (("IMDB, samples a second", "Released", *VERSUS[1:]), speed_versus.types),
    "precision": (("Cora, per node", "float32", "Autocast", "Ratio"), speed_versus.precision),
    "check": (("Cropped and stacked, per node", "In all", "Check", "Share"), speed_versus.check),
    "size": (("Size of the graph", *ALONE), speed_scale.graph_size),
    "budgets": (("Samples and players", *ALONE), speed_scale.budgets),
    "growth": (("Ten times as much", *ALONE), speed_scale.growth),
    "memory": (("Memory", *ALONE), speed_memory.peaks),
    "gpu": (("GPU", *ALONE), speed_scale.on_gpu),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a trial on small made-up graphs")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS, help="these tables")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sg.StatisticsWarning)
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads")
    for name in arguments.only:
        header, rows = PARTS[name]
        print_table(header, rows(arguments.quick))


if __name__ == "__main__":
    main()
