"""How fast predictions are explained: beside peers, and as graphs and budgets grow.

Run `python -m benchmarks.speed`. It prints markdown; docs/benchmarks/speed.md has the method.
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
