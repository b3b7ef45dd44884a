"""The peak memory of training GAM-GCN, at its default size, on Cora's 1,433 features."""

import argparse
import resource
import time

from benchmarks.common import cora
from benchmarks.gam_common import header, row
from surrograph_gam import GAMGCN


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one epoch on 50 features, as a check")
    parser.add_argument("--epochs", type=int, default=2)
    args = parser.parse_args()
    data, epochs = cora(), 1 if args.quick else args.epochs
    if args.quick:
        data.x = data.x[:, :50]
    model = GAMGCN(data.num_features, 7)
    start = time.process_time()
    history = model.fit(data, epochs=epochs, rng=0)
    seconds = (time.process_time() - start) / epochs
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # KiB on Linux
    title = f"Cora: {data.num_features} features, {epochs} epochs"
    header(title, "Peak of the process in training, GB", "CPU seconds per epoch", "Training loss")
    row(f"{peak:.2f}", f"{seconds:.0f}", history["train_loss"].round(2).tolist())


if __name__ == "__main__":
    main()
