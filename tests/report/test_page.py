"""The report, used as a reader would."""

import numpy as np
import pytest

import surrograph as sg
from surrograph._report import text
from surrograph._text import p_value
from surrograph.extend import result_of
from tests.report import browser
from tests.report.results import AWKWARD, KARATE, MAKERS, _classifier, explain, result

chromium, open_page = browser.chromium, browser.open_page
DASH = " \N{EN DASH} "


@pytest.fixture
def report(open_page):
    def open_report(name, width=1280, **options):
        page = open_page(result(name).to_html(**options), width)
        if name != "empty":
            page.wait_for_selector("#live")
        return page

    return open_report


def column(page, selector):
    return page.locator(f"#rows td{selector}").all_text_contents()


def ranks(page):
    return [int(rank) - 1 for rank in column(page, ":first-child")]


def coloured(page, kind="e"):
    marks = page.eval_on_selector_all(
        f"[data-mark^={kind}]:not(.off)", "all => all.map(one => one.dataset.mark)"
    )
    return sorted({int(mark[1:]) for mark in marks})


def click_on(page, handle):
    """With the mouse, at a spot where the handle is uppermost."""
    spot = page.locator(handle).evaluate(
        """path => {
            path.scrollIntoView({block: "center"});
            for (let t = 0.5; t < 1; t += 0.05) {
                const on = path.getPointAtLength(t * path.getTotalLength());
                const {x, y} = on.matrixTransform(path.getScreenCTM());
                if (document.elementFromPoint(x, y) === path) return [x, y];
            }
        }"""
    )
    page.mouse.click(*spot)


def test_rows_show_the_tables_numbers(report):
    page, edges = report("node"), result("node").edges.head(10)
    assert column(page, ".name") == [f"{e.source}{DASH}{e.target}" for e in edges.itertuples()]
    assert column(page, ".effect") == [text.signed(coef) for coef in edges["coef"]]
    assert column(page, ".interval") == list(map(text.interval, edges["ci_low"], edges["ci_high"]))
    assert column(page, ":last-child") == [p_value(q) for q in edges["qvalue"]]
    assert coloured(page) == list(range(10))


def test_k_and_q_filter_the_table_and_the_picture(report):
    page, q = report("node"), result("node").edges["qvalue"].to_numpy()
    page.fill("#k", "3")
    assert ranks(page) == coloured(page) == [0, 1, 2]
    page.locator("#k-slider").press("End")
    sizes = set()
    for level in (0.001, 0.2):
        page.select_option("#q", label=f"q \N{LESS-THAN OR EQUAL TO} {level}")
        passing = np.flatnonzero(q <= level).tolist()
        assert coloured(page) == passing
        assert ranks(page) == passing[:50]
        sizes.add(len(passing))
    assert len(sizes) == 2


def test_headers_sort(report):
    page, edges = report("node"), result("node").edges.head(10)
    page.click("th[data-sort=coef]")
    assert ranks(page) == list(edges.sort_values("coef", ascending=False).index)
    page.click("th[data-sort=coef]")
    assert ranks(page) == list(edges.sort_values("coef").index)
    page.click("th[data-sort=name]")
    assert ranks(page) == list(edges.sort_values(["source", "target"]).index)


def test_picture_and_table_point_at_each_other(report):
    page, edges = report("node"), result("node").edges
    page.click("#rows tr >> nth=1")
    title = page.text_content(".handle.picked title")
    assert title.startswith(f"{edges['source'][1]}{DASH}{edges['target'][1]}:")

    # An edge that the filters hide is brought into the table.
    click_on(page, ".handle[data-for=e60]")
    name = f"{edges['source'][60]}{DASH}{edges['target'][60]}"
    assert page.text_content("#rows .picked .name") == name

    page.click("#all")
    click_on(page, ".handle[data-node='33']")
    assert ranks(page) == list(edges.index[(edges["source"] == 33) | (edges["target"] == 33)])


def test_other_tables_light_their_own_edges(report):
    page = report("groups")
    assert column(page, ".name") == ["near", "half"]
    page.fill("#k", "1")
    edges = result("groups").edges
    assert coloured(page) == list(edges.index[edges["group"] == "near"])
    page.click("role=tab[name=/Directed/]")
    assert column(page, ".name") == ["1 \N{RIGHTWARDS ARROW} 2"]
    assert coloured(page) == list(edges.index[edges["target"] == 2])


def test_a_node_in_the_picture_finds_its_row(report):
    page, nodes = report("nodes only"), result("nodes only").nodes
    click_on(page, ".handle[data-for=n2]")
    assert page.text_content("#rows .picked .name") == str(nodes["node"][2])


def test_every_edge_of_a_hub_can_be_reached(report):
    page, edges = report("hub"), result("hub").edges
    names = [f"{e.source}{DASH}{e.target}" for e in edges.itertuples()]
    assert f"36 leading of {len(edges)} edges" in page.inner_text("figcaption")
    page.fill("#search", names[-1].replace(DASH, " - "))
    assert len(edges) - 1 in ranks(page)
    page.click("#rows tr >> nth=-1")
    assert "not in the picture" in page.inner_text("#detail")
    page.click("#all")
    seen = column(page, ".name")
    while page.is_enabled("#next"):
        page.click("#next")
        seen += column(page, ".name")
    assert seen == names


def test_names_stay_text(report):
    page = report("awkward", title=AWKWARD[0], class_names=[AWKWARD[0]])
    shown = [name.replace("\n", " ") for name in AWKWARD]
    assert column(page, ".name") == [f"{shown[0]}{DASH}{name}" for name in shown[1:]]
    assert set(shown) <= set(page.locator(".drawing text").all_text_contents())
    assert page.title() == page.inner_text("h1") == AWKWARD[0]
    assert page.locator("img").count() == 0


def test_the_recipe_gives_the_result_again(open_page):
    graph = sg.Graph(KARATE)
    exp = explain(_classifier, graph, 3, hops=1, returns="logits", scale="margin", rng=None)
    scope = {"model": _classifier, "graph": graph}
    exec(open_page(exp.to_html()).inner_text("#recipe"), scope)
    assert scope["exp"].edges.equals(exp.edges)


@pytest.mark.parametrize("name", [n for n in MAKERS if n not in ("node", "hub", "long chain")])
def test_every_result_fits_a_phone_and_every_tab_has_its_rows(report, name):
    page, exp = report(name, width=390), result(name).for_output()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator(".warning").count() == len(exp.warnings)
    tables = ["groups", "edges", "directed_edges", "nodes", "features", "interactions"]
    effects = [
        getattr(exp, table)["coef"] for table in tables if table in result_of(exp).analysis.tables
    ]
    tabs = page.locator("#tabs button").all()
    for tab, coef in zip(tabs, filter(len, effects), strict=True):
        tab.click()
        if page.is_visible("#all"):
            page.click("#all")
        assert column(page, ".effect") == [text.signed(value) for value in coef[:50]]


def test_without_scripts_the_leading_rows_remain(open_page):
    page = open_page(result("node").to_html(k=4), java_script_enabled=False)
    assert page.locator("#still tbody tr").count() == 4
    assert page.is_visible(".drawing")
    assert not page.is_visible("#controls")


def test_the_notebook_form_has_no_script_and_leaves_its_page_alone(open_page):
    around = "<meta charset=utf-8><table id=theirs><tr><td>x</table>"
    page = open_page(around + result("awkward")._repr_html_())
    assert page.locator("script, img").count() == 0
    assert page.locator(".sg tbody tr").count() == 7
    assert page.locator("#theirs td").evaluate("td => getComputedStyle(td).padding") == "1px"
