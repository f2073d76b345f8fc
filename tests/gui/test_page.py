"""The page in Chromium. Expected images come from scipy.ndimage, and are read off the canvases."""

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy import ndimage

import cennkit
from cennkit.gui.server import serving
from tests.gui.browser import LAPTOP, Workbench, chromium

CORNERS = [(2, 2), (2, 8), (8, 8), (8, 2), (2, 2)]
RING = np.zeros((12, 12), bool)
RING[2:9, 2:9] = True
RING[3:8, 3:8] = False
FILLED = ndimage.binary_fill_holes(RING)


@pytest.fixture(scope="module")
def opened():
    with serving() as url, chromium() as browser:
        yield browser, url


@pytest.fixture
def bench(opened):
    browser, url = opened
    bench = Workbench(browser, url)
    yield bench
    bench.page.close()
    assert not bench.errors
    assert all(address.startswith((url, "blob:")) for address in bench.requests)


def draw_ring(bench):
    bench.resize("12x12")
    bench.choose("pattern", "white")
    bench.drag("input", *CORNERS)


def pause_in_mid_run(bench):
    bench["reset"].click()
    for time in ("0.10", "0.20", "0.30"):
        bench["step"].click()
        expect(bench["clock"]).to_have_text(f"t = {time} τ")


def test_a_drawn_ring_is_filled_on_both_arrays_and_answers_to_edits_in_mid_run(bench):
    draw_ring(bench)
    assert np.array_equal(bench.black("input"), RING)
    bench.run_to_end()
    assert np.array_equal(bench.black("ideal"), FILLED)
    assert np.array_equal(bench.black("die"), FILLED)
    expect(bench["die-status"]).to_contain_text("No wrong pixels")
    red, _, blue = np.moveaxis(bench.colours("ideal").astype(int), -1, 0)
    assert (red > blue + 15)[FILLED].all()
    assert (blue > red + 15)[~FILLED].all()

    # One white state inside the hole drains it, and the die, which was not touched, fills it.
    pause_in_mid_run(bench)
    bench.page.get_by_label("Output", exact=True).check()
    assert bench.black("ideal")[5, 5]
    bench.drag("ideal", (5, 5))
    assert not bench.black("ideal")[5, 5]
    bench.run_to_end()
    assert np.array_equal(bench.black("ideal"), RING)
    assert np.array_equal(bench.black("die"), FILLED)

    # A gap in the input, made while the clock runs, lets the white wave in on both.
    bench["reset"].click()
    bench.speed(0.32)
    bench["run"].click()
    expect(bench["ideal-status"]).to_have_text("Running")
    bench.drag("input", (8, 5))
    expect(bench["ideal-status"]).to_contain_text("after an edit in mid-run")
    bench.speed(100)
    bench.finished()
    gapped = RING.copy()
    gapped[8, 5] = False
    assert np.array_equal(bench.black("ideal"), gapped)
    assert np.array_equal(bench.black("die"), gapped)


def test_the_race_marks_the_pixels_that_the_gmc_backend_gets_wrong(bench):
    bench.choose("demo", "A race that mismatch decides")
    with bench.page.expect_response("**/api/compile"):
        bench["guide-next"].click()
    image = bench.black("input")
    majority = cennkit.Template(A=[[0, 1, 0], [1, 2, 1], [0, 1, 0]], state="input")
    ideal = cennkit.connect("ideal").run(majority, image).output
    for seed in (0, 1):
        if seed:
            bench["new-die"].click()
        bench.speed(100)
        bench.finished()
        wrong = cennkit.connect("gmc", seed=seed).run(majority, image, exact=True).output != ideal
        assert wrong.any()
        assert np.array_equal(bench.crossed(), wrong)
        expect(bench["die-status"]).to_contain_text(f"{wrong.sum()} wrong pixels")
    bench["guide-next"].click()
    expect(bench["refusal"]).to_contain_text("depends on a race")


