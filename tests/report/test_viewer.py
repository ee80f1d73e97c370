"""The pages in headless Chromium, where there is one."""

import io
import json
import shlex
import shutil
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import jsenet
from jsenet.datasets.demo import CLASSES, generate_room
from jsenet.io import Metadata
from jsenet.io.clicks import read_clicks
from jsenet.io.lines import Line, write_lines
from jsenet.metrics.scores import Scores
from jsenet.report import viewer
from jsenet.report.scores import write_report
from jsenet.simulation.scanner import simulate
from tests.support import read_ply, rgb, write_ply, xyz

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
    page.get_by_role("checkbox", name=HOSTILE).uncheck()
    classes = np.where(labelled["edge"] >= 0.2, labelled["edge_label"], labelled["label"])
    rest = f"Edges {np.sum(classes != 8)}"
    pictures.append(picture(page, rest))
    page.mouse.move(500, 300)
    page.mouse.down()
    page.mouse.move(600, 250, steps=2)
    page.mouse.up()
    pictures.append(picture(page, rest))

    page.get_by_text("Reset view").click()
    assert not differ(picture(page, rest), pictures[-2])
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
    assert page.get_by_role("cell", name=f"{scores.confusion.counts[0].sum():,}").count() >= 1
    assert page.get_by_text("The share of all points whose class is right.").count() == 1
    assert page.evaluate("[...document.images].map((i) => i.naturalWidth > 0)") == [True] * 3


def test_only_a_page_of_ours_is_replaced(run, cli, refused, tmp_path):
    view = ["view", run / "test" / "room_2.ply", "--output"]
    for _ in range(2):
        cli(*view, tmp_path / "page.html")
    before = (run / "test" / "report.html").read_bytes()
    assert "no page of jsenet view" in refused(*view, run / "test" / "report.html")
    assert (run / "test" / "report.html").read_bytes() == before


@pytest.fixture
def plain_page(page, cli, tmp_path):
    """Of a room in map coordinates, with y up and with a line."""
    room = generate_room(3, density=300)
    points = room.points[:, [0, 2, 1]] * (1, 1, -1) + (652_000, 35, -6_862_000)
    scan = write_ply(tmp_path / "my scan.ply", **xyz(points), label=room.labels.astype("u1"))
    write_lines(
        tmp_path / "a.dxf", [Line("wall", points[[0, -1]])], {"wall": (0, 0, 0)}, Metadata()
    )
    cli(
        "view", scan, "--output", tmp_path / "page.html", "--up", "y", "--lines", tmp_path / "a.dxf"
    )
    page.goto((tmp_path / "page.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    return page, room, points


def save_clicks(page, folder):
    with page.expect_download() as download:
        page.get_by_text("Save clicks").click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_clicks_are_undone_kept_saved_and_loaded(plain_page, tmp_path):
    page, _, points = plain_page
    name = f'={HOSTILE}, "a"'[:60]
    page.get_by_label("New class").fill(name)
    page.keyboard.press("Enter")
    for x in 520, 540, 560:
        page.mouse.click(x, 300)
    page.get_by_text("Undo").click()
    page.reload()
    saved = save_clicks(page, tmp_path)

    clicks = read_clicks(saved)
    assert (saved.name, clicks.names) == ("my scan.clicks.csv", [name] * 2)
    assert np.linalg.norm(clicks.points[:, None] - points, axis=2).min(axis=1).max() < 1e-4
    assert "--dataset 'my scan.ply'" in page.locator("pre").inner_text()
    for _ in range(2):
        page.get_by_text("Undo").click()
    page.locator("#load-file").set_input_files(saved)
    page.wait_for_selector("#save:enabled")
    assert read_clicks(save_clicks(page, tmp_path / "again")).names == clicks.names


def test_cloudcompares_picked_points_are_loaded(plain_page, tmp_path):
    page, _, points = plain_page
    (picked := tmp_path / "picked.txt").write_text(
        "fire door,{:.12f},{:.12f},{:.12f}\n".format(*points[0])
    )
    page.locator("#load-file").set_input_files(picked)
    page.wait_for_selector("#save:enabled")
    clicks = read_clicks(save_clicks(page, tmp_path))
    assert clicks.names == ["fire door"]
    assert np.abs(clicks.points - points[0]).max() < 1e-6


def test_it_reads_cuts_isolates_and_copes_with_the_back_button_and_without_webgl(plain_page):
    page, room, _ = plain_page
    with_line = picture(page, f"Prediction {len(room.points)}")
    page.get_by_label("Lines").uncheck()
    assert differ(with_line, picture(page, f"Prediction {len(room.points)}"))
    page.mouse.move(540, 280)
    assert page.locator("#point").inner_text().startswith("class 0\nx 6520")
    page.get_by_label("Only class 1").click()
    page.wait_for_selector(f"body[data-drawn='Prediction {np.sum(room.labels == 1)}']")
    page.get_by_label("Cut by height").fill("0.5")
    assert page.locator("#classes small").first.inner_text() == "0"

    page.goto("about:blank")
    page.go_back()
    shown = int(page.wait_for_selector("body[data-drawn]").get_attribute("data-drawn").split()[1])
    rows = page.locator("#classes .row:has(input:checked) small").all_inner_texts()
    assert shown == sum(int(count.replace(",", "")) for count in rows)
    assert (page.get_by_label("Cut by height").input_value() == "1") == (shown == len(room.points))

    page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    page.reload()
    assert page.get_by_role("alert").is_visible()


@pytest.mark.slow
def test_the_loop_of_labelling_clicking_and_training_teaches_a_class(
    page, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    room = generate_room(3, density=700)
    truth = np.take(CLASSES.names, room.labels)
    write_ply(Path("room.ply"), **xyz(room.points), **rgb(room.colors))
    cli("predict", "room.ply", "--output", "labelled.ply")
    before = np.take(jsenet.load("indoor").classes.names, read_ply("labelled.ply")["label"])
    cli("view", "labelled.ply", "--output", "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    page.get_by_label("Only ceiling").click()
    page.get_by_label("New class").fill("panel")
    page.keyboard.press("Enter")
    for x, y in np.ndindex(5, 4):  # Some miss the ceiling, and are no clicks.
        page.mouse.click(400 + 70 * x, 130 + 70 * y)
    assert 8 <= len(read_clicks(save_clicks(page, tmp_path)).names) < 20

    commands = page.locator("pre").inner_text()
    shortened = commands.replace("--max_minutes 3", "--set steps=250 --set refine_epochs=0")
    for line in shortened.split("\n"):
        cli(*shlex.split(line)[1:])

    after = np.take(
        [*jsenet.load("indoor").classes.names, "panel"], read_ply("labelled.ply")["label"]
    )
    is_panel = truth == "ceiling"
    assert np.mean(after[is_panel] == "panel") > 0.8
    assert np.mean((after == truth)[~is_panel]) > np.mean((before == truth)[~is_panel]) - 0.05

    # It has not forgotten another kind of room.
    points, colors, labels = simulate(200_002)
    (run,) = Path("runs").iterdir()
    start, taught = (jsenet.load(name).predict(points, colors).labels for name in ("indoor", run))
    not_ceiling = labels != 0
    assert np.mean((taught == labels)[not_ceiling]) > np.mean((start == labels)[not_ceiling]) - 0.02
