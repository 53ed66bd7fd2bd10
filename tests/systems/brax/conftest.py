import pytest

from tests.toys import skip_without_brax


@pytest.fixture(autouse=True, scope="module")
def _needs_brax():
    skip_without_brax()
