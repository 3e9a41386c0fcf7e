"""Set an example up in a folder, run its DAG, and show what came of it."""

import shutil
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from tabulate import tabulate

import kinscore
from kinscore.demo.generate import EXAMPLES
from kinscore.demo.private_airflow import environment, run_airflow
from kinscore.job import parse_job, read_job_file
from kinscore.stages import STAGES, Run, describe
from kinscore.stages.folders import latest_run_folder
from kinscore.warehouse.names import quote, split_table_name

_SHOWN = {"prediction", "probability", "rank", "lower", "upper", "labelled_neighbours"}


def run_demo(example: str, folder: Path) -> None:
    """Run an example in ``folder``. A DAG or job file that is already there is kept, so edits to it take effect."""
    root = folder.resolve()
    job_file = Path("dags", "jobs", f"{example}.yaml")
    _set_up(example, root, [Path("dags", f"{example}.py"), job_file])
    job = parse_job(read_job_file(root / job_file), (root / job_file).parent)
    print(f"The data is generated, not real. It is in {folder / 'data'}.")
    print(f"Running the DAG {folder / 'dags' / example}.py through Airflow. This takes about half a minute.\n")

    env, log = environment(root / "airflow_home", root / "dags"), root / "airflow.log"
    log.unlink(missing_ok=True)
    run_airflow(["db", "migrate"], env, log)
    run_airflow(["dags", "test", f"kinscore_{example}"], env, log)

    run = Run.resume(str(latest_run_folder(job)))
    for stage in STAGES:
        print(describe(stage, run.get(f"summaries/{stage}")))
    if run.get("summaries/write")["rows"]:
        print(f"\nThe first scores:\n\n{_first_scores(run)}")
    print(f"\nThe tables kinscore_diagnostics, _coefficients, _metrics and _runs are beside {job.output.table}.")
    print(f"To use your own tables, start from {folder / job_file}. Airflow's log is {folder / log.name}.")


def _set_up(example: str, root: Path, files: list[Path]) -> None:
    for file in files:
        if not (root / file).exists():
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(Path(kinscore.__file__).parent / file, root / file)
    (root / "data").mkdir(exist_ok=True)
    for name, table in EXAMPLES[example]().items():
        if not (path := root / "data" / f"{name}.parquet").exists():
            pq.write_table(table, path)


def _first_scores(run: Run) -> str:
    """Read the scores back from the warehouse, as their users would."""
    job = run.job
    with duckdb.connect(str(job.output.database), read_only=True) as connection:
        table = connection.sql(
            f"FROM {quote(*split_table_name(job.output.table))} WHERE run_id = ?", params=[run.run_id]
        )
        columns = [name for name in table.columns if name in {job.nodes.id, *_SHOWN, *job.output.keep}]
        order = quote("rank" if "rank" in columns else job.nodes.id)
        rows = table.select(", ".join(map(quote, columns))).order(order).limit(5).fetchall()
    return tabulate(rows, columns, floatfmt=".3f" if "probability" in columns else ",.0f")
