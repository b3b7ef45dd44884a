"""The size and speed of a hub's report, and how often its estimates hold on the real model."""

import argparse
import io
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from statistics import median

import networkx as nx
import numpy as np
import pandas as pd

import surrograph as sg
from surrograph.extend import result_of
from tests.report.browser import PROGRAMS, Browser, lacking

Case = tuple[sg.Explanation, Callable[[np.ndarray], np.ndarray]]  # and its model, by kept edges

# Each is something that the page must answer, in this order. A reader's first try is the slowest.
ACTIONS = {
    "show all rows": "click('#all')",
    "sort by effect": "click('#sort-coef')",
    "sort by name": "click('#sort-name')",
    "next page": "click('#next')",
    "pick a row": "click('#rows tr:last-child')",
    "tick a row off": "click('#rows input')",
    "zoom in": "click('[data-zoom]')",
    "find a node": "set('#find', '30')",
    "find an edge": "set('#find', EDGE)",
    "find part of a name": "set('#find', 'army')",
    "lift the search": "click('#lift-find')",
    "only what matters": "set('#only', 'matters')",
    "lift the filter": "click('#lift-only')",
    "directed edges": "click('[data-table=directed_edges]')",
    "sort those by q": "click('#sort-qvalue')",
    "switch scale": "set('#scale', 'probability')",
    "switch class": "set('#output', document.querySelector('#output').options[1].value)",
    "download SVG": "click('#svg')",
    "download CSV": "click('#csv')",
}
# Milliseconds from an action to the end of the frame that shows it.
TIMED = """new Promise(done => {
    const EDGE = arguments[0], click = (which) => document.querySelector(which).click();
    const set = (which, value) => {
        const control = Object.assign(document.querySelector(which), {value});
        for (const kind of ["input", "change"]) control.dispatchEvent(new Event(kind));
    };
    const start = performance.now();
    %s;
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
})"""
RANGE = "['value', 'low', 'high'].map(key => +one.dataset[key])"


def on_real_data(model, data, node: int, **options) -> Case:
    import torch

    @torch.no_grad()
    def predict(kept: np.ndarray) -> np.ndarray:
        return model(data.x, data.edge_index[:, kept])[node].double().numpy()

    return sg.explain(model, data, node=node, rng=0, progress=False, **options), predict


def facebook_hub() -> Case:
    from benchmarks import common

    data = common.facebook()
    pages = pd.read_csv(common.DATA / "facebook" / "facebook_target.csv.gz").sort_values("id")
    model = common.node_classifier("gcn", data, "facebook")
    hub = int(data.edge_index[0].bincount().argmax())
    return on_real_data(model, data, hub, node_labels=pages["page_name"], scale="margin")


def cora_nodes() -> Iterator[Case]:
    """Other nodes than those on which the form of the error was chosen."""
    from benchmarks import common

    data, rng = common.cora(), np.random.default_rng(1)
    for kind in ("gcn", "gat", "sage"):
        model = common.node_classifier(kind, data, "cora")
        for node in rng.choice(data.num_nodes, 20, replace=False).tolist():
            yield on_real_data(model, data, node)


def synthetic_hub() -> Case:
    graph = sg.Graph.from_networkx(nx.barabasi_albert_graph(300, 3, seed=0))
    weights = np.random.default_rng(0).normal(size=(graph.num_edges, 3)) ** 5 / 100

    def predict(adj_mask: np.ndarray) -> np.ndarray:
        return np.tanh((adj_mask - 0.8) @ weights)

    options = {"returns": "logits", "scale": "margin", "n_samples": 500, "rng": 0}
    return sg.explain(predict, graph, 0, **options), predict


def visit(browser: Browser, html: str, edge: str) -> dict[str, float]:
    browser.open(html)
    times = {"open the file": browser.value("performance.now()")}
    times |= {name: browser.value(TIMED % script, edge) for name, script in ACTIONS.items()}
    browser.check()
    return times


