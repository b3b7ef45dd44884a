"""What the report shows for every kind of result, on screen and on paper."""

import io
import re
import shutil
import subprocess
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest

from surrograph._report import text
from surrograph._text import p_value
from surrograph.extend import result_of
from tests.report.readers import Mouse, page
from tests.report.results import ARABIC, AWKWARD, FRAGMENTS, MAKERS, checked, result

DASH = " \N{EN DASH} "
# Elements that stick out of the page, hide part of their text, or have text that is too small.
ILLEGIBLE = """[...document.querySelectorAll('main *')].filter(one => {
    if (!one.checkVisibility() || !one.textContent.trim() || one.closest('select')) return false;
    const box = one.getBoundingClientRect(), scale = one.getScreenCTM?.().a ?? 1;
    return box.right > document.documentElement.clientWidth || box.left < 0
        || (one.matches('td') && one.scrollWidth > one.clientWidth + 1)
        || parseFloat(getComputedStyle(one).fontSize) * scale < 11;
}).map(one => one.outerHTML.slice(0, 80))"""


# For what cannot differ between browsers, or has too many cases to run twice.
in_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


@pytest.fixture
def desktop(browser):
    yield Mouse(browser, 1280)
    browser.check()


def test_rows_show_the_tables_numbers(screen):
    screen.open("node")
    edges = result("node").edges.head(10)
    cells = {
        "importance": map(text.number, edges["importance"]),
        "effect": map(text.signed, edges["coef"]),
        "interval": map(text.interval, edges["ci_low"], edges["ci_high"]),
        "q": map(p_value, edges["qvalue"]),
    }
    for column, wanted in cells.items():
        assert screen.text(f"#rows td.{column}") == " ".join(wanted)


@in_chromium
@pytest.mark.parametrize("name", MAKERS)
def test_every_result_fits_a_phone_and_every_tab_has_its_rows(browser, name):
    phone, exp = Mouse(browser, 390), result(name).for_output()
    phone.open(name, "k=25")
    assert phone.text(".warning").count("Warning.") >= len(exp.warnings)
    tables = [t for t in result_of(exp).analysis.tables if len(getattr(exp, t))]
    assert sorted(phone.each("#tabs button", "one.dataset.table")) == sorted(tables)
    for table in tables:
        phone.each(f"[data-table={table}]", "one.click()")
        coef = getattr(exp, table)["coef"][:25]
        assert phone.each("#rows .effect") == [text.signed(value) for value in coef]
        assert table == "features" or phone.rows() <= phone.drawn()
        assert phone.value(ILLEGIBLE) == []
    browser.check()


@pytest.mark.parametrize(
    ("name", "view"),
    [
        ("node", "only=matters&find=0&row=3"),
        ("several models", "row=0"),
        ("saturated", ""),
        ("fragments", "row=1"),
    ],
)
def test_axe_finds_nothing_serious(screen, name, view):
    screen.open(name, view)
    assert screen.violations() == []


def test_each_name_is_nearest_to_its_own_node_or_has_a_line_to_it(screen):
    screen.open("named", "k=25")
    box = "['left', 'top', 'right', 'bottom'].map(side => one.getBoundingClientRect()[side])"
    nodes = dict(screen.each("[data-node]", f"[one.dataset.node, {box}]"))
    centres = np.array(list(nodes.values())).reshape(-1, 2, 2).mean(axis=1)
    labels = screen.each("[data-of]:not([data-led])", f"[one.dataset.of, one.textContent, {box}]")
    assert len(labels) > 12
    for node, words, corners in labels:
        gaps = np.linalg.norm(np.clip(centres, corners[:2], corners[2:]) - centres, axis=1)
        assert list(nodes)[gaps.argmin()] == node == words.split()[-1]


@in_chromium
def test_zooming_in_shows_the_names_that_had_no_room(browser):
    phone = Mouse(browser, 390)
    phone.open("named")

    def n_names():
        return sum(phone.each("#drawing text", "+one.checkVisibility()"))

    assert n_names() < 34 and "Zoom in for more names" in phone.text("#caption")
    phone.zoom_in()
    phone.zoom_in()
    assert n_names() == 34


