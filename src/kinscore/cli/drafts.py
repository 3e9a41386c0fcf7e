"""``kinscore init`` and ``kinscore schema``."""

import argparse
import json
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kinscore.cli.arguments import Commands, add_command, read_job
from kinscore.errors import JobError, KinscoreError
from kinscore.warehouse import is_url, redact

SCHEMA_FILE = "kinscore.schema.json"


def add_commands(commands: Commands) -> None:
    init = add_command(commands, "init", _init, "draft a job file from a table of nodes and a table of edges")
    init.add_argument("nodes", metavar="NODES", help="Parquet or CSV with a row for each thing; or a table's name")
    links = "the same, with a row for each link or membership (default: link the nodes by their coordinates)"
    init.add_argument("edges", metavar="EDGES", nargs="?", help=links)
    init.add_argument("--database", metavar="FILE", help="the DuckDB file that has the two tables")
    init.add_argument("--target", metavar="COLUMN", help="the column to predict (default: the partly empty one)")
    init.add_argument("--id", metavar="COLUMN", help="the nodes' id (default: the column that the edges match)")
    init.add_argument("--csv", metavar="OPTIONS", help="the files' csv options, as in '{encoding: cp1252}'")
    init.add_argument("--job", type=Path, default=Path("job.yaml"), help="the file to create (default: %(default)s)")
    add_command(commands, "schema", lambda _: print(_schema()), "print the JSON Schema of job files, for editors")


def _schema() -> str:
    from kinscore.job.schema import job_schema

    return json.dumps(job_schema(), indent=2)


def _init(arguments: argparse.Namespace) -> None:
    path, base = arguments.job, arguments.job.parent.resolve()
    if os.path.lexists(path):
        raise JobError(f"{path} exists already. Remove it, or name another file with --job.")
    nodes = _place(arguments.nodes, arguments, base)
    edges = None if arguments.edges is None else _place(arguments.edges, arguments, base)

    from kinscore.drafting import draft
    from kinscore.loading import load_dataset

    base.mkdir(parents=True, exist_ok=True)
    text = draft(path.stem, nodes, edges, base, arguments.target, arguments.id)
    _create(path, f"# yaml-language-server: $schema=./{SCHEMA_FILE}\n{text}")
    with suppress(FileExistsError):
        _create(base / SCHEMA_FILE, _schema() + "\n")
    try:
        load_dataset(read_job(arguments), datetime.now(UTC))
    except KinscoreError as error:
        raise JobError(f"{path} is drafted, but needs a change. {error}") from None
    print(f"{text}\nWrote {path}. Check its guesses, then: kinscore run {path}")


def _place(name: str, arguments: argparse.Namespace, base: Path) -> dict[str, Any]:
    from kinscore.job.file import read_yaml

    csv = {} if arguments.csv is None else {"csv": read_yaml(arguments.csv.encode(), "--csv")}
    if arguments.database:
        return {"database": _from(base, arguments.database), "table": name} | csv
    return {"path": _from(base, name)} | csv


def _from(base: Path, location: str) -> str:
    """Return a location as a job file in a folder names it: relative, unless the two share only the root."""
    if is_url(location):
        if redact(location) != location:
            raise JobError(f"{redact(location)} holds a login or a query. Give credentials through the environment.")
        return location
    path = Path(location).absolute()
    path = path.parent.resolve() / path.name
    return os.path.relpath(path, base) if path.parts[:2] == base.parts[:2] else str(path)


def _create(path: Path, text: str) -> None:
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
