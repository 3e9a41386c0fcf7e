import json
import math
import tracemalloc
import uuid
from dataclasses import dataclass

import numpy as np
import psutil
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinscore.artifacts import ArtifactError, fingerprint, locate, restore, save
from kinscore.artifacts import folder as folder_module
from kinscore.errors import JobError
from kinscore.graph import EdgeList

PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@pytest.fixture(params=["local", "url"])
def folder(request, tmp_path):
    return tmp_path / "a b%20?*" if request.param == "local" else f"memory://{uuid.uuid4().hex}/artifact"


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text(), parse_constant=pytest.fail)


@settings(max_examples=50, deadline=None)
@given(PLAIN)
def test_plain_values_come_back_the_same_from_strict_json(tmp_path_factory, value):
    folder = tmp_path_factory.mktemp("plain")
    save(value, folder)
    assert manifest_of(folder)["format"] == 1
    assert repr(restore(folder)) == repr(value)


@pytest.mark.parametrize(
    "array",
    [np.arange(6, dtype=np.float32).reshape(2, 3).T, np.empty((0, 3)), np.array(True), np.arange(9)[::2] + 2**53],
)
def test_arrays_keep_their_type_shape_and_values(folder, array):
    save(array, folder)
    back = restore(folder)
    assert type(back) is np.ndarray
    np.testing.assert_array_equal(back, array, strict=True)


def test_arrow_values_keep_their_types(folder):
    values = {
        "ids": pa.array([2**53 + 1, None]),
        "uuids": pa.array([uuid.uuid4().bytes], pa.uuid()),
        "none": pa.array([], pa.string()),
        "vectors": pa.array([[1, 2], None, [3, 4]], pa.list_(pa.float32(), 2))[1:],
        "table": pa.table({"a": pa.chunked_array([pa.array([text]).dictionary_encode() for text in ("007", "7")])}),
        "no rows": pa.table({"a": pa.array([], pa.int8())}),
    }
    save(values, folder)
    back = restore(folder)
    assert back == values
    assert [type(value) for value in back.values()] == [type(value) for value in values.values()]
    assert fingerprint(back["ids"]) == fingerprint(values["ids"])


def test_a_stored_dataclass_works_after_restoring(folder):
    save(EdgeList.from_pairs(4, np.array([0, 1]), np.array([1, 2])), folder)
    assert restore(folder).degrees.tolist() == [1, 2, 1, 0]


def test_an_array_held_twice_is_written_once(tmp_path):
    array = np.arange(3)
    save((array, {"again": array}), tmp_path)
    assert len(list(tmp_path.rglob("*.npy"))) == 1


@dataclass
class Unregistered:
    value: int


@pytest.mark.parametrize("value", [Unregistered(1), np.array([{}]), {1: 2}, {"f": print}])
def test_what_would_need_pickle_is_refused_and_nothing_is_written(tmp_path, value):
    with pytest.raises(TypeError, match="cannot store"):
        save(value, tmp_path)
    assert not list(tmp_path.iterdir())


def test_saving_again_leaves_mapped_arrays_whole(tmp_path):
    save((np.arange(200_000), pa.array(np.arange(200_000))), tmp_path)
    numbers, column = restore(tmp_path)
    assert isinstance(numbers.base, np.memmap)
    save(np.zeros(1), tmp_path)
    assert numbers[-1] == column[-1].as_py() == 199_999
    assert restore(tmp_path).tolist() == [0]
    assert [path.name for path in tmp_path.glob("*/*")] == ["0.npy"]


def test_small_artifacts_hold_no_file_descriptor(folder):
    save([np.arange(3), np.ones(1000)], folder)
    before = psutil.Process().num_fds()
    held = [restore(folder) for _ in range(20)]
    assert psutil.Process().num_fds() - before < len(held)


