"""The HTML page, in headless Chromium. Each test also fails on a request or a console message."""

import itertools
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from pictures import FIXED, HOSTILE_NAMES, RACY, hostile_spec, long_spec, picture

FRAME = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
CENTRE = """([scene, name]) => {
  const plot = figures[0].plots[scene];
  const box = plot.box(plot.scene.bars.find((bar) => bar.name === name));
  return {x: box.x + box.width / 2, y: box.y + box.height / 2};
}"""


@pytest.fixture(scope="module")
def browser():
    program = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    )
    assert program, "install Chromium, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def complaints():
    return []


@pytest.fixture
def show(browser, tmp_path, complaints):
    context = browser.new_context(viewport={"width": 1400, "height": 900}, offline=True)
    context.set_default_timeout(120_000)
    numbers = itertools.count()

    def open_page(*arguments, code=0):
        file = tmp_path / f"page{next(numbers)}.html"
        file.write_text(picture(*arguments, "--format", "html", code=code), encoding="utf-8")
        page = context.new_page()
        page.on("request", lambda it: it.url == file.as_uri() or complaints.append(it.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.goto(file.as_uri())
        page.evaluate(FRAME)
        return page

    yield open_page
    context.close()
    assert complaints == []


def view(page):
    return page.evaluate("() => [figures[0].viewport.offset, figures[0].viewport.span]")


def pixels(page, scene=0):
    page.evaluate(FRAME)
    return page.locator("canvas").nth(scene).evaluate("(canvas) => canvas.toDataURL()")


def colour_at(page, spot):
    page.evaluate(FRAME)
    read = """(canvas, {x, y}) => {
      const copy = new OffscreenCanvas(1, 1).getContext("2d");
      copy.drawImage(canvas, -Math.round(x), -Math.round(y));
      return [...copy.getImageData(0, 0, 1, 1).data];
    }"""
    return page.locator("canvas").first.evaluate(read, spot)


def selected(page):
    return page.locator(".details h4").first


def test_a_race_stands_beside_its_intended_order_with_the_fix(show):
    page = show("check", RACY, code=1)
    figure = page.locator("article").first
    expect(figure.locator("figcaption strong")).to_have_text(
        ["The corrupting order", "The intended order"]
    )
    left, right = (canvas.bounding_box() for canvas in figure.locator("canvas").all())
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] < right["x"]
    expect(figure.locator(".fix")).to_contain_text("default.wait_stream(reduction)")

    page.set_viewport_size({"width": 420, "height": 800})
    assert page.evaluate("() => document.documentElement.scrollWidth") == 420


def test_a_gate_has_before_above_after(show):
    figure = show("gate", FIXED, RACY, code=1).locator("article").first
    expect(figure.locator("figcaption strong")).to_have_text(["Before", "After"])
    before, after = (canvas.bounding_box() for canvas in figure.locator("canvas").all())
    assert before["y"] + before["height"] < after["y"]


def test_a_click_shows_the_source_of_a_bar_or_a_wait(show):
    page = show("check", RACY, code=1)
    canvas = page.locator("canvas").nth(1)
    canvas.click(position=page.evaluate(CENTRE, [1, "backward1"]))
    expect(selected(page)).to_contain_text("backward1 on default")
    panel = page.locator(".details").first
    expect(panel.locator("mark")).to_contain_text('kernel(f"backward{b}"')
    expect(panel).to_contain_text("writes ipg[1]")

    middle = """() => {
      const plot = figures[0].plots[1];
      const [from, to] = plot.ends(plot.shownArrows[0]);
      return {x: (from.x + to.x) / 2, y: (from.y + to.y) / 2};
    }"""
    canvas.click(position=page.evaluate(middle))
    expect(panel.locator("mark")).to_contain_text("reduction.wait_stream(default)")


def test_the_keyboard_reaches_everything(show):
    page = show("check", RACY, code=1)
    for _ in range(12):
        page.keyboard.press("Tab")
        if page.evaluate("() => document.activeElement.tagName") == "CANVAS":
            break
    for key, name in [
        ("m", "A: all_reduce on reduction"),
        ("m", "B: backward2 on default"),
        ("ArrowLeft", "backward1 on default"),
        ("ArrowDown", "A: all_reduce on reduction"),
        ("ArrowRight", "copy_ on reduction"),
        ("ArrowUp", "backward2 on default"),
        ("End", "optimizer_step on default"),
        ("Home", "backward0 on default"),
    ]:
        page.keyboard.press(key)
        expect(selected(page)).to_contain_text(name)
    page.keyboard.press("Escape")
    expect(selected(page)).to_have_count(0)

    page.keyboard.press("0")
    home, picture_at_home = view(page), pixels(page)
    page.keyboard.press("+")
    assert view(page)[1] < home[1]
    assert pixels(page) != picture_at_home
    offset = view(page)[0]
    page.keyboard.press("Shift+ArrowRight")
    assert view(page)[0] > offset
    page.keyboard.press("f")
    assert view(page)[1] > home[1]
    page.keyboard.press("0")
    assert (view(page), pixels(page)) == (home, picture_at_home)


def test_the_mouse_zooms_and_pans_both_orders_together(show):
    page = show("check", RACY, code=1)
    home, other = view(page), pixels(page, 1)
    box = page.locator("canvas").first.bounding_box()
    page.mouse.move(box["x"] + 400, box["y"] + 40)
    time_there = "() => figures[0].plots[0].time(400)"
    before = page.evaluate(time_there)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.wait_for_function(f"() => figures[0].viewport.span < {home[1]}")
    assert page.evaluate(time_there) == pytest.approx(before, rel=0.01)
    assert pixels(page, 1) != other

    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 40, steps=4)
    page.mouse.up()
    assert page.evaluate("() => figures[0].plots[0].time(300)") == pytest.approx(before, rel=0.01)
    expect(selected(page)).to_have_count(0)
    page.get_by_role("button", name="Reset").first.click()
    assert view(page) == home


