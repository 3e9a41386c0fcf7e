import shutil
import tempfile

from kinscore.stages.shard_workspace import private_folder


def test_what_a_killed_load_left_is_removed_and_a_folder_in_use_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (other := tmp_path / "kinscore-shards-of-a-user").mkdir()
    with private_folder() as first:
        (first / "links").touch()
        # The same files with no lock, as after a kill.
        shutil.copytree(first, f"{first}-killed")
        with private_folder() as second:
            assert set(tmp_path.iterdir()) == {other, first, second}
    assert list(tmp_path.iterdir()) == [other]
