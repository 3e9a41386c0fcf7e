import pytest

from kinscore.linalg.threads import own_threads


@pytest.fixture(autouse=True, scope="module")
def _as_validation_runs_them():
    with own_threads():
        yield
