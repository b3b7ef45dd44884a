import numpy as np

import surrograph as sg
from tests.findings.planted import explained, molecule
from tests.report.browser import chromium, open_page  # noqa: F401


def test_the_page_shows_the_tables_and_draws_each_motif(open_page):  # noqa: F811
    rng = np.random.default_rng(0)
    findings = sg.aggregate([explained(molecule(rng, nitro=1.0)) for _ in range(24)])
    page = open_page(findings.to_html(k=3), width=400)
    edges, motifs = page.locator("table").all()
    assert edges.locator("td.name").all_inner_texts() == findings.edges.kind[:3].tolist()
    assert edges.locator("tr.supports td.name").all_inner_texts() == ["N - O"]
    lines = [row.locator("td:first-child line").count() for row in motifs.locator("tbody tr").all()]
    assert lines == findings.motifs["size"][:3].tolist()
    assert page.evaluate("document.documentElement.scrollWidth") == 400
