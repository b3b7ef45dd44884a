"""Tables in Markdown, and the figure."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

_NOT_PEERS = "surrograph|subgraph|select|sampler=|random"
_INKS = {
    "select": "#b2182b",
    "surrograph": "#ef8a62",
    "Gradient": "#2166ac",
    "Integrated Gradients": "#1b7837",
    "DeepLIFT": "#5ab4ac",
    "GNNExplainer": "#762a83",
    "PGExplainer": "#bf9b30",
    "random": "#aaaaaa",
}


def markdown(rows: pd.DataFrame, metric: str, digits: int = 3) -> str:
    """Means over seeds, by method and data set. For a metric after "-", lower is better."""
    name, sign = metric.lstrip("-"), -1 if metric.startswith("-") else 1
    columns = {}
    for data, part in rows.dropna(subset=name).groupby("data", sort=False):
        by_seed = part.pivot_table(name, "seed", "method", sort=False)
        columns[data] = by_seed.mean().map(f"{{:.{digits}f}}".format).to_dict()
        peers = by_seed.loc[:, ~by_seed.columns.str.match(_NOT_PEERS)]
        if "surrograph" in by_seed and peers.size:
            gaps = by_seed["surrograph"] - peers[(sign * peers.mean()).idxmax()]
            columns[data] |= _paired(gaps.to_numpy(), sign, digits)
    table = pd.DataFrame(columns)
    table = table.loc[sorted(table.index, key=lambda row: row.startswith(("Less ", "Verdict")))]
    lines = [[name, *table.columns], ["---"] * (1 + table.shape[1])]
    lines += table.fillna("").reset_index().to_numpy().tolist()
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + "\n"


def _paired(gaps: np.ndarray, sign: int, digits: int) -> dict[str, str]:
    """Student's 95% interval over the seeds."""
    half = stats.sem(gaps) * stats.t.ppf(0.975, len(gaps) - 1)
    verdict = "tie" if abs(gaps.mean()) <= half else "ahead" if sign * gaps.mean() > 0 else "behind"
    return {
        "Less the best peer": f"{gaps.mean():+.{digits}f} ± {half:.{digits}f}",
        "Verdict": verdict,
    }


def draw_curves(rows: pd.DataFrame, path: Path) -> None:
    figure, axes = plt.subplots(2, 4, figsize=(11, 5.6), sharex=True, layout="constrained")
    for name, ax in zip(rows.data.unique(), axes.flat, strict=True):
        means = rows[rows.data == name].pivot_table("fidelity", "sparsity", "method")
        for method, ink in _INKS.items():
            width = 2.5 if method in ("select", "surrograph") else 1.1
            ax.plot(means[method], color=ink, lw=width, label=method)
        ax.set(title=name, xticks=means.index, ylim=(0, None))
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Sparsity: the share of edges deleted", fontsize=11)
    figure.supylabel("Fidelity error (lower is better)", fontsize=11)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=80)
