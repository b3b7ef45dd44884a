"""Readers of a page, with a mouse or with only a keyboard, and the fixtures that give them."""

import json
from functools import cache
from importlib.resources import files
from importlib.util import find_spec

import pytest

from tests.report.browser import PROGRAMS, Browser, lacking
from tests.report.results import checked, result

WIDTHS = {"desktop": 1280, "phone": 390}
TAB, ENTER, SHIFT, CONTROL, BACKSPACE = "\ue004", "\ue007", "\ue008", "\ue009", "\ue003"
UP, RIGHT, DOWN = "\ue013", "\ue014", "\ue015"
STOPS = """[...document.querySelectorAll('a, button, input, select, summary, [tabindex="0"]')]
    .filter(one => one.checkVisibility())"""


@cache
def page(name):
    exp = result(name)
    return exp.to_html(sanity=checked(exp) if name == "several models" else None)


class Screen:
    """A browser's tab at one width."""

    def __init__(self, browser, width):
        self.browser, self.width = browser, width
        self.each, self.text, self.value = browser.each, browser.text, browser.value

    def open(self, name, view=""):
        """A result's page by its name, or any HTML."""
        self.browser.open(name if "<" in name else page(name), self.width, 900, view)

    def actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.browser.driver, duration=0)

    def names(self):
        return self.each("#rows .name")

    def ranks(self):
        return [int(rank.replace(",", "")) - 1 for rank in self.each("#rows .rank")]

    def rows(self, selector="#rows tr"):
        return {int(row) for row in self.each(selector, "one.dataset.row")}

    def drawn(self):
        return self.rows("#drawing [data-row]")

    def violations(self):
        """What axe-core finds serious or critical."""
        axe = files("axe_playwright_python").joinpath("axe.min.js").read_text(encoding="utf-8")
        script = "Object.assign(document.createElement('script'), {text: arguments[0]})"
        self.value(f"document.head.append({script})", axe)
        found = self.value(
            "axe.run({resultTypes: ['violations'], preload: false})"
            ".then(all => JSON.stringify(all.violations))"
        )
        return [
            (one["id"], [node["failureSummary"] + node["html"] for node in one["nodes"][:2]])
            for one in json.loads(found)
            if one["impact"] in ("serious", "critical")
        ]


class Mouse(Screen):
    def press(self, selector):
        self.each(selector, "one.scrollIntoView({block: 'center'})")
        self.browser.find(selector).click()

    def write(self, selector, words):
        self.press(selector)
        self._replace_text(words)

    def choose(self, selector, value):
        self.browser.find(f"{selector} [value='{value}']").click()

    def point(self, shape):
        """Actions that have moved to the middle of a line in the picture, or of a node."""
        x, y = self.each(
            f"#drawing {shape}",
            """{
                one.scrollIntoView({block: "center"});
                const box = one.getBBox();
                const middle = new DOMPoint(box.x + box.width / 2, box.y + box.height / 2);
                const along = one.getPointAtLength(0.6 * one.getTotalLength());
                const on = one.dataset.node ? middle : along;
                const {x, y} = on.matrixTransform(one.getScreenCTM());
                return [Math.round(x), Math.round(y)];
            }""",
        )[0]
        actions = self.actions()
        actions.w3c_actions.pointer_action.move_to_location(x, y)
        actions.w3c_actions.key_action.pause()
        return actions

    def pick_in_picture(self, row):
        self.point(f"[data-row='{row}']").click().perform()

    def list_edges_at(self, node):
        self.point(f"[data-node='{node}']").click().perform()

    def zoom_in(self):
        self.press("[aria-label='Zoom in']")

    def pan_right(self):
        self.each("#drawing", "one.scrollIntoView({block: 'center'})")
        drawing = self.browser.find("#drawing")
        self.actions().drag_and_drop_by_offset(drawing, -60, 0).perform()

    def _replace_text(self, words):
        everything = self.actions().key_down(CONTROL).send_keys("a").key_up(CONTROL)
        everything.send_keys(words or BACKSPACE).perform()


class Keyboard(Mouse):
    """Gets everywhere by Tab, and never moves the pointer."""

    def reach(self, selector):
        steps = self.value(
            f"""((stops, here) => {{
                const goal = stops.indexOf(document.querySelector(arguments[0]));
                const before = stops.filter(one => one.compareDocumentPosition(here) === 4).length;
                return goal - before + (goal >= before && !stops.includes(here));
            }})({STOPS}, document.activeElement)""",
            selector,
        )
        actions = self.actions()
        if steps < 0:
            actions.key_down(SHIFT)
        actions.send_keys(TAB * abs(steps)).key_up(SHIFT).perform()
        assert self.value("document.activeElement.matches(arguments[0])", selector)

    def keys(self, keys):
        self.actions().send_keys(keys).perform()

    def press(self, selector):
        self.reach(selector)
        self.keys(" " if self.value("document.activeElement.type") == "checkbox" else ENTER)

    def write(self, selector, words):
        self.reach(selector)
        self._replace_text(words)

    def choose(self, selector, value):
        self.reach(selector)
        steps = self.each(f"{selector} option", "one.value").index(str(value))
        steps -= self.value("document.activeElement.selectedIndex")
        self.keys(DOWN * steps + UP * -steps)

    def pick_in_picture(self, row):
        self.reach("#drawing")
        for _ in self.drawn():
            if self.rows("#rows .picked") != {row}:
                self.keys(ENTER)

    def list_edges_at(self, node):
        """By way of a listed edge that starts there."""
        rank = next(i for i, name in enumerate(self.names()) if name.split()[0] == str(node))
        self.press(f"#rows tr:nth-child({rank + 1}) button")
        self.press("#end-0")

    def zoom_in(self):
        self.reach("#drawing")
        self.keys("+")

    def pan_right(self):
        self.reach("#drawing")
        self.keys(RIGHT)


@pytest.fixture(scope="session", params=PROGRAMS)
def browser(request, missing, tmp_path_factory):
    name = request.param
    for module in ("selenium", "axe_playwright_python"):  # the latter holds axe-core
        if find_spec(module) is None:
            missing(f"{module} is not installed")
    if program := lacking(name):
        # Debian has no geckodriver, so not every machine can drive Firefox.
        (pytest.skip if name == "firefox" else missing)(f"{program} is not on PATH")
    with Browser(name, tmp_path_factory.mktemp(name)) as running:
        yield running


@pytest.fixture(params=WIDTHS)
def screen(request, browser):
    """The test fails if the page has had an error, or has asked for anything."""
    yield Mouse(browser, WIDTHS[request.param])
    browser.check()


@pytest.fixture(params=[Mouse, Keyboard], ids=["mouse", "keyboard"])
def reader(request, screen):
    return request.param(screen.browser, screen.width)