def test_dark_mode_repaints_the_canvas(show):
    page = show("check", RACY, code=1)
    spot = page.evaluate(CENTRE, [0, "backward0"])
    spot["x"] -= 38
    spot["y"] += 10
    assert colour_at(page, spot) == [0xD3, 0xE8, 0xFF, 255]
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 17, 23)")
    assert colour_at(page, spot) == [0x17, 0x37, 0x5E, 255]


def test_a_hang_says_who_waits_for_whom(show):
    page = show("check", "specs/hangs/colossalai-pipeline-ring.yaml", code=1)
    page.get_by_role("button", name="Select A").click()
    expect(page.locator(".details")).to_contain_text("it never ends")
    expect(page.locator(".details")).to_contain_text("waits for recv on default (rank 1)")


def test_names_stay_text(show, tmp_path):
    page = show("simulate", hostile_spec(tmp_path))
    assert page.title().endswith("<svg onload=alert(1)>\"'\\xff\\x07.yaml")
    page.locator("canvas").first.focus()
    first, second, third, fourth = HOSTILE_NAMES
    for key, name in [
        ("Home", first),
        ("ArrowRight", third),
        ("ArrowRight", fourth),
        ("ArrowDown", second),
    ]:
        page.keyboard.press(key)
        expect(selected(page)).to_contain_text(name)
    expect(page.locator("img, b, [onload], [onerror]")).to_have_count(0)


def test_the_policy_refuses_a_script_that_is_not_the_page_s_own(show, tmp_path, complaints):
    page = show("check", FIXED)
    file = tmp_path / "page0.html"
    file.write_text(
        file.read_text().replace("</body>", "<script>window.ran = true</script></body>")
    )
    page.reload()
    assert page.evaluate("() => [figures.length, window.ran ?? false]") == [1, False]
    assert "Content Security Policy" in complaints.pop()


def test_every_figure_of_the_catalogue_paints(show):
    page = show("check", "specs", code=1)
    paint = """() => figures.map((figure) => {
      figure.repaint(true);
      const widths = figure.plots.map((plot) => plot.canvas.width);
      figure.repaint(false);
      return Math.min(...widths);
    })"""
    widths = page.evaluate(paint)
    assert len(widths) > 100
    assert min(widths) > 500


def test_a_hundred_thousand_operations_cost_no_more_strokes_than_pixels(show, tmp_path):
    page = show("simulate", long_spec(tmp_path, 100_000))
    assert page.evaluate("() => figures[0].plots[0].scene.bars.length") == 100_000
    strokes = """() => {
      let count = 0;
      const context = figures[0].plots[0].canvas.getContext("2d");
      for (const name of ["fill", "fillRect", "stroke"]) context[name] = () => ++count;
      figures[0].repaint();
      for (const name of ["fill", "fillRect", "stroke"]) delete context[name];
      return count;
    }"""
    page.locator("canvas").focus()
    page.keyboard.press("End")
    expect(selected(page)).to_contain_text("fill49999")
    for _ in range(6):
        assert 10 < page.evaluate(strokes) < 6000
        for _ in range(3):
            page.keyboard.press("+")
    page.evaluate(FRAME)
    page.locator("canvas").click(position=page.evaluate(CENTRE, [0, "fill49997"]))
    expect(selected(page)).to_contain_text("fill49997")


def test_the_source_stays_in_sight_below_a_tall_picture(show):
    ring = "specs/hangs/colossalai-pipeline-ring.yaml"
    page = show("simulate", ring, "--set", "fixed=true", "--set", "ranks=40")
    page.locator("canvas").first.focus()
    page.keyboard.press("Home")
    expect(page.locator(".details mark")).to_be_in_viewport()
    assert page.locator("canvas").first.bounding_box()["height"] > 1500
