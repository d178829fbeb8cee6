"""What users supply stays text and fits the screen, and a message's HTML can do nothing."""

from collections.abc import Iterator

import pytest
from playwright.sync_api import expect

from console import Console
from markup import TAGS, Marked, marked_up


@pytest.fixture(scope="module")
def stack(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Marked]:
    with marked_up(tmp_path_factory.mktemp("markup")) as stack:
        yield stack


# Cards clip what overflows them, so the page's own width would not tell.
TOO_WIDE = """[document.documentElement, ...document.querySelectorAll(".card")]
  .filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.textContent.slice(0, 60))"""


@pytest.mark.parametrize("width", [1280, 390])
def test_markup_stays_text_and_fits(stack: Marked, console: Console, width: int) -> None:
    page = console.page
    page.set_viewport_size({"width": width, "height": 800})
    console.sign_in(stack.dev, stack.key)
    for name, (path, query, fields) in stack.pages.items():
        console.open(path, **query)
        text = page.locator("body").text_content()
        assert [field for field in fields if field + TAGS not in text] == [], name
        assert page.locator("body script, main img, [role=alert]").count() == 0, name
        assert page.evaluate(TOO_WIDE) == [], name


@pytest.mark.parametrize("name", ["mail", "templates", "message"])
def test_message_html_runs_and_loads_nothing(stack: Marked, console: Console, name: str) -> None:
    console.sign_in(stack.dev)
    path, query, _ = stack.pages[name]
    console.open(path, **query)
    message = console.page.frame_locator("iframe").frame_locator("iframe")
    expect(message.get_by_role("heading")).to_have_css("color", "rgb(0, 128, 0)")
    message.get_by_role("link", name="Follow").click()
    expect(message.locator("img")).to_have_js_property("complete", True)
    expect(message.locator("body")).to_contain_text(f"text{TAGS}")
    assert stack.listener.connections == 0