def test_paper_has_every_listed_row_and_column(desktop, missing):
    if not shutil.which("pdftotext"):
        missing("pdftotext is not on PATH")
    desktop.open("node", "k=Infinity")
    command = ["pdftotext", "-layout", desktop.browser.printed(), "-"]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    # pdftotext drops some of the spaces round a dash.
    paper = re.sub(f" ?{DASH[1]} ?", DASH, " ".join(printed.split()))
    for rank, edge in enumerate(result("node").edges.itertuples(), 1):
        figures = [text.number(edge.importance), text.signed(edge.coef)]
        figures += [text.interval(edge.ci_low, edge.ci_high), p_value(edge.qvalue)]
        assert f"{rank} {edge.source}{DASH}{edge.target} {' '.join(figures)}" in paper
    sheets = [sheet for sheet in printed.split("\f") if re.search(r"\d to .0\.\d+ +<?0\.", sheet)]
    assert len(sheets) > 1 and all(re.search("Importance.*95% interval", one) for one in sheets)
    assert len(desktop.ranks()) == 25


def test_a_grey_edge_joins_the_table_and_lifts_the_filter_that_hid_it(desktop):
    desktop.open("exact", "k=1&only=matters")
    desktop.value("document.querySelector('#drawing').scrollIntoView({block: 'center'})")
    ends = [desktop.browser.find(f"[data-of='{node}']") for node in (2, 3)]
    half = [(ends[1].rect[axis] - ends[0].rect[axis]) / 2 for axis in "xy"]
    desktop.actions().move_to_element_with_offset(ends[0], *half).click().perform()
    assert desktop.names() == [f"0{DASH}1", f"2{DASH}3"] and desktop.drawn() == desktop.rows()
    assert not desktop.text("#chips")


@pytest.mark.parametrize(
    ("name", "words", "found"),
    [
        ("tagged", "7002", ["2 > 1 (refunds)"]),
        ("tagged", "902", ["1 > 0 (pays) #902"]),
        ("tagged", "e_id 901", ["1 > 0 (pays) #901"]),
        ("tagged", "refunds", ["2 > 1 (refunds)"]),
        ("tagged", "0 -> 1", []),
        ("tagged", "90", []),
        ("exact", "#5", ["1 - 2"]),
        ("exact", "2, 3", ["2 - 3"]),
        ("exact", "edge 1 \N{EN DASH} 2", ["1 - 2"]),
        ("exact", "(1, 2)", ["1 - 2"]),
        ("tagged", "1 \N{RIGHTWARDS ARROW} 0 (pays) #902", ["1 > 0 (pays) #902"]),
        ("accounts", "10372", ["ACC-7 - ACC-10372"]),
        ("accounts", "('ACC-7', 'ACC-103')", ["ACC-7 - ACC-103"]),
        ("shops", "owns", ["account 1 > shop 0"]),
        ("named", "wei 2 - ann 28", ["Wei 2 - Ann 28"]),
        ("named", "ma 11", ["Ann 0 - Fatima 11"]),
        ("awkward", "-dash", [f"{AWKWARD[0]} - -dash"]),
        ("heterogeneous", "account 2", ["account 2 - shop 1 (pays)"]),
        ("fragments", "atom 8", ["phenol", "hydroxyl"]),
    ],
)
@in_chromium
def test_search(desktop, name, words, found):
    desktop.open(name, urlencode({"find": words}))
    plain = str.maketrans("\N{EN DASH}\N{RIGHTWARDS ARROW}", "->")
    assert [name.translate(plain) for name in desktop.names()] == found


@in_chromium
def test_every_edge_of_a_hub_can_be_reached(desktop):
    desktop.open("hub", "k=Infinity")
    seen = desktop.ranks()
    while desktop.each("#next", "one.ariaDisabled === 'false' && !one.click()") == [True]:
        assert desktop.drawn() == desktop.rows()
        seen += desktop.ranks()
    assert seen == list(range(229))


