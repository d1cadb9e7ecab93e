"""The page in Chromium, driven with a mouse as a reader would."""

import base64
import io
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray
from PIL import Image
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
FLAGS += " --disable-component-update"
RESTORE = "mode=restore data=file solver=tnn solver.max_iter=20"
FILLED = (86, 180, 233)
HOSTILE = "</script><img src=x onerror=alert(1)>$x$"
EXPERIMENT = """name: wide
title: Wide
common: data=file data.path=smooth.npy sampling=bernoulli sampling.rate=0.4,0.5,0.6,0.7,0.8,0.9 noise=none
methods: {Skips: solver=ircur, Median: solver=median, TNN: solver=tnn, HaLRTC: solver=halrtc}
scores: [psnr, rse, ssim]
columns: sampling.rate
"""


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS.split()).new_page()
        page.set_default_timeout(20_000)
        yield page


@pytest.fixture
def browse(tab):
    """Opens a folder's page, and requires that it raises no error and asks for no other file."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "request": lambda request: request.url.endswith(".html") or faults.append(request.url),
    }

    def open_page(folder, width=1100):
        tab.emulate_media(media="screen")
        tab.set_viewport_size({"width": width, "height": 1200})
        tab.goto((folder / "report.html").as_uri())
        return settled(tab)

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


def settled(page):
    page.wait_for_function("() => [...document.querySelectorAll('section')].every(each => each.ariaBusy == 'false')")
    return page


def point(page, selector, across, down):
    """At a share of the first such element's width and height. Returns what the page then reads out."""
    target = page.locator(selector).first
    box = target.bounding_box()
    target.hover(position={"x": across * box["width"], "y": down * box["height"]})
    return page.locator(".readout").first.inner_text().replace("−", "-")


def drag(page, selector, *way):
    """Through these offsets from the first such element's middle."""
    page.locator(selector).first.hover()
    box = page.locator(selector).first.bounding_box()
    page.mouse.down()
    for across, down in way:
        page.mouse.move(box["x"] + box["width"] / 2 + across, box["y"] + box["height"] / 2 + down, steps=3)
    page.mouse.up()


def pixels(page, label):
    address = page.locator(f"canvas[aria-label='{label}']").evaluate("canvas => canvas.toDataURL()")
    return picture_in(base64.b64decode(address.partition(",")[2]))


def picture_in(png):
    return np.array(Image.open(io.BytesIO(png)).convert("RGB"))


def share_of(colour, picture):
    return (picture == colour).all(axis=-1).mean()


def value_and_width(text):
    return map(float, re.search(r"(\S+) ± (\S+?),? ", text).groups())


@pytest.fixture
def sea(run):
    """Ten days whose latitudes rise, with clouds mostly on the last three, and the run that restored them."""
    day, lat, lon = np.ogrid[:10, :16, :20]
    values = 15 + lat / 4 + np.sin(lon / 4 + day / 3)
    for number, rows in enumerate([2, 1, 3, 2, 4, 3, 2, 9, 8, 7]):
        values[number, number % 4 : number % 4 + rows, 3 + number : 9 + number] = np.nan
    coordinates = {
        "time": pd.date_range("2017-05-14", periods=10),
        "lat": ("lat", 34 + np.arange(16) / 4, {"units": "degrees North"}),
        "lon": ("lon", -6 + np.arange(20) / 4, {"units": "degrees East"}),
    }
    xarray.DataArray(values, coordinates, list(coordinates), "SST", {"units": "degree Celsius"}).to_netcdf("sea.nc")
    return run(f"{RESTORE} data.path=sea.nc")