@pytest.mark.parametrize("size", [3, 200_000])
def test_changing_a_restored_array_leaves_its_file_alone(tmp_path, size):
    save(np.zeros(size), tmp_path)
    restore(tmp_path)[:] = 1
    assert not restore(tmp_path).any()


def test_saving_leaves_other_files_in_the_folder(tmp_path):
    (tmp_path / "arrays-mine").mkdir()
    save(np.zeros(3), tmp_path)
    assert (tmp_path / "arrays-mine").is_dir()


def test_a_failed_save_leaves_the_earlier_object(folder, monkeypatch):
    def full_disk(part, stream):
        stream.write(b"half")
        raise OSError("No space left on device")

    save(np.arange(3), folder)
    monkeypatch.setattr(folder_module, "_write_part", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(np.arange(5), folder)
    assert restore(folder).tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", ["*/0.npy", "*/1.arrow", "manifest.json"])
def test_a_truncated_file_is_named_as_damage(tmp_path, name):
    save((np.arange(100), pa.array(range(100))), tmp_path)
    (path,) = tmp_path.glob(name)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(ArtifactError, match="is damaged"):
        restore(tmp_path)


@pytest.mark.parametrize("name", ["*/0.npy", "*/1.arrow", "manifest.json"])
def test_a_changed_byte_is_named_as_damage(folder, name):
    text = b"0.123456"
    save((np.frombuffer(text, np.uint8), pa.array([text]), float(text)), folder)
    (path,) = locate(folder).glob(name)
    path.write_bytes(path.read_bytes().replace(text, b"0.123457"))
    with pytest.raises(ArtifactError, match=rf"is damaged.*{path.name} does not match its checksum"):
        restore(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 3}, "newer kinscore.*Upgrade"), ({"object": {"jungle()": {}}}, 'unknown type "jungle"')],
)
def test_an_artifact_of_a_newer_version_is_refused(tmp_path, change, message):
    save(1, tmp_path)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest_of(tmp_path) | change))
    with pytest.raises(ArtifactError, match=message):
        restore(tmp_path)


def test_an_empty_folder_is_a_clear_error(folder):
    with pytest.raises(ArtifactError, match="holds no complete artifact"):
        restore(folder)


@pytest.mark.parametrize("url", ["memory://me:hunter2@bucket/x", "memory://bucket/x?signature=hunter2"])
def test_a_url_with_a_secret_is_refused_without_showing_it(url):
    with pytest.raises(JobError, match="credentials in the environment") as caught:
        save(1, url)
    assert "hunter2" not in str(caught.value)


def test_an_unknown_store_is_a_job_error():
    with pytest.raises(JobError, match="cannot open nowhere://"):
        save(1, "nowhere://bucket/x")


def test_the_fingerprint_follows_the_content(folder):
    model = {"beta": np.array([1.0, 2.0]), "rho": math.nan, "classes": pa.array(["a", "b"])}
    save(model, folder)
    assert fingerprint(restore(folder)) == fingerprint(model)
    changes = {"beta": np.array([1.0, 2.5])}, {"rho": 0.5}, {"classes": pa.array(["a", "c"])}
    assert len({fingerprint(model | change) for change in ({}, *changes)}) == 4


def test_the_fingerprint_is_the_same_whether_equal_arrays_are_one_or_two():
    values = np.arange(3)
    assert fingerprint([values, values]) == fingerprint([values, values.copy()]) != fingerprint([values, values + 1])


def test_neither_a_fingerprint_nor_a_read_from_an_object_store_copies_an_array(s3):
    numbers, url = np.arange(5_000_000), f"{s3.bucket()}/numbers"
    save({"array": numbers[:200_000], "table": pa.table({"id": numbers[:200_000]})}, url)
    before = pa.total_allocated_bytes()
    found = restore(url)
    assert isinstance(found["array"].base, np.memmap)
    assert pa.total_allocated_bytes() - before < 10_000
    assert np.array_equal(found["array"], found["table"]["id"])
    tracemalloc.start()
    fingerprint(numbers)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < numbers.nbytes
