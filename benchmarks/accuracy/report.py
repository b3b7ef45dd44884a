"""Tables in Markdown, and the figures."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

_BEST = "Best peer variant"
_LOWER_IS_BETTER = ("fidelity", "fid_minus", "seconds")
_INKS = {
    "select": "#b2182b",
    "surrograph": "#ef8a62",
    "Gradient": "#2166ac",
    "Integrated Gradients": "#1b7837",
    "DeepLIFT": "#5ab4ac",
    "GNNExplainer": "#762a83",
    "PGExplainer": "#bf9b30",
    _BEST: "black",
    "Random": "#aaaaaa",
}


def markdown(rows: pd.DataFrame, metric: str, digits: int = 3) -> str:
    """Methods by data sets: the mean over seeds and, in brackets, the standard deviation."""
    rows = _with_best(rows.dropna(subset=metric), metric, ["data"])
    groups = rows.groupby(["method", "data"], sort=False)
    cells = groups[metric].agg(lambda v: f"{v.mean():.{digits}f} ({v.std():.{digits}f})")
    cells = cells.str.removesuffix(" (nan)") + groups["variant"].first()
    table = cells.unstack().reindex(index=rows.method.unique(), columns=rows.data.unique())
    lines = [[metric, *table.columns], ["---"] * (1 + table.shape[1])]
    lines += table.fillna("-").reset_index().to_numpy().tolist()
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + "\n"


def draw_curves(rows: pd.DataFrame, path: Path) -> None:
    rows = _with_best(rows, "fidelity", ["data", "sparsity"])
    names = sorted(rows.data.unique(), key=lambda name: name.split(", ")[::-1])
    figure, axes = plt.subplots(2, 4, figsize=(11, 5.6), sharex=True, layout="constrained")
    for name, ax in zip(names, axes.flat, strict=True):
        means = rows[rows.data == name].pivot_table("fidelity", "sparsity", "method")
        for method, ink in _INKS.items():
            ours, dashes = method in ("select", "surrograph"), ":" if method == _BEST else "-"
            ax.plot(means[method], dashes, color=ink, lw=2.5 if ours else 1.1, label=method)
        ax.set(title=name, xticks=means.index, ylim=(0, None))
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Sparsity: the share of edges deleted", fontsize=11)
    figure.supylabel("Fidelity error (lower is better)", fontsize=11)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=80)


def draw_sentence(rows: pd.DataFrame, path: Path) -> None:
    words = rows.groupby("node").agg(word=("node_label", "first"), coef=("coef", "mean"))
    figure, ax = plt.subplots(figsize=(10, 3.2), layout="constrained")
    ax.bar(words.index, words.coef, color=["#b2182b" if c > 0 else "#2166ac" for c in words.coef])
    ax.plot(rows.node, rows.coef, ".", color="black", markersize=4, label="One trained model")
    ax.set_xticks(words.index, words.word, rotation=60, ha="right", rotation_mode="anchor")
    ax.set(ylabel="Effect on the log-odds\nof a positive review", xmargin=0.01)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    figure.savefig(path, dpi=80)


def _with_best(rows: pd.DataFrame, metric: str, keys: list[str]) -> pd.DataFrame:
    """Variants give way to one method: whichever peer or variant did best, in hindsight."""
    variant = rows.method.str.endswith(")")
    if not variant.any():
        return rows.assign(variant="")
    peers = rows[~rows.method.str.match("surrograph|select|Algorithm|Random")]
    means = peers.groupby([*keys, "method"])[metric].mean().groupby(keys)
    winners = means.idxmin() if metric in _LOWER_IS_BETTER else means.idxmax()
    best = peers[pd.MultiIndex.from_frame(peers[[*keys, "method"]]).isin(winners)]
    best = best.assign(variant=" " + best.method, method=_BEST)
    return pd.concat([rows[~variant].assign(variant=""), best])