def test_a_program_of_two_passes_shows_each_with_its_bits(bench):
    bench.choose("library", "edges-8")
    image = bench.black("input")
    expect(bench["robustness"]).to_contain_text("5.6%")  # 1/18
    expect(bench["die-status"]).to_have_text("Pass 1 of 2")
    bench.run_to_end()
    edges = image & ~ndimage.binary_erosion(image, np.ones((3, 3)))
    assert np.array_equal(bench.black("die"), edges)
    passes = cennkit.compile(cennkit.load_template("edges-8")).passes
    expect(bench.page.get_by_role("radio", name="Pass 2")).to_be_checked()
    for number, one in enumerate(passes, 1):
        bench.page.get_by_role("radio", name=f"Pass {number}").check()
        bits = bench.page.locator("#registers code").all_text_contents()
        assert [int(word, 2) for word in bits] == one.codes[0].tolist()


def test_a_bad_value_gets_a_message_as_text_beside_its_field_until_it_is_mended(bench):
    markup = "<img src=x onerror=alert(1)>"
    for name, bad, words in [("A.c", markup, markup), ("seed", "-1", "whole number")]:
        good = bench[name].input_value()
        bench[name].fill(bad)
        message = bench[f"{name}-message"]
        expect(message).to_contain_text(words)
        assert not message.locator("*").count()
        field, box = bench[name].bounding_box(), message.bounding_box()
        assert 0 <= box["y"] - field["y"] - field["height"] < 12
        assert 0 <= box["x"] <= LAPTOP["width"] - box["width"]
        expect(bench["run"]).to_be_disabled()
        bench[name].fill(good)
        expect(message).to_have_count(0)
        expect(bench["run"]).to_be_enabled()
    bench["size"].fill("999x2")
    bench["size"].press("Enter")
    expect(bench["size-message"]).to_contain_text("up to 256x256")


def test_an_image_is_loaded_edited_by_keyboard_and_saved(bench, tmp_path):
    cennkit.save_image(tmp_path / "ring.txt", RING[:, :10])
    with bench.page.expect_file_chooser() as chooser:
        bench["load-input"].click()
    chooser.value.set_files(tmp_path / "ring.txt")
    expect(bench["size"]).to_have_value("12x10")
    for key in ("ArrowDown", "Space", "p"):
        bench["input"].press(key)
    expect(bench.page.get_by_label("Remove the probe at row 1, column 0")).to_be_visible()
    bench.run_to_end()
    expected = FILLED[:, :10].copy()
    expected[1, 0] = True
    for name in ("save-ideal", "save-die"):
        with bench.page.expect_download() as download:
            bench[name].click()
        assert np.array_equal(cennkit.load_image(download.value.path()) > 0, expected)


def test_the_ideal_array_runs_on_while_a_compile_takes_its_time(bench):
    held = []
    bench.page.route("**/api/compile", lambda route: held.append(route))
    bench["new-die"].click()
    bench.speed(100)
    bench["run"].click()
    expect(bench["ideal-status"]).to_have_text("Output final")
    expect(bench["die-status"]).to_have_text("Compiling…")
    held[-1].continue_()
    bench.finished()
    assert np.array_equal(bench.black("die"), ndimage.binary_fill_holes(bench.black("input")))


def test_every_control_is_named_and_in_view_on_a_laptop(bench):
    strays = bench.page.evaluate(
        """[...document.querySelectorAll("button, select, input, canvas[role]")]
        .filter((control) => control.checkVisibility())
        .filter((control) => {
          const { right, bottom } = control.getBoundingClientRect();
          const named = control.ariaLabel || control.labels?.length
            || control.matches("button:not(:empty)");
          return !named || right > innerWidth || bottom > innerHeight;
        }).map((control) => control.outerHTML)"""
    )
    assert not strays
    page = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
    assert bench.page.evaluate(page) == list(LAPTOP.values())