@in_chromium
def test_a_url_that_makes_no_sense_gives_the_first_view(desktop):
    desktop.open("node")
    first = desktop.text("#live")
    nonsense = "output=9&table=x&k=0&only=2&node=99&sort=row&page=7&row=999&zoom=3"
    desktop.open("node", nonsense)
    assert desktop.text("#live") == first


@in_chromium
def test_several_models_and_the_sanity_check(desktop):
    desktop.open("several models")
    exp = result("several models")
    assert desktop.each("#rows .spread") == [text.number(sd) for sd in exp.edges["model_std"]]
    agreeing = [f"{5 * share:.0f} of 5" for share in exp.edges["sign_agreement"]]
    assert desktop.each("#rows .agree span") == agreeing
    assert desktop.each("#rows .untrained") == [p_value(p) for p in checked(exp).pvalues]
    assert "retraining and sampling, over 5 models" in desktop.text(".aside")
    assert checked(exp).verdict in desktop.text("#verdict")
    assert desktop.each(".layers td")[:3] == ["conv<2>", "0.610", "60%"]


def test_fragments_are_shaded_and_named_and_can_be_picked(desktop):
    pytest.importorskip("rdkit")
    desktop.open("fragments")
    groups = result("fragments").groups
    assert sorted(desktop.names()) == sorted(FRAGMENTS)
    labels = {f"{row.group} {text.signed(row.coef)}" for row in groups.itertuples()}
    assert labels <= set(desktop.each("#drawing text"))
    desktop.point("[data-node='8']").click().perform()
    assert "hydroxyl" in desktop.text("#detail") and "atom O (8)" in desktop.text("#detail")


@in_chromium
def test_the_page_says_which_edges_hold_across_models_and_filters_by_that(screen):
    screen.open("models at odds")
    holds, opposite, some = (f"{a}{DASH}{b}" for a, b in [(0, 1), (1, 2), (2, 3)])
    assert screen.text(".models") == (
        f"Holding in all 5 models: 1 edge, namely {holds}. In some models only: 1 edge, namely "
        f"{some}. With opposite signs in different models: 1 edge, namely {opposite}."
    )
    cells = dict(zip(screen.names(), screen.each("#rows .agree"), strict=True))
    assert cells[opposite].split() == ["3", "of", "52", "opposite"]
    assert cells[some].split() == ["3", "of", "52", "unclear"]
    wanted = {"holds": {holds}, "varies": {opposite, some}, "opposite": {opposite}}
    for option, names in wanted.items():
        screen.choose("#only", option)
        assert set(screen.names()) == names and screen.drawn() == screen.rows()


@in_chromium
def test_a_contrast_says_what_favours_each_side(screen):
    screen.open("two classes")
    edges = result("two classes").edges.query("qvalue < 0.05").sort_values("coef")
    assert screen.text("h1") == "Node 0: fraud is ahead of mule"
    for side, edge in (("fraud", edges.iloc[-1]), ("mule", edges.iloc[0])):
        name = f"{edge.source}{DASH}{edge.target}"
        assert f"Most for {side}: edge {name} ({text.signed(edge.coef)})" in screen.text(".lede")
    assert screen.text("#scale-low").startswith("for mule")
    screen.open("two links")
    assert screen.text("h1") == "Link 4 - 16 is behind link 4 - 5"
    assert len(screen.each("#drawing [stroke-dasharray]")) == 2


@in_chromium
def test_an_edge_between_arabic_names_reads_from_source_to_target(desktop):
    desktop.open("arabic")
    source, target = ARABIC[1], ARABIC[0]
    for name in ("#rows tr:first-child .name", ".lede b:first-of-type"):
        lefts = dict(
            desktop.each(f"{name} bdi", "[one.textContent, one.getBoundingClientRect().x]")[:2]
        )
        assert lefts[source] < lefts[target]


@in_chromium
def test_a_whole_graphs_page_opens_on_the_table_that_it_names(desktop):
    desktop.open("graph")
    assert desktop.text(".lede").startswith(f"What matters most is node {desktop.names()[0]} ")
    assert desktop.each("#tabs [aria-pressed=true]", "one.dataset.table") == ["nodes"]


