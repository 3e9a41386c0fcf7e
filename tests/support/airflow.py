"""A real Airflow for tests.

Starting Airflow takes far longer than a small DAG run, so one process of its own runs all the DAGs, by the
call that ``airflow dags test`` makes. The tests' process never imports Airflow.
"""

import json
import multiprocessing
import os
import shutil
import sqlite3
import sys
import textwrap
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime
from unittest.mock import patch

import pytest

from kinscore.demo.private_airflow import environment, run_airflow

HEADER = """\
from datetime import *
from pathlib import Path

from airflow.sdk import DAG, Asset, TaskGroup, chain, task, task_group
from kinscore.operators import *

"""


@dataclass
class DagRun:
    """Tasks are keyed by their ids within their group."""

    run_id: str
    state: str
    states: dict
    tries: dict
    xcoms: dict
    log: str


class Airflow:
    def __init__(self, folder):
        self.home, self.dags, self.log = folder / "home", folder / "dags", folder / "runs.log"
        self.env = environment(self.home, self.dags)
        # The names and values that are patched while a DAG runs.
        self.patches = []

    def __enter__(self):
        self.dags.mkdir()
        self.command("db", "migrate")
        spawn = multiprocessing.get_context("spawn")
        self._process = ProcessPoolExecutor(1, spawn, _become_airflow, (self.env, self.log))
        return self

    def __exit__(self, *_):
        self._process.shutdown()

    def command(self, *arguments):
        run_airflow(list(arguments), self.env, self.log)

    def clear_dags(self):
        shutil.rmtree(self.dags)
        self.dags.mkdir()

    def write(self, body, dag_options="", dag_id=None, **values):
        """Write a DAG file around ``body``, in which ``values`` are variables, and return the DAG's id."""
        dag_id = dag_id or f"dag_{uuid.uuid4().hex}"
        variables = "".join(f"{name} = {value!r}\n" for name, value in values.items())
        block = textwrap.indent(textwrap.dedent(body), "    ")
        source = f"{HEADER}{variables}\nwith DAG({dag_id!r}, {dag_options}) as dag:\n{block}\n"
        (self.dags / f"{dag_id}.py").write_text(source)
        return dag_id

    def parse(self, dag_id, expression="None"):
        """Return Airflow's import errors for a DAG, or else the value of an expression in ``dag`` or ``dags``."""
        return self._process.submit(_parse, str(self.dags / f"{dag_id}.py"), expression).result()

    def select(self, sql, *values):
        """Query Airflow's own database."""
        with closing(sqlite3.connect(self.home / "airflow.db")) as database:
            return database.execute(sql, values).fetchall()

    def asset_events(self, dag_id):
        """Return the URI and the extra of each event that a DAG's tasks have made."""
        events = "asset_event JOIN asset ON asset.id = asset_id WHERE source_dag_id = ? ORDER BY uri, timestamp"
        return [
            (uri, json.loads(extra))
            for uri, extra in self.select(f"SELECT uri, asset_event.extra FROM {events}", dag_id)
        ]

    def mark_runs(self, dag_id, run_type):
        """A test run is always a manual one. Have this DAG's recorded as the scheduler or a backfill would."""
        with closing(sqlite3.connect(self.home / "airflow.db")) as database:
            database.execute(
                f"CREATE TRIGGER {dag_id} AFTER INSERT ON dag_run WHEN NEW.dag_id = '{dag_id}' "
                f"BEGIN UPDATE dag_run SET run_type = '{run_type}' WHERE id = NEW.id; END"
            )

    def run(self, dag_id, date="2025-01-01", env=None, file=None, **options):
        """Run a DAG, whose file has its name unless that is given."""
        file = str(self.dags / f"{file or dag_id}.py")
        start = self.log.stat().st_size
        run_id, state = self._process.submit(_test, file, dag_id, date, env or {}, self.patches, options).result()
        where = "FROM task_instance WHERE dag_id = ? AND run_id = ? ORDER BY try_number"
        tasks = self.select(f"SELECT task_id, state, try_number {where}", dag_id, run_id)
        xcoms = self._process.submit(_xcoms, dag_id, run_id).result()
        return DagRun(
            run_id,
            state,
            {_short(task): state for task, state, _ in tasks},
            {_short(task): tries for task, _, tries in tasks},
            {_short(task): json.loads(value, parse_constant=pytest.fail) for task, value in xcoms},
            self.log.read_bytes()[start:].decode(errors="replace"),
        )


def _short(task_id):
    return task_id.rpartition(".")[2]


def _become_airflow(env, log):
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as stream:
        os.dup2(stream.fileno(), 1)
        os.dup2(stream.fileno(), 2)


def _bag(file):
    from airflow.dag_processing.dagbag import DagBag

    return DagBag(file)


def _parse(file, expression):
    bag = _bag(file)
    if bag.import_errors:
        return "\n".join(bag.import_errors.values())
    return eval(expression, {"dag": next(iter(bag.dags.values())), "dags": bag.dags})


def _sleep(seconds, sleep=time.sleep):
    """``DAG.test`` idles for a second whenever it has no task to run, which is once for each task behind a failure."""
    is_idling = sys._getframe(1).f_code.co_qualname == "DAG.test"
    sleep(0.01 if is_idling else seconds)


def _test(file, dag_id, date, env, patches, options):
    with patch.dict(os.environ, env), ExitStack() as patched:
        for name, value in [("time.sleep", _sleep), *patches]:
            patched.enter_context(patch(name, value))
        bag = _bag(file)
        assert not bag.import_errors, bag.import_errors
        run = bag.dags[dag_id].test(logical_date=date and datetime.fromisoformat(f"{date}T00:00Z"), **options)
    sys.stdout.flush()
    return run.run_id, str(run.state)


def _xcoms(dag_id, run_id):
    from airflow.models.xcom import XComModel
    from airflow.utils.session import create_session

    with create_session() as session:
        rows = session.scalars(XComModel.get_many(run_id=run_id, dag_ids=dag_id, key="return_value"))
        return [(row.task_id, row.value if isinstance(row.value, str) else json.dumps(row.value)) for row in rows]
