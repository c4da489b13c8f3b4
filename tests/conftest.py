import shutil

import pytest

from tests.postgres import postgres
from tests.server import serving

pytest.register_assert_rewrite("tests.manual", "tests.service.support")


def pytest_addoption(parser):
    parser.addoption("--postgresql", action="store_true", help="keep the data in a PostgreSQL that the tests start")


@pytest.fixture(scope="session")
def new_database(request):
    """Gives the settings for an empty database. SQLite needs none."""
    if not request.config.getoption("postgresql"):
        yield dict
        return
    with postgres() as running:
        yield running.new_database


@pytest.fixture(scope="session")
def server(new_database):
    with serving(job_workers=1, **new_database()) as running:
        yield running


@pytest.fixture(scope="session")
def api(server):
    with server.client() as client:
        yield client


@pytest.fixture(scope="session")
def browser():
    """The Chromium on the PATH. While it is open, Playwright holds the main thread's event loop."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("There is no chromium on the PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


@pytest.fixture
def tab(browser):
    """A browser's page, with storage of its own."""
    with browser.new_context() as context:
        yield context.new_page()