@in_chromium
def test_a_price_differs_visibly_from_its_baseline_and_fits_its_tile(screen):
    screen.open("price")
    assert screen.text("h1") == "Node 0: price is 312,300"
    assert screen.each(".tiles b")[:2] == ["312,300", "312,000"]
    assert not any(screen.each(".tiles dd", "one.scrollWidth > one.clientWidth"))


@in_chromium
def test_the_fit_tile_and_its_warning_give_one_figure(desktop):
    desktop.open("poor fit")
    (warned,) = re.findall(r"surrogate explains (\d+%)", desktop.text("main"))
    assert (
        dict(zip(desktop.each(".tiles dt"), desktop.each(".tiles b"), strict=True))["Fit"] == warned
    )


@in_chromium
def test_a_download_says_what_it_is_of_and_keeps_small_q_values(desktop):
    def downloaded():
        saved = desktop.browser.download("edges.csv", lambda: desktop.press("#csv"))
        return pd.read_csv(io.BytesIO(saved))

    desktop.open("node", "output=2&scale=margin")
    rows, edges = downloaded(), result("node").refit(output=2, scale="margin").edges[:10]
    assert rows.loc[0, "explained":"scale"].tolist() == ["node 0", 2, "margin"]
    small = edges["qvalue"].between(1e-300, 0.001)
    assert small.any() and np.allclose(rows["qvalue"][small], edges["qvalue"][small], 0.01, 0)

    desktop.open("heterogeneous")
    rows, edges = downloaded(), result("heterogeneous").edges
    triples = zip(rows["source_type"], rows["relation"], rows["target_type"], strict=True)
    assert list(triples) == edges["edge_type"].tolist()


@in_chromium
@pytest.mark.parametrize("name", ["node", "several models"])
def test_on_a_phone_each_heading_stands_over_its_cells(browser, name):
    phone = Mouse(browser, 390)
    phone.open(name)
    assert_headings_line_up(phone, "#live table")


def assert_headings_line_up(screen, table):
    place = """{
        const box = one.getBoundingClientRect();
        return [Math.round(box.left), Math.round(box.right), getComputedStyle(one).textAlign];
    }"""
    cells = "> :not(.rank, [hidden])"
    headings = screen.each(f"{table} thead tr {cells}", place)
    assert len(headings) > 2 and headings == screen.each(
        f"{table} tbody tr:first-child {cells}", place
    )


@in_chromium
def test_the_methods_can_be_copied(desktop):
    desktop.open("node", "output=2")
    desktop.value("(navigator.clipboard.writeText = async (text) => (window.copied = text), 0)")
    desktop.press("[data-variant]:not([hidden]) .copyable:has(.methods) button")
    assert desktop.value("window.copied") == result("node").for_output(2).methods()


def test_names_stay_text(desktop):
    desktop.open(result("awkward").to_html(title=AWKWARD[0], class_names=[AWKWARD[0]]), "row=0")
    shown = [name.replace("\n", " ") for name in AWKWARD]
    assert desktop.names() == [f"{shown[0]}{DASH}{name}" for name in shown[1:]]
    assert desktop.value("document.title") == desktop.text("h1") == AWKWARD[0]
    assert not desktop.each("img")


@in_chromium
def test_without_scripts_the_leading_rows_and_their_picture_remain(desktop):
    desktop.open(re.sub(r"<script.*?</script>", "", page("node"), flags=re.DOTALL))
    assert len(desktop.each("#still tbody tr")) == 10
    assert desktop.text("#still figcaption") and not desktop.text("#live, #switches")


def test_the_notebook_form_has_no_script_and_leaves_its_page_alone(desktop):
    around = "<meta charset=utf-8><link rel=icon href=data:,><table id=theirs><tr><td>x</table>"
    desktop.open(around + result("awkward")._repr_html_())
    assert not desktop.each("script, img")
    assert len(desktop.each(".sg tbody tr")) == 7
    assert desktop.each("#theirs td", "getComputedStyle(one).padding") == ["1px"]