@pytest.fixture
def tower(run):
    """A logger's record with a row of units and 15% gaps, and the run that restored it."""
    rng, hours = np.random.default_rng(0), np.arange(600)
    values = np.sin(hours[:, None] / 4 + np.arange(9)) * [1000, *[1] * 8] + rng.normal(size=(600, 9)) * 0.05
    values[rng.random(values.shape) < 0.15] = np.nan
    names = [("Rg", "W/m2"), ("Tair", "degC"), (HOSTILE, "m"), *((f"v{n}", "m") for n in range(6))]
    frame = pd.DataFrame(values.round(3), columns=pd.MultiIndex.from_tuples(names))
    frame.insert(0, ("time", "-"), pd.date_range("2020-01-01", periods=600, freq="h").strftime("%Y-%m-%d %H:%M"))
    frame.to_csv("tower.csv", index=False)
    return run(f"{RESTORE} data.path=tower.csv data.period=null")


def test_pointing_at_a_fill_gives_its_date_place_value_and_interval_on_a_map_with_north_up(sea, browse):
    page = browse(sea.folder)
    text = point(page, "#layers .window", 12.5 / 20, 1 - 5.5 / 16)
    assert text.startswith("time 2017-05-21 · lat 35.25 °N · lon -3 °E · SST: ") and text.endswith(" °C, filled")
    value, width = value_and_width(text)
    assert value == pytest.approx(sea.array("recovered")[7, 5, 12], abs=width / 100)
    assert width == pytest.approx(sea.array("uncertainty")[7, 5, 12], rel=0.01)
    assert np.array_equal((pixels(page, "Change") == FILLED).all(axis=2), sea.array("flags")[7, ::-1] == 1)
    result = pixels(page, "Result")
    assert result[0, :, 1].min() > result[-1, :, 1].max() and np.ptp(result, axis=2).min() > 20  # Warm, and not grey.
    assert "SST (°C)" in page.inner_text("#layers") and page.inner_text("h1") == "Restore of sea.nc with tnn"


def test_a_restore_opens_on_its_most_changed_slice_and_links_to_no_empty_file(sea, browse):
    page = browse(sea.folder)
    assert page.inner_text("#slice + output") == "2017-05-21 (slice 7)"
    with np.load(*sea.folder.glob("trials/*.npz")) as members:
        assert list(members["featured_numbers"]) == [7, 8, 9]
    links = [unquote(link.get_attribute("href")) for link in page.locator("a").all()]
    assert all(page.locator(link).count() if link[0] == "#" else (sea.folder / link).exists() for link in links)
    names = {Path(link).name for link in links}
    assert "restored.nc" in names and not {"suspects.csv", "slices.csv"} & names
    assert len((sea.folder / "suspects.csv").read_text().splitlines()) == 1


def test_each_variable_has_its_uncertainty_in_its_own_unit(tower, browse):
    page = browse(tower.folder)
    for column, title, unit in ((0, "Rg (W/m2)", "W/m2"), (1, "Tair (°C)", "°C")):
        page.select_option("#variable", label=title)
        reach = re.search(rf"reach ± (\S+) {unit}\.$", page.inner_text("#series-facts"))[1]
        assert float(reach) == pytest.approx(tower.array("uncertainty")[:, column].max(), rel=0.01)
    row = np.flatnonzero(tower.array("flags")[:, 0] == 1)[20]
    value, width = value_and_width(point(page, "#overview .window", (row + 0.5) / 600, 0.5 / 9))
    assert value == pytest.approx(tower.array("recovered")[row, 0], abs=width / 100)
    assert width == pytest.approx(tower.array("uncertainty")[row, 0], rel=0.01)


def test_one_variable_can_be_followed_through_time_and_its_name_stays_text(tower, browse):
    page, given = browse(tower.folder), pd.read_csv("tower.csv", skiprows=[1], index_col=0)
    assert page.locator("#variable option").count() == 9 and not page.locator("#viewer, img").count()
    page.select_option("#variable", label=f"{HOSTILE} (m)")

    def time_at(place):
        time, text = re.fullmatch(
            rf"time (.*) · {re.escape(HOSTILE)}: (.*)", point(page, "#chart", place, 0.5)
        ).groups()
        assert text.endswith(" m, filled") if np.isnan(own := given[HOSTILE][time]) else text == f"{own:g} m, kept"
        return given.index.get_loc(time)

    assert (time_at(0.01), time_at(0.999)) == (0, 599)
    page.fill("#span", "3")
    first = time_at(0.01)
    assert time_at(0.999) - first == 74
    drag(page, "#chart", (-300, 0))
    assert 18 < time_at(0.01) - first < 27


