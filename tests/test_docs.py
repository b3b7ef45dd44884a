"""The manual's code runs, its links lead somewhere, and its reference is complete."""

import re
import subprocess
import sys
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


def test_the_pages_that_the_code_cites_exist():
    folders = ("surrograph", "plugins", "benchmarks", "examples")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]
    # The speed benchmark unpacks the released code into its cache.
    files = [file for file in files if ".cache" not in file.relative_to(ROOT).parts]
    cited = {p for file in files for p in re.findall(r"docs/[\w/-]+\.\w+", file.read_text("utf-8"))}
    assert cited
    assert [path for path in cited if not (ROOT / path).exists()] == []


def test_the_built_reference_has_every_option_and_export(tmp_path):
    pytest.importorskip("mkdocs")
    command = [sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    html = (tmp_path / "reference.html").read_text("utf-8")
    kinds = (sg.Explainer, sg.Explanation, sg.Findings)
    members = [f"{kind.__name__}.{name}" for kind in kinds for name in dir(kind) if name[0] != "_"]
    assert {*sg.__all__, *members} - set(re.findall(r'id="surrograph\.([\w.]+)"', html)) == set()
    options = html[html.index('id="options"') : html.index('id="surrograph"')]
    assert set(NAMES) - set(re.findall(r"<code>(\w+)</code>", options)) == set()
