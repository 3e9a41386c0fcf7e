import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds the public data sets (data/) and peers' results (reference/)."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        reason = f"the public data sets are not in {folder / 'data'}"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder
