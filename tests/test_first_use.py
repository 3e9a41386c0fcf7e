"""What a new user meets: drafts from tables that are no edge list, and output that can be read."""

import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from kinscore.cli import main
from kinscore.stages.wording import _lift

IDS = np.arange(60)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def drafted(tmp_path, columns, *more):
    price = pa.array(np.sin(IDS), mask=IDS % 3 == 0)
    pq.write_table(pa.table({"code": IDS, "price": price, **columns}), "nodes.parquet")
    return main(["init", "nodes.parquet", *more]) or yaml.safe_load((tmp_path / "job.yaml").read_text())


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (("Lon", "Lat"), {"longitude": "Lon", "latitude": "Lat"}),
        (("utm_x", "utm_y"), {"coordinates": ["utm_x", "utm_y"]}),
    ],
)
def test_nodes_alone_are_linked_by_their_coordinates(tmp_path, names, keys):
    job = drafted(tmp_path, dict(zip(names, (np.cos(IDS), IDS / 7), strict=True)))
    assert (job["nodes"]["id"], job["relations"]) == ("code", {"nearby": {"nearest": 10, **keys}})


def test_nodes_alone_without_coordinates_are_told_what_to_give(tmp_path, capsys):
    assert drafted(tmp_path, {"area": IDS / 7}) == 2
    assert "Give a table of links" in capsys.readouterr().err
    assert not (tmp_path / "job.yaml").exists()


def test_a_table_of_memberships_links_those_who_share_a_value(tmp_path):
    roles = {"role": ["lead", "extra"] * 30, "film": IDS, "actor": [f"a{at % 9}" for at in IDS]}
    pq.write_table(pa.table(roles), "roles.parquet")
    shared = {"through": {"path": "roles.parquet"}, "node": "film", "via": "actor"}
    assert drafted(tmp_path, {}, "roles.parquet")["relations"] == {"shared": shared}


def test_check_keeps_its_sql_off_a_terminal(tmp_path, capsys, monkeypatch):
    drafted(tmp_path, {"x": np.cos(IDS), "y": IDS / 7})
    for is_terminal in False, True:
        monkeypatch.setattr(sys.stdout, "isatty", lambda answer=is_terminal: answer)
        assert main(["check", "job.yaml"]) == 0
        assert ("CREATE TABLE" in capsys.readouterr().out) != is_terminal


def test_a_lifts_bound_of_thirty_digits_is_put_in_words():
    lift = {"metric": "loss_reduction", "value": 0.685, "lower": -9.6e27, "upper": 1.0, "note": None}
    said = _lift("it", lift, {"loss": "log loss", "level": 0.95})
    assert said.endswith("(95% interval under -1000% to 100.0%), which may be chance")


def test_trees_that_cannot_split_print_nothing_from_a_new_thread():
    # The level is the thread's own, so only a new process has a thread that was never silenced.
    program = """if True:
        import numpy as np, pyarrow as pa, kinscore
        at = np.arange(3000)
        nodes = pa.table({"id": at, "x": at % 2, "y": (at % 2 == 0) ^ (at % 7 == 0)})
        kinscore.fit(kinscore.load(nodes=nodes, relations={}, target="y", features=["x"]), "boosting").estimates
    """
    env = os.environ | {"KINSCORE_THREADS": "2"}
    assert subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, check=True).stdout == b""
