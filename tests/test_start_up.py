"""What a new process loads, and that its savings change no result."""

import os
import re
import subprocess
import sys
from importlib.machinery import PathFinder
from pathlib import Path

import yaml

import kinscore
from kinscore.cli import main
from tests.support.warehouse import query

COMMAND = """
import sys
from kinscore.cli import main
from kinscore.models.learners import trees

trees._MAX_ROUNDS = 10
assert main() == 0
unused = {"pandas", "sklearn", "scipy.stats", "kinscore.models.collective", "kinscore.models.links.latent"}
assert not unused & sys.modules.keys(), unused & sys.modules.keys()
import sklearn.tree
"""


def test_the_command_loads_only_what_its_job_needs_and_scores_as_a_plain_process_does(job, tmp_path):
    file, job = tmp_path / "job.yaml", job | {"model": "auto"}
    file.write_text(yaml.safe_dump(job))
    subprocess.run([sys.executable, "-c", COMMAND, "run", file], env=os.environ | {"KINSCORE_THREADS": "2"}, check=True)
    assert main(["run", str(file)]) == 0
    assert PathFinder in sys.meta_path
    for table, columns in ("scores", "parcel, prediction, lower"), ("kinscore_metrics", "model, metric, value, lower"):
        assert set(query(job, f"SELECT count(DISTINCT run_id) FROM {table} GROUP BY {columns}")) == {(2,)}


def test_a_new_process_finds_every_stored_type():
    files = Path(kinscore.__file__).parent.rglob("*.py")
    names = [name for file in files for name in re.findall(r'^@stored\("(.*)"\)', file.read_text(), re.MULTILINE)]
    code = "import sys; from kinscore.artifacts.encoding import _stored_type; list(map(_stored_type, sys.argv[1:]))"
    assert len(names) > 50
    subprocess.run([sys.executable, "-c", code, *names], check=True)