def test_the_change_picture_of_a_table_has_the_true_share_of_fills(tower, browse):
    page, share = browse(tower.folder), np.mean(tower.array("flags") == 1)
    assert 0.14 < share < 0.16 and share_of(FILLED, pixels(page, "Change")) == pytest.approx(share)
    assert f"Filled: {share:.1%}" in page.inner_text("#series-legend")


@pytest.mark.parametrize("count", [20, 450])
def test_a_film_has_every_frame_or_says_that_some_are_left_out(run, browse, count):
    film = np.ones((6, 6, count)) + np.arange(count)
    film[2, 3, 1::2] = np.nan
    np.save("film.npy", film)
    page = browse(run(f"{RESTORE} data.path=film.npy data.roles=[space,space,time]").folder)
    slices = int(page.get_attribute("#slice", "max")) + 1
    if count > 20:
        assert slices < count and f"{slices} of the 450 slices" in page.inner_text("#remark")
        return
    assert slices == 20 and not page.inner_text("#remark")
    page.fill("#slice", "0")
    point(page, "#layers .window", 0.1, 0.1)
    for number in range(20):
        assert page.inner_text("#readout") == f"Slice {number} · row 0 · column 0 · Value: {number + 1}, kept"
        page.press("#slice", "ArrowRight")


@pytest.fixture
def speckled(run):
    rng, (i, j) = np.random.default_rng(0), np.ogrid[:120, :120]
    picture = np.sin(i / 9) * np.cos(j / 7) + rng.normal(0, 0.05, (120, 120))
    np.save("speckled.npy", np.where(rng.random(picture.shape) < 0.3, np.nan, picture))
    return run(f"{RESTORE} data.path=speckled.npy")


def test_a_zoomed_mask_and_uncertainty_keep_their_true_colours(speckled, browse):
    page, is_filled = browse(speckled.folder), speckled.array("flags") == 1
    assert np.array_equal((pixels(page, "Observed") == (12, 52, 48)).all(axis=2), is_filled)
    assert np.array_equal((pixels(page, "Uncertainty") != 255).any(axis=2), is_filled)
    page.fill("#zoom", "8")
    shot = picture_in(page.locator("#layers .window").last.screenshot())
    scale = {*map(tuple, matplotlib.colormaps["cividis"](range(256), bytes=True)[:, :3]), (255, 255, 255)}
    seen = set(map(tuple, shot[2:-2, 2:-2].reshape(-1, 3)))
    assert len(seen) > 2 and seen <= scale


def test_a_zoomed_picture_pans_again_after_a_drag_past_its_edge(speckled, browse):
    page = browse(speckled.folder)
    page.fill("#zoom", "4")

    def column():
        return int(re.search(r"column (\d+)", point(page, "#layers .window", 0.999, 0.5))[1])

    drag(page, "#layers .window", (-100, 0), (-700, -500))
    assert column() == 119 and not page.evaluate("`${getSelection()}`")
    page.keyboard.press("Control+A")  # A browser would rather drag a selection that lies under the pointer.
    drag(page, "#layers .window", (100, 0))
    width = page.locator("#layers .window").first.bounding_box()["width"]
    assert column() == pytest.approx(119 - 100 / width * 30, abs=1.5)


def test_a_sweep_prints_on_a4_in_type_of_7_points_with_every_column(planted, report, browse):
    blend = " + ".join(["0.11 autoregression-cycles"] * 9)
    folder = planted({(f"method{n}", "cat", rate): [20 + n, 21 + n] for n in range(9) for rate in (0.1, 0.2)})
    for path in folder.glob("trials/*.json"):
        path.write_text(path.read_text().replace('"status"', f'"solver.model": "{blend}", "status"'))
    report(folder, figures=False)
    page = browse(folder)
    assert page.inner_text("nav a:first-child") == "Methods ranked" and page.locator("#ranking #main").count()
    numbers = sorted(page.locator("td.number:not(.name)").all_text_contents())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 718, "height": 1000})  # A4 between margins of 1 cm.
    cells = page.locator("td:visible, th:visible")
    points = cells.evaluate_all(
        "all => all.map(c => 0.75 * parseFloat(getComputedStyle(c).fontSize) * c.currentCSSZoom)"
    )
    assert min(points) >= 7 and page.evaluate("document.documentElement.scrollWidth") <= 718
    assert sorted(page.locator("td.number:not(.name):visible").all_text_contents()) == numbers
    assert f"model={blend}" in cells.all_text_contents()


