import json

import numpy as np
import pyarrow as pa
import pytest

from kinscore.artifacts import ArtifactError, fingerprint, restore, save


def test_many_arrays_share_one_checked_file_and_come_back_as_they_were(tmp_path):
    block = np.arange(24.0).reshape(4, 6)
    kinds = [block, block.T, block[::2, ::3], np.array(7), np.zeros((0, 3), np.int32), np.ones(3, bool)]
    saved = [*kinds, pa.array(["a", None]), pa.table({"x": [1.5]}), *(np.arange(size) for size in range(300))]
    save(saved, tmp_path)
    (file,) = tmp_path.glob("arrays-*/*")
    found = restore(tmp_path)
    assert fingerprint(found) == fingerprint(saved)
    for own, expected in zip(found, kinds, strict=False):
        np.testing.assert_array_equal(own, expected, strict=True)
        assert own.flags.aligned
    found[0][0, 0] = -1
    assert restore(tmp_path)[0][0, 0] == 0
    assert json.loads((tmp_path / "manifest.json").read_text())["format"] == 2

    del found, own
    file.write_bytes(file.read_bytes()[:-1] + b"\xff")
    with pytest.raises(ArtifactError, match="checksum"):
        restore(tmp_path)
