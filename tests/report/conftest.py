import pytest

from tests.report.browser import Report, running_chromium


@pytest.fixture(scope="module")
def chromium():
    with running_chromium() as browser:
        yield browser


@pytest.fixture
def report(chromium):
    """An offline browser tab, far from UTC. The test fails if the page logs an error."""
    with chromium.new_context(
        offline=True, viewport={"width": 1300, "height": 800}, timezone_id="Pacific/Chatham"
    ) as context:
        tab = Report(context)
        yield tab
    assert tab.errors == []
