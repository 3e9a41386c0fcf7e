"""Airflow as it runs on many machines, on loopback: the CeleryExecutor, Redis, Postgres and two workers.

Each worker has a home, a copy of the DAGs, a temporary folder and a working folder of its own, and runs one task at
a time. It is told of the API server, of Redis and of S3, and not of Airflow's database.
"""

import os
import secrets
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from kinscore.demo.private_airflow import LOOPBACK, environment, free_port, running
from tests.support.airflow import Airflow
from tests.support.postgres import postgres_server
from tests.support.servers import Servers

WORKERS = ("north", "south")
_ROOT = Path(__file__).resolve().parents[2]
_SETTINGS = {
    "CORE__EXECUTOR": "CeleryExecutor",
    "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "True",
    "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
    "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.3",
    # How long a dead worker's task goes unnoticed. The default is five minutes.
    "SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "20",
    "SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT_DETECTION_INTERVAL": "1",
    "WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
    # More would be a pool of processes, each of which imports Airflow.
    "CELERY__SYNC_PARALLELISM": "1",
}


class Cluster(Airflow):
    """Write the DAGs, then ``start``. The connection ``pg`` leads to the database that ``postgres`` queries."""

    # The modules that a worker imports before it forks any task.
    preload = ("tests.support.preload",)

    def __enter__(self):
        if not shutil.which("redis-server"):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("Redis is not installed")
        self.folder = self.home.parent
        self.dags.mkdir()
        with ExitStack() as stack:
            self.postgres = stack.enter_context(postgres_server())
            # Every wait polls the database, and a new connection costs far more than its query.
            self._connection = stack.enter_context(self.postgres.connect())
            port, password = free_port(), secrets.token_hex(8)
            redis = ["redis-server", "--bind", LOOPBACK, "--port", str(port), "--requirepass", password, "--save", ""]
            stack.enter_context(running([*redis, "--dir", self.folder], self.env, self.folder / "redis.log"))
            broker = f"redis://:{password}@{LOOPBACK}:{port}"
            settings = _SETTINGS | {"CELERY__BROKER_URL": f"{broker}/0", "CELERY__RESULT_BACKEND": f"{broker}/1"}
            self.env |= {f"AIRFLOW__{key}": value for key, value in settings.items()}
            self.env["PYTHONPATH"] = os.pathsep.join(filter(None, [self.env.get("PYTHONPATH"), str(_ROOT)]))
            self.env["AIRFLOW_CONN_PG"] = self.postgres.as_json()
            self.servers = stack.enter_context(Servers(self.env, self.folder))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self, dag_ids):
        """Start everything, and wait until these DAGs can be run."""
        self.start_workers()
        database = {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": self.postgres.uri().replace(":", "+psycopg:", 1)}
        self.env |= database
        self.command("db", "migrate")
        self.servers.start_api_server(env=database)
        self.servers.start("dag-processor", env=database)
        self.servers.start("scheduler", "--skip-serve-logs", env=database)
        self.servers.wait_for_api_server()
        self.servers.wait_for(lambda: set(dag_ids) <= dict(self.select("SELECT dag_id, 1 FROM serialized_dag")).keys())
        self._token = self.servers.call("GET", "/auth/token")["access_token"]

    def start_workers(self):
        """Start those that are not running."""
        for name in (name for name in WORKERS if name not in self.servers):
            own = self.folder / name
            shutil.copytree(self.dags, own / "dags", dirs_exist_ok=True)
            (own / "tmp").mkdir(exist_ok=True)
            places = environment(own / "home", own / "dags")
            env = {key: places[key] for key in ("AIRFLOW_HOME", "AIRFLOW__CORE__DAGS_FOLDER")}
            env |= {"TMPDIR": str(own / "tmp"), "KINSCORE_THREADS": "1"}
            options = "--skip-serve-logs", "--concurrency", "1", "--without-mingle", "--without-gossip"
            options += "--celery-hostname", name, "--pid", str(own / f"{secrets.token_hex(4)}.pid")
            self.servers.start("celery", "worker", *options, name=name, env=env, cwd=own, preload=self.preload)

    def stalled(self):
        """Return the file by which a worker shows that a task of its own has come to ``stall``, if one has."""
        return next(self.folder.glob("*/tmp/stalled"), None)

    def kill_stalled_worker(self):
        """Wait for a task to stall, SIGKILL every process of its worker, and return the worker's name."""
        stalled = self.servers.wait_for(self.stalled, self.logs)
        self.servers.kill(name := stalled.parents[1].name)
        stalled.unlink()
        return name

    def select(self, sql, *values):
        return self._connection.execute(sql.replace("?", "%s"), values).fetchall()

    def call(self, method, path, body=None):
        return self.servers.call(method, f"/api/v2/{path}", body, self._token)

    def trigger(self, dag_id):
        return self.call("POST", f"dags/{dag_id}/dagRuns", {"logical_date": None})["dag_run_id"]

    def wait_for_success(self, dag_id, runs=None):
        """Return the ids of a DAG's runs, by date, once they have all ended. There must be ``runs``, or some."""

        def ended():
            found = self.select("SELECT run_id, state FROM dag_run WHERE dag_id = ? ORDER BY run_after", dag_id)
            assert "failed" not in dict(found).values(), self.logs(dag_id)
            return len(found) >= (runs or 1) and set(dict(found).values()) == {"success"} and list(dict(found))

        return self.servers.wait_for(ended, lambda: self.logs(dag_id) + self.servers.log("scheduler")[-4000:])

    def logs(self, dag_id="*", worker="*"):
        files = self.folder.glob(f"{worker}/home/logs/dag_id={dag_id}/**/*.log")
        return "".join(file.read_text() for file in files)

    def results(self, schema):
        """Return the rows of the result tables in a schema, less what says when and by which run they were made."""
        listed = "SELECT table_name FROM information_schema.tables WHERE table_schema = ? AND table_name <> ?"
        row = "(to_jsonb(t) - 'run_id' - 'scored_at')::text"
        return {
            table: self.select(f"SELECT {row} FROM {schema}.{table} t ORDER BY 1")
            for (table,) in self.select(listed, schema, "kinscore_runs")
        }
