import pytest

from helpers import AMPLE_SECONDS


@pytest.fixture
def page(browser):
    """A test fails on any console message, script error, dialogue, missing file or request to a network."""
    page, faults = browser.new_page(color_scheme="light", offline=True), []
    page.set_default_timeout(1000 * AMPLE_SECONDS)
    for event in ("console", "pageerror", "requestfailed"):
        page.on(event, faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
    yield page
    page.close()
    assert faults == []
