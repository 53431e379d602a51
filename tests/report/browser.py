"""A report in headless Chromium, used as a person would: by mouse and keyboard."""

import csv
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.debian import require


@contextmanager
def running_chromium():
    program = shutil.which("chromium")
    require("chromium", program)
    # No name resolves, so not even a fault in the page can reach a tile server.
    flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


class Report:
    def __init__(self, context):
        self.page = context.new_page()
        self.errors = []
        self.requests = []
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("request", lambda sent: sent.url.startswith("http") and self.requests.append(sent.url))

    def open(self, path):
        self.page.goto(path.as_uri())
        self.page.wait_for_selector("body.is-ready")
        return self

    def text(self, selector):
        return self.page.locator(selector).all_text_contents()

    def rows(self, title):
        """The cells of the tables on one card."""
        rows = self.page.locator(f".card:has(h2:text-is('{title}')) tr").all()
        return [[cell for cell in row.locator("th, td").all_text_contents() if cell] for row in rows]

    def point_at(self, share):
        """Moves to that share of the timeline's width."""
        box = self.page.locator("#surface").bounding_box()
        self.page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)

    def drag(self, first, last):
        self.point_at(first)
        self.page.mouse.down()
        self.point_at(last)
        self.page.mouse.up()

    def label(self, first, last, name):
        self.drag(first, last)
        self.page.fill("#new-label", name)
        self.page.keyboard.press("Enter")

    def save(self, folder):
        with self.page.expect_download() as started:
            self.page.click("#save")
        path = folder / started.value.suggested_filename
        started.value.save_as(path)
        self.page.click("#saved button")
        return path

    def saved_rows(self, folder):
        with self.save(folder).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))[1:]

    def painted(self, pane, colour):
        """The columns of a map layer's pixels that have an RGB colour, as shares of its width."""
        return self.page.evaluate(
            """async ([pane, colour]) => {
                await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
                const canvas = document.querySelector(`.leaflet-${pane}-pane canvas`);
                const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
                const columns = new Set();
                for (let i = 0; i < data.length; i += 4) {
                    if (data[i + 3] > 100 && colour.every((part, j) => Math.abs(data[i + j] - part) < 4)) {
                        columns.add((i / 4) % canvas.width);
                    }
                }
                return [...columns].sort((a, b) => a - b).map((x) => x / canvas.width);
            }""",
            [pane, list(bytes.fromhex(colour[1:]))],
        )
