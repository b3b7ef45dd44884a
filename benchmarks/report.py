"""The size of a hub's report, and how fast it answers.

The nodes are labelled with their page names, and the page holds both directions of each edge. Each
time runs to the end of the next frame, in a headless browser.
"""

import argparse
import io
import tempfile
import time
import warnings
from statistics import median

import networkx as nx
import numpy as np
import pandas as pd

import surrograph as sg
from tests.report.browser import PROGRAMS, Browser, lacking

# Each is something that the page must answer, in this order. A reader's first try is the slowest.
ACTIONS = {
    "show all rows": "click('#all')",
    "sort by effect": "click('#sort-coef')",
    "sort by name": "click('#sort-name')",
    "next page": "click('#next')",
    "pick a row": "click('#rows tr:last-child')",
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


def facebook_hub() -> sg.Explanation:
    from benchmarks import common

    data = common.facebook()
    pages = pd.read_csv(common.DATA / "facebook" / "facebook_target.csv.gz").sort_values("id")
    model = common.node_classifier("gcn", data, "facebook")
    hub = int(data.edge_index[0].bincount().argmax())
    options = {"node_labels": pages["page_name"], "scale": "margin", "rng": 0, "progress": False}
    return sg.explain(model, data, node=hub, **options)


def synthetic_hub() -> sg.Explanation:
    graph = sg.Graph.from_networkx(nx.barabasi_albert_graph(300, 3, seed=0))
    weights = np.random.default_rng(0).normal(size=(graph.num_edges, 3)) ** 5 / 100

    def predict(adj_mask: np.ndarray) -> np.ndarray:
        return np.tanh((adj_mask - 0.8) @ weights)

    options = {"returns": "logits", "scale": "margin", "n_samples": 500, "rng": 0}
    return sg.explain(predict, graph, 0, **options)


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small synthetic hub, opened once")
    quick = parser.parse_args().quick
    warnings.simplefilter("ignore", sg.StatisticsWarning)
    exp = synthetic_hub() if quick else facebook_hub()
    start = time.process_time()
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
            runs = [visit(browser, html, edge) for _ in range(1 if quick else 3)]
        times[name] = {action: round(median(run[action] for run in runs)) for action in runs[0]}
    print("\nMilliseconds", pd.DataFrame(times), sep="\n")


if __name__ == "__main__":
    main()
