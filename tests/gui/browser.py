"""Debian's Chromium, and the workbench as a user handles it."""

import shutil
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import expect, sync_playwright

LAPTOP = {"width": 1366, "height": 768}

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

_CENTRES = """(canvas, [rows, cols]) => {
  const { width, height } = canvas;
  const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
  return Array.from({ length: rows * cols }, (_, k) => {
    const y = Math.floor((Math.floor(k / cols) + 0.5) * height / rows);
    const at = 4 * (y * width + Math.floor((k % cols + 0.5) * width / cols));
    return [...data.slice(at, at + 3)];
  });
}"""


@contextmanager
def chromium():
    path = shutil.which("chromium")
    assert path, "chromium is not on PATH; scripts/system-tools.sh installs it"
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        yield browser
        browser.close()


class Workbench:
    def __init__(self, browser, url):
        # With reduced motion, the page waits at time 0 instead of starting by itself.
        self.page = browser.new_page(viewport=LAPTOP, reduced_motion="reduce")
        self.errors, self.requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(url)
        expect(self["die-status"]).to_contain_text("wrong pixel")

    def __getitem__(self, name):
        return self.page.locator(f'[id="{name}"]')

    @property
    def shape(self):
        return tuple(map(int, self["size"].input_value().split("x")))

    def resize(self, size):
        with self.page.expect_response("**/api/compile"):
            self["size"].fill(size)
            self["size"].press("Enter")
        self.drawn()

    def choose(self, name, option):
        with self.page.expect_response("**/api/compile"):
            self[name].select_option(option)

    def speed(self, taus_a_second):
        self["speed"].fill(f"{np.log10(taus_a_second):.2g}")

    def drag(self, grid, *cells):
        box, (rows, cols) = self[grid].bounding_box(), self.shape
        for index, (row, col) in enumerate(cells):
            x, y = (col + 0.5) / cols * box["width"], (row + 0.5) / rows * box["height"]
            self.page.mouse.move(box["x"] + x, box["y"] + y)
            if not index:
                self.page.mouse.down()
        self.page.mouse.up()

    def run_to_end(self):
        self.speed(100)
        self["run"].click()
        self.finished()

    def finished(self):
        self.drawn()
        expect(self["run"]).to_have_text("Run again")

    def drawn(self):
        self.page.evaluate("new Promise(requestAnimationFrame)")

    def colours(self, grid):
        """Red, green and blue at the centre of each cell, as the canvas shows them."""
        self.drawn()
        return np.reshape(self[grid].evaluate(_CENTRES, list(self.shape)), (*self.shape, 3))

    def black(self, grid):
        return self.colours(grid)[..., 1] < 100

    def crossed(self):
        red, green, blue = np.moveaxis(self.colours("die"), -1, 0)
        return (red > 200) & (green < 190) & (blue < 100)
