import shutil
from pathlib import Path

import pytest
from PIL import Image
from scenes import photograph, planted

import segpipe
from segpipe.report.page import page as report

NAME = "<img src=x onerror=alert(1)> & #1?%.png"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser):
    """Opens a page, which may then raise no error and ask for nothing but files."""
    page, faults = browser.new_page(viewport={"width": 1300, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on(
        "request", lambda request: request.url.startswith("file:") or faults.append(request.url)
    )
    yield lambda path: page.goto(Path(path).resolve().as_uri()) and page
    page.close()
    assert not faults


def loaded(image):
    image.scroll_into_view_if_needed()
    return image.evaluate("image => image.decode().then(() => image.naturalWidth)")


def test_a_sweep_is_a_labelled_grid_and_names_stay_text(cli, opened):
    Image.fromarray(planted(noise=25)[0]).save(NAME)
    Path("bad.png").write_text("no")
    cli(
        "run", "segment", ".", "-o", "a", "--set=sweep={seed: [0, 1], task.segment.regions: [2, 4]}"
    )
    page = opened("a/report.html")
    assert page.locator("h3").all_text_contents() == [NAME, "bad.png", "scene.png"]
    assert "4 failed" in page.inner_text("#status") and "not an image" in page.inner_text(
        "#gallery"
    )
    cards = page.locator(".grid").first.locator("figure")
    assert cards.locator("b").all_text_contents()[1:3] == ["seed=0, regions=4", "seed=1, regions=2"]
    tops = [card.bounding_box()["y"] for card in cards.all()]
    assert tops[0] == tops[1] < tops[2] == tops[3]
    assert [loaded(image) for image in page.locator("img").all()] == [80] * 10
    for expected in "2", "4":
        page.click("th:text-is('labels')")
        assert page.locator("tbody tr").first.locator("td").nth(2).inner_text() == expected


def test_a_point_of_the_chart_shows_its_decoded_picture(cli, opened):
    Image.fromarray(photograph()[100:180, 250:350]).save("cup.png")
    assert cli("run", "compare_terms", "cup.png", "-o", "a").status == 0
    names = [
        "jpeg",
        *(f"regions, data_term={term}" for term in ("gaussian", "histogram", "cauchy")),
    ]
    assert len(list(Path("a/curves").iterdir())) == len(names)
    page = opened("a/report.html")
    assert set(names) <= set(page.locator("#chart text").all_text_contents())
    page.locator("#chart circle").last.hover()
    assert page.inner_text("#chart b").startswith("regions, data_term=cauchy")
    assert "regions-0.05.sgp" in page.get_attribute("#chart img", "src")
    assert loaded(page.locator("#chart img")) == 100


def test_a_thousand_inputs_come_a_page_at_a_time(tmp_path, opened):
    job = {
        "point": "",
        "message": "",
        "error": None,
        "energies": [3, 1],
        "previews": None,
        "files": [],
    }
    inputs = [{"name": f"</script>{n}", "jobs": [job]} for n in range(1000)]
    rows = [{"input": each["name"], "size": n} for n, each in enumerate(inputs)]
    (tmp_path / "report.html").write_bytes(report("many", inputs, rows, None, []))
    page = opened(tmp_path / "report.html")
    assert page.locator("*").count() < 2000 and page.locator(".energy").count() == 24
    page.click("#results button:text('Next')")
    assert page.locator("h3").first.inner_text() == "</script>24"
    page.fill("#filter", ">999")
    assert page.locator("h3").count() == page.locator("tbody tr").count() == 1


def test_a_result_shows_itself_in_a_notebook():
    for result in segpipe.segment(planted()[0]), segpipe.fit([(n, 2 * n) for n in range(30)]):
        assert result._repr_png_().startswith(b"\x89PNG")
        assert result.energy_figure().axes[0].lines[0].get_ydata()[-1] == float(result.energy)
