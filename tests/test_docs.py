"""The manual's code runs, its links lead somewhere, and its reference is complete."""

import re
from pathlib import Path

import pytest

import surrograph as sg
from surrograph._options import NAMES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        exec(compile(block, name(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_every_option_and_export():
    words = set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text()))
    methods = [name for kind in (sg.Explainer, sg.Explanation) for name in dir(kind)]
    public = {*NAMES, *sg.__all__, *(name for name in methods if not name.startswith("_"))}
    assert public - words == set()
