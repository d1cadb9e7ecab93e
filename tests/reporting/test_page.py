"""The page in Chromium, in a frame as narrow as a phone."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
FLAGS += " --disable-component-update --dump-dom --virtual-time-budget=5000"
HELPERS = """
const all = selector => [...document.querySelectorAll(selector)];
const texts = selector => all(selector).map(each => each.textContent);
const styles = (selector, name) => all(selector).map(each => getComputedStyle(each)[name]);
const set = (id, value) => {
  const control = document.getElementById(id);
  control.value = value;
  for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, {bubbles: true}));
};
const finish = found => parent.postMessage(JSON.stringify(found), "*");
"""
PHONE = """<title>null</title><script>onmessage = event => document.title = event.data</script>
<iframe src="probe.html" width="390" height="700"></iframe>"""
EXPERIMENT = """name: wide
title: Wide
common: data=file data.path=smooth.npy sampling=bernoulli sampling.rate=0.4,0.5,0.6,0.7,0.8,0.9 noise=none
methods: {Skips: solver=ircur, Median: solver=median, TNN: solver=tnn, HaLRTC: solver=halrtc}
scores: [psnr, rse, ssim]
columns: sampling.rate
pictured: {sampling.rate: 0.5}
"""
COMPARISON = """
const seen = () => ({
  menus: texts("#left :checked, #right :checked"), captions: texts("#pair figcaption"), slice: texts("#slice + output"),
  pictures: all("#pair .layer").map(layer => layer.className), places: styles(".layer", "backgroundPositionY"),
  zooms: styles(".layer", "transform"), zoom: zoom.value,
});
onpageshow = () => setTimeout(() => {
  if (window.name) return finish({...JSON.parse(window.name), back: seen()});
  const table = document.querySelector("#summary"), title = table.querySelector(".titles").cells[2];
  const cells = row => [0, 2].map(n => row.cells[n].textContent);
  const blocks = () => [...table.tBodies].map(body => [...body.rows].map(cells));
  const sorted = [0, 1].map(() => (title.click(), blocks()));
  const lefts = () => [...table.tBodies[0].rows[0].cells].slice(0, 3).map(cell => cell.getBoundingClientRect().left);
  const before = lefts();
  table.parentElement.scrollLeft = 60;
  const moved = lefts().map((left, n) => Math.round(left - before[n])), first = seen();
  set("left", 1); set("right", 0); set("slice", 11); set("zoom", 3);
  const overflow = document.documentElement.scrollWidth - document.documentElement.clientWidth;
  window.name = JSON.stringify({sorted, moved, overflow, first, chosen: seen()});
  location = "away.html";
}, 100);
"""


def probed(folder, script):
    page = (folder / "report.html").read_text()
    assert not re.search(r'src="(?!data:)|url\((?!data:)|href="[^"]*//', page)
    (folder / "probe.html").write_text(page.replace("</body>", f"<script>{HELPERS}{script}</script></body>"))
    (folder / "away.html").write_text("<script>onload = () => setTimeout(() => history.back(), 100)</script>")
    (folder / "phone.html").write_text(PHONE)
    flags = FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={folder / 'profile'}"]
    command = ["chromium", *flags, (folder / "phone.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<title>(.*)</title>", shown)[1]))


def test_a_comparison_sorts_pins_slides_and_survives_back(run, smooth):
    Path("own/experiment").mkdir(parents=True)
    Path("own/experiment/wide.yaml").write_text(EXPERIMENT)
    done = run("--config-dir own experiment=wide")
    found = probed(done.folder, COMPARISON)
    scores = [f"{score:.2f}" for score in sorted(done.rows.query("`sampling.rate` == 0.4")["psnr"].dropna())]
    for blocks, expected in zip(found["sorted"], (scores, scores[::-1]), strict=True):
        assert [{score for score, _ in block} for block in blocks] == [{"PSNR (dB)"}, {"RSE"}, {"SSIM"}]
        assert [text.split()[0] for _, text in blocks[0]] == [*expected, "skipped"]
    assert found["moved"] == [0, 0, -60] and found["overflow"] == 0
    first, chosen = found["first"], found["chosen"]
    assert first["menus"] == first["captions"] == ["Median", "HaLRTC"]
    assert chosen["menus"] == chosen["captions"] == ["TNN", "Median"]
    assert chosen["pictures"][1] == first["pictures"][0] != chosen["pictures"][0]
    assert chosen["slice"] == ["11"] and chosen["places"] == ["100%"] * 4
    assert chosen["zooms"] == ["matrix(3, 0, 0, 3, 0, 0)"] * 4
    assert found["back"] == chosen


def test_a_restore_opens_on_its_most_changed_slice(run, smooth):
    smooth[4:9, 5:9, 9] = smooth[::5, ::4, 2:8:5] = np.nan
    smooth[12:20:2, 10:18:2, 9] = np.nan
    np.save("holes.npy", smooth)
    done = run("mode=restore data=mri data.path=holes.npy solver=tnn")
    script = 'finish([texts("#slice + output"), texts("#layers figcaption"), texts("#legend"), texts("a")])'
    number, layers, legend, links = probed(done.folder, script)
    assert number == ["9"] and "Filled" in legend[0] and "restored.npy" in links
    assert [layer.partition(",")[0] for layer in layers] == ["Observed", "Result", "Change", "Uncertainty"]
