import pytest

from tests.support.brink import serving


@pytest.fixture
def brink():
    with serving() as server:
        yield server


@pytest.fixture
def site(new_site, brink):
    return new_site(brink.settings())
