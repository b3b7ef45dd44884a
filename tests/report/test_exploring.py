"""The report's controls, by mouse and by keyboard alone, in each browser and at each width."""

import csv
import io
import xml.etree.ElementTree as ET

import pytest

from surrograph._report import text
from tests.report.readers import DOWN, STOPS, TAB, Keyboard
from tests.report.results import AWKWARD, result

DASH, ARROW = " \N{EN DASH} ", " \N{RIGHTWARDS ARROW} "


def names(table, joint=DASH):
    return [f"{row.source}{joint}{row.target}" for row in table.itertuples()]


def row_of(reader, rank):
    return int(reader.each("#rows tr", "one.dataset.row")[reader.ranks().index(rank)])


def test_tab_passes_every_control_once_and_arrows_move_between_rows(screen):
    reader = Keyboard(screen.browser, screen.width)
    reader.open("exact")
    reader.value("(window.seen = [], onkeyup = () => seen.push(document.activeElement), 0)")
    reader.keys(TAB * reader.value(f"{STOPS}.length"))
    assert reader.value(f"{STOPS}.every((one, i) => one === seen[i])")
    reader.reach("#rows button")
    reader.keys(DOWN * 2)
    assert reader.value("document.activeElement.textContent") == reader.names()[2]


def test_the_picture_shows_the_rows_of_whichever_table_is_open(reader):
    reader.open("node", "k=2")
    assert reader.drawn() == reader.rows() and not reader.each(".arrow")
    reader.press("[data-table=directed_edges]")
    reader.write("#k", "4")
    rows = result("node").directed_edges.head(4)
    assert reader.names() == names(rows, ARROW)
    assert reader.drawn() == reader.rows() and len(reader.each(".arrow")) == 4
    for rank, edge in enumerate(rows.itertuples()):
        colour, *start = reader.each(
            f"#drawing [data-row='{row_of(reader, rank)}']",
            "[one.getAttribute('stroke'), one.getPointAtLength(0).x, one.getPointAtLength(0).y]",
        )[0]
        red, _, blue = map(int, colour[4:-1].split(",")) if edge.qvalue < 0.05 else (0, 0, 0)
        assert edge.qvalue >= 0.05 or (red > blue) == (edge.coef > 0)
        source = "['x', 'y'].map(axis => +one.getAttribute(axis))"
        assert start == pytest.approx(reader.each(f"[data-of='{edge.source}']", source)[0], abs=0.1)


def test_a_search_finds_that_node_or_that_edge_and_the_picture_draws_it(reader):
    edges = result("numbered hub").edges
    reader.open("numbered hub", "k=25")
    reader.write("#find", "30")
    assert reader.names() == names(edges.query("source == 30 or target == 30"))
    assert reader.text("#chips") == "Search: node 30"
    last = edges.iloc[-1]
    reader.write("#find", f"{last.target}-{last.source}")
    assert reader.ranks() == [len(edges) - 1] and reader.drawn() == reader.rows()
    assert {str(last.source), str(last.target), "1"} <= set(reader.each("#drawing text"))


def test_filters_stay_in_sight_until_they_are_lifted(reader):
    edges = result("node").edges
    clear = edges.query("qvalue <= 0.01")
    reader.open("node", "k=4")
    reader.choose("#only", 0.01)
    reader.press("#all")
    assert reader.ranks() == list(clear.index[:25])
    node = int(clear["source"].iloc[0])
    reader.list_edges_at(node)
    at_node = edges.query("source == @node or target == @node")
    assert reader.ranks() == list(at_node.query("qvalue <= 0.01").index)
    assert reader.each(".chip") == [
        "Only those with q \N{LESS-THAN OR EQUAL TO} 0.01",
        f"At node {node}",
    ]
    reader.press("#lift-only")
    assert reader.ranks() == list(at_node.index)
    assert reader.each("#only", "one.value") == ["all"]


def test_picture_and_table_select_each_other(reader):
    reader.open("exact")
    lit = "[data-glow][opacity='0.6']"
    reader.press("#rows tr:nth-child(2) button")
    assert reader.each(lit, "+one.dataset.glow") == [row_of(reader, 1)]
    assert f"Edge 1{DASH}2 is number 2 in importance" in reader.text("#detail")
    reader.pick_in_picture(row_of(reader, 2))
    assert reader.each("#rows .picked .name") == [f"0{DASH}4"]


def test_zoom_sort_and_pages_are_kept_in_the_url(reader):
    where = "[one.dataset.node, one.getBBox().x * one.getScreenCTM().a + one.getScreenCTM().e]"

    def places():
        return [x for _, x in sorted(reader.each("#drawing [data-node]", where))]

    reader.open("node", "k=28")
    before = places()
    reader.zoom_in()
    zoomed = places()
    assert max(zoomed) - min(zoomed) == pytest.approx(1.6 * (max(before) - min(before)), abs=1)
    reader.pan_right()
    assert [a - b for a, b in zip(zoomed, places(), strict=True)] == pytest.approx([60] * 34, abs=1)
    reader.press("#sort-name")
    reader.press("#next")
    assert reader.names() == names(result("node").edges.sort_values(["source", "target"]))[25:28]
    seen, spots = reader.text("#live"), places()
    reader.browser.reload()
    assert reader.text("#live") == seen and places() == pytest.approx(spots, abs=1)
    reader.press("[data-zoom='0']")
    assert places() == pytest.approx(before)


def test_class_and_scale_switch_the_words_and_the_numbers(reader):
    reader.open("node")
    reader.choose("#output", 2)
    reader.choose("#scale", "margin")
    other = result("node").for_output(2).refit(scale="margin")
    assert reader.each("#rows .effect") == [text.signed(coef) for coef in other.edges["coef"][:10]]
    assert reader.names() == names(other.edges.head(10))
    assert "the log-odds of class 2" in reader.text(".lede")
    assert text.number(other.prediction) in reader.text(".tiles")


def test_a_picked_row_goes_when_a_search_or_filter_excludes_it(reader):
    reader.open("exact")
    reader.press("#rows tr:nth-child(4) button")
    assert reader.each("#rows .picked .name") == [f"2{DASH}3"]
    reader.choose("#only", "matters")
    assert len(reader.names()) == 3 and reader.drawn() == reader.rows()
    assert not reader.text("#detail")
    reader.press("#rows tr:nth-child(1) button")
    reader.write("#find", "4")
    assert reader.names() == [f"0{DASH}4"] and reader.drawn() == reader.rows()


def test_downloads_keep_a_users_text_as_text(reader):
    reader.open("awkward")
    shown = [name.replace("\n", " ") for name in AWKWARD]
    saved = reader.browser.download("edges.csv", lambda: reader.press("#csv"))
    rows = list(csv.DictReader(io.StringIO(saved.decode("utf-8-sig"))))
    assert [row["target"] for row in rows] == ["'" * (n[0] in "=-") + n for n in shown[1:]]
    edges = result("awkward").edges
    assert [float(row["coef"]) for row in rows] == pytest.approx(list(edges["coef"]), rel=5e-3)
    assert [int(row["edge_id"]) for row in rows] == list(edges["edge_id"])
    drawing = ET.fromstring(
        reader.browser.download("explanation.svg", lambda: reader.press("#svg"))
    )
    assert set(shown) <= {label.text for label in drawing.findall(".//{*}text")}
    assert not drawing.findall(".//{*}img") + drawing.findall(".//{*}script")
