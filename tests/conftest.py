import pytest

from tests.server import serving

pytest.register_assert_rewrite("tests.service.support")


@pytest.fixture(scope="session")
def server():
    with serving(job_workers=1) as running:
        yield running


@pytest.fixture(scope="session")
def api(server):
    with server.client() as client:
        yield client
