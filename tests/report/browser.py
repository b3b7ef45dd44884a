"""Headless Chromium and Firefox behind one driver, for tests, benchmarks and screenshots."""

import base64
import os
import shutil
import time
from pathlib import Path

PROGRAMS = {
    "chromium": (("chromium", "chromium-browser", "google-chrome"), "chromedriver"),
    "firefox": (("firefox-esr", "firefox"), "geckodriver"),
}
_CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
]
_READY = """document.readyState === "complete"
    && !(document.querySelector("#data") && document.querySelector("#still"))"""
# Runs before a page's own scripts. A request that the page's policy blocks shows only here.
_WATCH = """() => {
    window.trouble = [];
    addEventListener("error", (event) => trouble.push(`${event.message}\\n${event.error?.stack}`));
    addEventListener("unhandledrejection", (event) => trouble.push(`${event.reason}`));
    addEventListener("securitypolicyviolation", (event) => trouble.push(event.blockedURI));
}"""


def lacking(name):
    """What must be installed before this browser can be driven, if anything."""
    browsers, driver = PROGRAMS[name]
    if not any(map(shutil.which, browsers)):
        return browsers[0]
    return None if shutil.which(driver) else driver


def _launch(name, downloads):
    from selenium import webdriver

    browsers, driver = PROGRAMS[name]
    if name == "chromium":
        options, start, service = (
            webdriver.ChromeOptions(),
            webdriver.Chrome,
            webdriver.ChromeService,
        )
        root = hasattr(os, "geteuid") and os.geteuid() == 0
        for flag in _CHROMIUM_FLAGS + ["--no-sandbox"] * root:
            options.add_argument(flag)
        allowed = {"profile.default_content_setting_values.automatic_downloads": 1}
        options.add_experimental_option(
            "prefs", {"download.default_directory": downloads} | allowed
        )
    else:
        options, start = webdriver.FirefoxOptions(), webdriver.Firefox
        service = webdriver.FirefoxService
        options.add_argument("-headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", downloads)
        options.set_preference("browser.download.alwaysOpenPanel", False)
        options.set_preference("browser.download.viewableInternally.enabledTypes", "")
    options.binary_location = next(filter(None, map(shutil.which, browsers)))
    options.enable_bidi = True
    # With both paths given, Selenium downloads nothing.
    return start(options, service(shutil.which(driver)))


class Browser:
    """One tab, whose pages and downloads lie in `folder`."""

    def __init__(self, name, folder):
        self.folder, self.size = Path(folder), None
        self.driver = _launch(name, str(folder))
        self.driver.script.pin(_WATCH)
        self._opened = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def open(self, html, width=1280, height=1000, view=""):
        """Show `html` from a file, with `view` after the # of its URL."""
        self._opened += 1
        (file := self.folder / f"{self._opened}.html").write_text(html, encoding="utf-8")
        self.resize(width, height)
        self.driver.get(file.as_uri() + f"#{view}" * bool(view))
        # Given a URL with a #, Firefox may answer before it has loaded the page.
        self.wait(f"location.pathname.endsWith('/{file.name}') && {_READY}")
        return self

    def reload(self):
        self.driver.refresh()
        self.wait(_READY)

    def go_to(self, view):
        """Change what follows the # of the URL, as a link within the page would."""
        self.value(
            "new Promise(done => { onhashchange = () => done(); location.hash = arguments[0]; })",
            view,
        )

    def resize(self, width, height=1000):
        if (size := {"width": width, "height": height}) != self.size:
            self.size, tab = size, self.driver.current_window_handle
            self.driver.browsing_context.set_viewport(tab, viewport=size)

    def value(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def wait(self, expression):
        _until(lambda: self.value(f"window.trouble?.length || ({expression})"), expression)

    def check(self):
        """The page has had no error, and has asked for nothing."""
        found = self.value("[...trouble, ...performance.getEntriesByType('resource')]")
        assert not found, found

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def each(self, selector, expression="one.textContent"):
        """The value of an expression in `one`, for every element that fits."""
        everything = "[...document.querySelectorAll(arguments[0])]"
        return self.value(f"{everything}.map(one => {expression})", selector)

    def text(self, selector):
        """What is visible of the elements that fit."""
        return " ".join(self.each(selector, "one.checkVisibility() ? one.innerText : ''")).strip()

    def download(self, name, start):
        """The bytes of the file that `start` has the page save."""
        (file := self.folder / name).unlink(missing_ok=True)
        start()
        _until(lambda: file.exists() and file.stat().st_size, name)
        return file.read_bytes()

    def printed(self):
        """The page as a PDF file."""
        from selenium.webdriver.common.print_page_options import PrintOptions

        (file := self.folder / "printed.pdf").write_bytes(
            base64.b64decode(self.driver.print_page(PrintOptions()))
        )
        return file

    def screenshot(self, path, down_to=None):
        """The whole page, or its top as far as the end of an element."""
        bottom = self.each(down_to or "body", "one.getBoundingClientRect().bottom + scrollY")[0]
        self.resize(self.size["width"], int(bottom) + 14)
        self.value("new Promise(done => requestAnimationFrame(done))")
        self.driver.save_screenshot(str(path))


def _until(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.02)
