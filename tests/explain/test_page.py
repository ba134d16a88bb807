"""The evidence page, in headless Chromium where that is installed."""

import shutil

import pytest

import icdkeras
from icdkeras.corpora import Document
from tests import tiny

HOSTILE = (
    '😀 </script><img src=x onerror="document.title=1"> {notes} <!--\r\n'
    "renal failure &amp; lobar pneumonia"
)
NOTES = [
    Document("<b>first</b>", HOSTILE),
    Document("long", "ward " * tiny.SETTINGS["max_tokens"] + "and the rest"),
    Document("empty", ""),
]


@pytest.fixture(scope="module")
def path(run, tmp_path_factory):
    return icdkeras.write_page(run, NOTES, tmp_path_factory.mktemp("page") / "page.html", top_k=4)


@pytest.fixture
def page(path):
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        yield page
    assert (requests, errors) == ([path.as_uri()], [])


def levels(page):
    return page.eval_on_selector_all(
        ".word", "all => all.map(w => +w.style.getPropertyValue('--level'))"
    )


def test_no_markup_of_a_note_reaches_the_file(path):
    assert not any(tag in path.read_text() for tag in ("<img", "<b>", "<!--"))


def test_a_coder_can_check_codes_from_the_keyboard(page, run):
    expected = run.explain([HOSTILE], top_k=4)[0]
    assert page.text_content("#text") == HOSTILE
    assert page.locator("#notes option").first.text_content() == NOTES[0].id
    assert page.locator("#list .code").all_text_contents() == [c.code for c in expected.codes]

    for key in ("Tab", "Tab", "Tab", "ArrowDown"):  # to the codes, then to the second
        page.keyboard.press(key)
    attention, energy = expected.attention[1].mean(axis=0), expected.energy[1].mean(axis=0)
    assert levels(page) == pytest.approx(attention / attention.max(), abs=0.01)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")  # the best key phrase
    first = expected.token_starts.tolist().index(expected.codes[1].evidence[0].start)
    page.keyboard.press("ArrowRight")
    assert f"{expected.codes[1].code}: energy {energy[first + 1]:.2f}" in page.text_content(
        "#readout"
    )

    page.get_by_label("Energy").check()
    assert levels(page)[energy.argmax()] == 1
    assert levels(page).count(0) >= len(energy) // 2
    page.locator(".word").first.hover()
    assert f"energy {energy[0]:.2f}" in page.text_content("#readout")

    page.select_option("#notes", index=1)
    assert page.text_content(".unread") == " and the rest"
    page.select_option("#notes", index=2)
    assert "no word" in page.text_content("#phrases")
