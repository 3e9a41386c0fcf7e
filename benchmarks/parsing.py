"""What importing the operators and building a group add to the CPU time of parsing a DAG file.

As in Airflow's DAG processor, each file is parsed and serialised in a fresh fork of a process that has Airflow loaded.
"""

import compileall
import gc
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.results import Figure

ROOT = Path(__file__).resolve().parents[1]
TRIES = 9
PLAIN = """
from airflow.sdk import DAG, BaseOperator, TaskGroup, chain

with DAG("plain", schedule="@daily"), TaskGroup("job"):
    chain(*(BaseOperator(task_id=f"stage_{number}") for number in range(6)))
"""
GROUP = """
from airflow.sdk import DAG

from kinscore.operators import scoring_group

with DAG("scoring", schedule="@daily"):
    scoring_group({job!r}, **{keywords!r})
"""
CASES = {
    "tables behind a connection": ("churn", {}),
    "three relations and a related table, in files": ("fraud", {}),
    "nodes on S3": ("house_prices", {"nodes": "s3://bucket/houses.parquet"}),
}


def run(_sizes):
    from kinscore.demo.private_airflow import environment

    # An installed package has bytecode, whether or not Python may write any here.
    for package in ("src/kinscore", "operators", "plugin"):
        compileall.compile_dir(ROOT / package, quiet=1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sources = [GROUP.format(job=str(ROOT / f"dags/jobs/{job}.yaml"), keywords=own) for job, own in CASES.values()]
        files = [folder / f"dag_{number}.py" for number in range(len(sources) + 1)]
        for file, source in zip(files, [PLAIN, *sources], strict=True):
            file.write_text(source)
        command = [sys.executable, "-m", "benchmarks.parsing", *files]
        output = subprocess.check_output(command, env=environment(folder / "home", folder), cwd=ROOT, text=True)
    plain, *others = json.loads(output.splitlines()[-1])
    yield Figure("six plain tasks, ms", 1000 * plain)
    for case, seconds in zip(CASES, others, strict=True):
        yield Figure(f"added by a group with {case}, ms", 1000 * (seconds - plain), at_most=100)


def _in_a_fork(parse, file):
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            start = time.process_time()
            parse(file)
            os.write(writer, str(time.process_time() - start).encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with os.fdopen(reader) as stream:
        return float(stream.read())


def _medians(files):
    import airflow.dag_processing.manager  # noqa: F401
    from airflow.dag_processing.dagbag import DagBag
    from airflow.providers_manager import ProvidersManager
    from airflow.serialization.serialized_objects import DagSerialization

    def parse(file):
        (dag,) = DagBag(file).dags.values()
        DagSerialization.to_dict(dag)

    ProvidersManager().initialize_providers_configuration()
    parse(files[0])
    assert "kinscore.job" not in sys.modules
    gc.freeze()
    rounds = [[_in_a_fork(parse, file) for file in files] for _ in range(TRIES)]
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


if __name__ == "__main__":
    print(json.dumps(_medians(sys.argv[1:])))