def test_a_comparison_sorts_and_pins_on_a_phone_and_keeps_its_state_across_cases_and_back(run, smooth, browse):
    Path("own/experiment").mkdir(parents=True)
    Path("own/experiment/wide.yaml").write_text(EXPERIMENT)
    done = run("--config-dir own experiment=wide")
    page = browse(done.folder, width=390)

    def blocks():
        script = "t => [...t.tBodies].map(body => [...body.rows].map(row => [0, 2].map(n => row.cells[n].innerText)))"
        return page.locator("#summary").evaluate(script)

    def seen():
        texts = settled(page).locator("#viewer option:checked, #pair figcaption, #viewer output").all_text_contents()
        return texts, blocks()

    scores = [f"{score:.2f}" for score in sorted(done.rows.query("`sampling.rate` == 0.4")["psnr"].dropna())]
    for expected in (scores, scores[::-1]):
        page.locator("#summary .titles th").nth(2).click()
        assert [{score for score, _ in block} for block in blocks()] == [{"PSNR (dB)"}, {"RSE"}, {"SSIM"}]
        assert [text.split()[0] for _, text in blocks()[0]] == [*expected, "skipped"]
    moved = page.locator("#summary").evaluate("""table => {
      const lefts = () => [...table.tBodies[0].rows[0].cells].slice(0, 3).map(td => td.getBoundingClientRect().left);
      table.parentElement.scrollLeft = 0;
      const before = lefts();
      table.parentElement.scrollLeft = 60;
      return lefts().map((left, n) => Math.round(left - before[n]));
    }""")
    assert moved == [0, 0, -60] and page.evaluate("document.documentElement.scrollWidth") == 390
    assert seen()[0][1:3] == ["Median", "HaLRTC"]
    page.fill("#slice", "11")
    median = pixels(page, "Median")
    page.select_option("#left", label="TNN")
    page.select_option("#right", label="Median")
    assert np.array_equal(pixels(settled(page), "Median"), median) and (pixels(page, "TNN") != median).any()
    page.fill("#zoom", "3")
    page.select_option("#case", index=3)
    chosen = seen()
    assert chosen[0] == ["smooth.npy, sampling rate 70%, trial 0", "TNN", "Median", "11", "3×", "TNN", "Median"]
    zooms = page.locator(".layer").evaluate_all("all => all.map(each => getComputedStyle(each).transform)")
    assert zooms == ["matrix(3, 0, 0, 3, 0, 0)"] * 4
    (done.folder / "away.html").write_text("Away")
    page.goto((done.folder / "away.html").as_uri())
    page.go_back()
    assert seen() == chosen


@pytest.mark.parametrize("name", ["format_1", "format_1_restores"])
def test_folders_of_earlier_releases_open(name, tmp_path, report, browse):
    shutil.copytree(Path(__file__).parent / name, tmp_path / "old")
    assert report(tmp_path / "old")[0] == 0
    page = browse(tmp_path / "old")
    assert np.ptp(pixels(page, "Result")) > 100 and "earlier release" in page.inner_text("#remark")
    point(page, "#layers .window", 0.5, 0.5)
    assert re.search(r"Result: [≈≤≥] ", page.inner_text("#readout"))
    if name == "format_1_restores":
        assert page.locator("#variable option").all_text_contents() == ["warm", "wet"]
        assert re.search(r"· (warm|wet): ", point(page, "#chart", 0.5, 0.5))
        assert (tmp_path / "old" / "figures" / "series.png").exists()