def check_complete(browser: Browser, html: str, exp: sg.Explanation) -> None:
    """Every row is in the page, with its effect to three digits."""
    for table in ("edges", "directed_edges"):
        browser.open(html, view=f"table={table}&k=Infinity")
        start = time.perf_counter()
        saved = browser.download(f"{table}.csv", browser.find("#csv").click)
        seconds, rows = time.perf_counter() - start, pd.read_csv(io.BytesIO(saved))
        for column in ("edge_id", "importance", "coef", "ci_low"):
            np.testing.assert_allclose(rows[column], getattr(exp, table)[column], rtol=5e-3)
        print(f"all {len(rows):,} {table} are in the page; their CSV file took {seconds:.1f} s")


def estimates(browser: Browser, case: Case, html: str) -> Iterator[dict]:
    """What the page estimates for edges that a reader might tick, beside the model's answer."""
    (exp, predict), rng = case, np.random.default_rng(0)
    edges, result = exp.edges, result_of(exp)
    leading, rows = np.arange(min(len(edges), 10)), result.analysis.order("edges")
    choices = [(f"top {k}", leading[:k]) for k in (1, 3, 10)]
    choices += [(f"{k} of the top 10", rng.permutation(leading)[:k]) for k in (1, 1, 3, 3)]
    choices.append(("3 most supporting", np.argsort(-edges["coef"].to_numpy())[:3]))
    browser.open(html)
    for i, (ticked, ranks) in enumerate(choices):
        ids = edges[["edge_id", "reverse_id"]].to_numpy()[ranks]
        raw = predict(~np.isin(np.arange(result.players.schema.edge_counts[0]), ids))
        for scale in ("probability", "margin"):
            browser.go_to(f"scale={scale}&off-edges={'.'.join(map(str, rows[ranks]))}&k={i + 1}")
            if "no estimate" in browser.text("#estimate"):  # a hub's other scale lacks some rows
                print(f"The page gives no estimate for the {ticked} on the {scale} scale.")
                continue
            value, low, high = browser.each("#figure", RANGE)[0]
            truth = result.on_scale(scale).readout.values(raw[None])[0, 0]
            held = low - 1e-6 <= truth <= high + 1e-6  # the model's own rounding
            found = {"held": held, "miss": abs(value - truth), "width": high - low}
            yield {"scale": scale, "ticked": ticked} | found


def print_estimates(title: str, found: list[dict]) -> None:
    table, how = pd.DataFrame(found), {"held": "mean", "miss": "median", "width": "median"}
    print(f"\n{len(table):,} estimates {title}: the share held, the median miss and width")
    for by in ("scale", ["scale", "ticked"]):
        print(table.groupby(by).agg(how).round(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small synthetic hub, opened once")
    quick = parser.parse_args().quick
    warnings.simplefilter("ignore", sg.StatisticsWarning)
    hub = synthetic_hub() if quick else facebook_hub()
    exp, start = hub[0], time.process_time()
    html = exp.to_html()
    size, seconds = len(html.encode()) / 1e6, time.process_time() - start
    print(f"{len(exp.edges):,} edges: {size:.2f} MB, written in {seconds:.1f} CPU s")

    edge, times = "{source}-{target}".format(**exp.edges.iloc[-1]), {}
    for name in PROGRAMS:
        if program := lacking(name):
            print(f"Not timed in {name}: {program} is not on PATH.")
            continue
        with tempfile.TemporaryDirectory() as folder, Browser(name, folder) as browser:
            if not times:
                check_complete(browser, html, exp)
                print_estimates("on the hub", list(estimates(browser, hub, html)))
            if not times and not quick:
                each = (estimates(browser, case, case[0].to_html()) for case in cora_nodes())
                print_estimates("on Cora", [row for rows in each for row in rows])
            runs = [visit(browser, html, edge) for _ in range(1 if quick else 3)]
        times[name] = {action: round(median(run[action] for run in runs)) for action in runs[0]}
    print("\nMilliseconds", pd.DataFrame(times), sep="\n")


if __name__ == "__main__":
    main()
