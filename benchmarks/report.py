"""The size and speed of a hub's report, beside a plain HTML table of the same edges."""

import argparse
import base64
import gzip
import json
import re
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median

import networkx as nx
import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

import surrograph as sg

FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
# Each is a change of state that the page must answer, in this order.
ACTIONS = {
    "show all rows": "all.click()",
    "sort all by effect": "document.querySelector('[data-sort=coef]').click()",
    "sort all by name": "document.querySelector('[data-sort=name]').click()",
    "next page": "next.click()",
    "search": "search.value = '12'; search.oninput()",
    "clear the search and set k": "search.value = ''; search.oninput(); k.value = 20; k.oninput()",
    "pick a row": "rows.firstChild.click()",
    "switch to directed edges": "tabs.lastChild.click()",
}


def facebook_hub() -> sg.Explanation:
    from benchmarks import common

    data = common.facebook()
    pages = pd.read_csv(common.DATA / "facebook" / "facebook_target.csv.gz").sort_values("id")
    model = common.node_classifier("gcn", data, "facebook")
    hub = int(data.edge_index[0].bincount().argmax())
    options = {"node_labels": pages["page_name"], "scale": "margin", "progress": False}
    return sg.explain(model, data, node=hub, rng=0, **options)


def synthetic_hub() -> sg.Explanation:
    graph = sg.Graph.from_networkx(nx.barabasi_albert_graph(500, 3, seed=0))
    weights = np.random.default_rng(0).normal(size=graph.num_edges) ** 5
    return sg.explain(lambda adj_mask: adj_mask @ weights, graph, 0, n_samples=500, rng=0)


def check_complete(exp: sg.Explanation, html: str) -> None:
    """Every row is in the page, with its effect to three digits."""
    packed = re.search(r'<script id="data"[^>]*>(.*?)</script>', html)[1]
    tables = {t["key"]: t for t in json.loads(gzip.decompress(base64.b64decode(packed)))["tables"]}
    for name in ("edges", "directed_edges"):
        np.testing.assert_allclose(tables[name]["coef"], getattr(exp, name)["coef"], rtol=5e-3)


def stopwatch(page: Page) -> Callable[[Callable[[], object]], tuple[float, float]]:
    """Times an action until the page is laid out: the main thread's CPU, and the clock, in ms."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def used() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

    def measure(action: Callable[[], object]) -> tuple[float, float]:
        cpu, clock = used(), time.perf_counter()
        action()
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        elapsed = time.perf_counter() - clock
        return 1000 * (used() - cpu), 1000 * elapsed

    return measure


def visit(page: Page, file: Path, actions: dict[str, str]) -> dict[str, tuple[float, float]]:
    # An empty page first, so that the timed one opens in a process that is already there.
    (blank := file.with_name("blank.html")).touch()
    page.goto(blank.as_uri())
    measure = stopwatch(page)

    def load() -> None:
        page.goto(file.as_uri(), timeout=0)
        if actions:
            page.wait_for_selector("#rows tr")

    times = {f"open {file.stem}": measure(load)}
    for name, script in actions.items():
        times[name] = measure(lambda script=script: page.evaluate(script))
    page.close()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small synthetic hub, opened once")
    quick = parser.parse_args().quick
    warnings.simplefilter("ignore", sg.StatisticsWarning)
    exp = synthetic_hub() if quick else facebook_hub()
    edges = exp.edges
    print(f"{exp!r}: {len(edges):,} edges, {len(exp.directed_edges):,} directed")

    with tempfile.TemporaryDirectory() as folder:
        report, table = Path(folder, "report.html"), Path(folder, "table.html")
        shown = edges[["source", "target", "coef", "ci_low", "ci_high", "qvalue"]]
        for file, write in {report: exp.to_html, table: shown.to_html}.items():
            start = time.process_time()
            write(file)
            seconds = time.process_time() - start
            print(
                f"{file.stem}: {file.stat().st_size / 1e6:.2f} MB, written in {seconds:.1f} CPU s"
            )
        check_complete(exp, report.read_text(encoding="utf-8"))
        print("every edge is in the report")

        if (chromium := shutil.which("chromium")) is None:
            print("The pages were not timed: chromium is not on PATH.")
            return
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
            runs = [visit(browser.new_page(), report, ACTIONS) for _ in range(1 if quick else 3)]
            plain = visit(browser.new_page(), table, {})
    times = {name: [*map(median, zip(*(r[name] for r in runs), strict=True))] for name in runs[0]}
    print(pd.DataFrame(times | plain, index=["CPU ms", "clock ms"]).T.round().astype(int))


if __name__ == "__main__":
    main()
