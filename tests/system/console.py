"""The console in a browser, used as an operator would use it."""

from urllib.parse import urlencode

from playwright.sync_api import Locator, Page, expect

from dev import Dev

# Reported as page errors, from the console alone: a message's frame is expected to refuse things.
REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) => {
  if (window === top) throw new Error(`${event.violatedDirective} refused ${event.blockedURI}`);
});
"""


class Console:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.main = page.get_by_role("main")
        self.errors: list[str] = []
        page.add_init_script(REPORT_VIOLATIONS)
        page.on("pageerror", lambda error: self.errors.append(error.message))

    def offer_key(self, dev: Dev, key: str) -> None:
        self._url = f"{dev.url}/console"
        self.page.goto(self._url)
        self.page.get_by_label("API key").fill(key)
        self.page.keyboard.press("Enter")

    def sign_in(self, dev: Dev, key: str = Dev.key) -> None:
        self.offer_key(dev, key)
        expect(self.heading).to_have_text("Overview")

    @property
    def heading(self) -> Locator:
        return self.page.get_by_role("heading", level=1)

    def open(self, page: str, /, **query: str) -> None:
        """Goes to a page by its address, and waits until all of it is there."""
        self.heading.evaluate("heading => heading.remove()")
        self.page.goto(f"{self._url}#/{page}?{urlencode(query)}")
        expect(self.heading).to_be_visible()
        expect(self.page.locator(".loading")).to_have_count(0)

    def link(self, name: str) -> Locator:
        return self.page.get_by_role("link", name=name)

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def search(self, text: str) -> None:
        self.page.get_by_role("searchbox").fill(text)
        self.page.keyboard.press("Enter")
        expect(self.heading).to_contain_text(text)

    def confirm(self, name: str) -> None:
        self.page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()

    def expect(self, *texts: str) -> None:
        for text in texts:
            expect(self.main).to_contain_text(text)
