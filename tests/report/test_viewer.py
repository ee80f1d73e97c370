"""The pages in headless Chromium, where there is one."""

import io
import json
import shutil

import matplotlib.image
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from jsenet.metrics.scores import Scores
from jsenet.report import viewer
from jsenet.report.scores import write_report
from tests.support import read_ply

HOSTILE = "</script><img src=x onerror='document.title=1'>$\\x$"


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page, problems = browser.new_page(offline=True, viewport={"width": 800, "height": 600}), []
        page.on("pageerror", problems.append)
        page.on("request", lambda r: r.url.startswith("http") and problems.append(r.url))
        yield page
        assert problems == []


@pytest.fixture
def run(tested, tmp_path):
    run = shutil.copytree(tested, tmp_path / "run")
    for path in run / "test" / "metrics.json", run / "test" / "room_2.ply":
        path.write_bytes(path.read_bytes().replace(b'"wall"', json.dumps(HOSTILE).encode(), 1))
    return run


def picture(page, drawn):
    page.wait_for_selector(f"body[data-drawn='{drawn}']")
    return matplotlib.image.imread(io.BytesIO(page.locator("canvas").screenshot()))[..., :3]


def differ(a, b):
    return np.mean(np.abs(a - b).max(axis=2) > 0.05) > 0.003


def test_the_viewer_draws_switches_hides_and_turns(page, run, cli, tmp_path):
    labelled = read_ply(run / "test" / "room_2.ply")
    cli("view", run / "test" / "room_2.ply", "--output", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())

    pictures = [picture(page, f"Prediction {len(labelled)}")]
    for mode in ("Colour", "Truth", "Errors", "Edges"):
        page.get_by_label(mode, exact=True).check()
        pictures.append(picture(page, f"{mode} {len(labelled)}"))
    page.get_by_label("Edge threshold").fill("0.2")
    page.get_by_label(HOSTILE).uncheck()
    rest = f"Edges {np.sum(labelled['label'] != 8)}"
    pictures.append(picture(page, rest))
    page.mouse.move(500, 300)
    page.mouse.down()
    page.mouse.move(600, 250, steps=2)
    page.mouse.up()
    pictures.append(picture(page, rest))

    assert all(differ(a, b) for i, a in enumerate(pictures) for b in pictures[:i])
    assert (page.title(), page.locator("img").count()) == ("room_2.ply", 0)


def test_a_large_scan_is_thinned(run, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(viewer, "MOST_POINTS", 1000)
    printed = cli("view", run / "test" / "room_2.ply", "--output", tmp_path / "page.html").out
    assert "shows 1,000 of" in printed


def test_the_report_shows_its_charts_and_names_stay_text(page, run, tmp_path):
    scores, summary = Scores(10), json.loads((run / "test" / "metrics.json").read_text())
    scores.add_saved(run / "test" / "counts.npz")
    write_report(tmp_path / "report.html", run, summary, scores)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.get_by_role("cell", name=HOSTILE).count() == 1
    assert page.evaluate("[...document.images].map((i) => i.naturalWidth > 0)") == [True] * 3


def test_only_a_page_of_ours_is_replaced(run, cli, refused, tmp_path):
    view = ["view", run / "test" / "room_2.ply", "--output"]
    for _ in range(2):
        cli(*view, tmp_path / "page.html")
    before = (run / "test" / "report.html").read_bytes()
    assert "no page of jsenet view" in refused(*view, run / "test" / "report.html")
    assert (run / "test" / "report.html").read_bytes() == before
