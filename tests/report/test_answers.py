"""The pages of paths, audits and rules, for models whose answer is known."""

import re
from functools import cache

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import surrograph as sg
from surrograph._report import text
from tests.findings.test_rules import explained, tree
from tests.report.results import AWKWARD, both_ways
from tests.report.test_page import ILLEGIBLE, assert_headings_line_up, in_chromium

pytestmark = [in_chromium, pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")]
NAMES = ["Ada", "Alien", AWKWARD[0], "Gladiator", "Heat"]


@cache
def paths():
    """The score is 2 for one whole path, and 1 for another."""
    graph = sg.Graph(both_ways([(0, 1), (1, 2), (2, 3), (0, 4), (4, 3)]), node_names=NAMES)

    def score(kept):
        return 2.0 * kept[:3].all() + 1.0 * kept[3:5].all()

    explainer = sg.Explainer(score, graph, directions="joint", rng=0)
    return explainer.paths(explainer.explain(link=("Ada", "Gladiator")))


@cache
def audited():
    """The model reads the feature "leak" of each node's neighbour, and the label is its sign."""
    x = torch.randn(60, 2, generator=torch.Generator().manual_seed(0))
    ring = torch.stack([torch.arange(60), torch.arange(60).roll(1)])

    def model(x, edge_index):
        leak = torch.zeros(len(x)).index_add(0, edge_index[1], x[edge_index[0], 1])
        return torch.stack([-leak, leak], 1)

    labels = (model(x, ring)[:, 1] > 0).long()
    labels[:2] = 1 - labels[:2]
    options = {"returns": "logits", "feature_names": ["noise", "leak"], "rng": 0}
    explainer = sg.Explainer(model, Data(x, ring), **options)
    return explainer, explainer.audit(nodes=range(60), labels=labels)


@cache
def rules():
    rng = np.random.default_rng(0)
    results = [explained(tree(rng), lambda pair, left: pair and "Z" not in left) for _ in range(70)]
    return results, sg.aggregate(results, class_names=["safe", "toxic"]).rules(output=1)


def is_on_the_first_screen(screen, selector):
    return screen.each(selector, "one.getBoundingClientRect().bottom <= innerHeight")[0]


def follow(screen, folder, page, row):
    """From a row to its first example's report and back. Returns what the report showed."""
    screen.browser.resize(screen.width)
    screen.browser.driver.get((folder / page).as_uri())
    screen.press(f"#{row} a")
    screen.press(":target a.report")
    screen.browser.wait("document.querySelector('#rows tr')")
    shown = screen.text("h1"), screen.names()
    screen.press("#back")
    screen.browser.wait(f"document.querySelector('#{row}-examples:target')")
    return shown


def test_paths_are_told_and_drawn(screen):
    screen.open(paths().to_html())
    assert paths().sentences[0] in screen.text(".lede") and "by 2.00" in screen.text(".lede")
    assert screen.each("#paths-1 .stop") == NAMES[:4] and not screen.each("img")
    assert screen.each("[id^=paths] .effect") == ["+2.00", "+1.00"]
    assert is_on_the_first_screen(screen, "#paths-1")


def test_an_audit_names_the_leak_and_leads_to_its_examples(screen, tmp_path):
    explainer, audit = audited()
    explanations = explainer.explain_many(nodes=audit.examples, remove=["edges", "features"])
    audit.to_html(
        tmp_path / "a.html", reports=tmp_path / "{target}.html", explanations=explanations
    )
    screen.open((tmp_path / "a.html").read_text(encoding="utf-8"))
    assert re.search("leans (most )?on the feature leak", screen.text("h1") + screen.text(".lede"))
    assert screen.text(".lede").startswith("Without that the loss rises by")
    assert is_on_the_first_screen(screen, ".lede")
    assert screen.each("[id^=table] .effect") == list(map(text.signed, audit.table["coef"]))
    rank = audit.table["name"].tolist().index("leak")
    title, rows = follow(screen, tmp_path, "a.html", f"table-{rank + 1}")
    assert title.startswith(f"Node {audit.table['examples'][rank][0]} ") and rows == ["leak"]
    with pytest.raises(ValueError, match="go together"):
        audit.to_html(reports=tmp_path / "{target}.html")


def test_a_rule_is_stated_and_leads_to_a_target_that_it_matches(screen, tmp_path):
    results, found = rules()
    found.to_html(tmp_path / "rules.html", reports=tmp_path / "g-{target}.html")
    screen.open((tmp_path / "rules.html").read_text(encoding="utf-8"), "rules-1-examples")
    assert screen.text("h1") == "When the model says toxic"
    assert found.sentences[0] in screen.text(".lede")
    assert screen.text("#rules-1 .effect") == f"{found.table['precision'][0]:.0%}"
    place = int(screen.text(":target figcaption").split()[2])
    assert found.matches(results[place])[0] and screen.each(":target .drawing")
    title, _ = follow(screen, tmp_path, "rules.html", "rules-1")
    assert title.endswith("is predicted as toxic")


@pytest.mark.parametrize("answer", [paths, lambda: audited()[1], lambda: rules()[1]])
def test_each_is_legible_and_has_a_form_for_notebooks(screen, answer):
    screen.open(answer().to_html())
    assert screen.value(ILLEGIBLE) == [] and screen.violations() == []
    assert_headings_line_up(screen, "section:first-of-type .rows")
    compact = answer()._repr_html_()
    assert "<script" not in compact and "<html" not in compact and "<table" in compact
