"""``kinscore models`` and ``kinscore erase``."""

import argparse
from datetime import datetime
from typing import TYPE_CHECKING

from kinscore.cli import trees
from kinscore.cli.arguments import Commands, add_job_command, read_job

if TYPE_CHECKING:
    from kinscore.model_store import ModelStore, Move


def add_commands(commands: Commands) -> None:
    summary = "list a job's models, change the one that scores, or read a tree"
    actions = commands.add_parser("models", help=summary, description=summary).add_subparsers(
        required=True, metavar="ACTION"
    )
    add_job_command(actions, "list", _list, "list the models in the store, and the promotions")
    promote = add_job_command(actions, "promote", _promote, "score with a model that passed the gate")
    promote.add_argument("model_id", nargs="?", metavar="MODEL_ID", help="by default the latest that was trained")
    promote.add_argument("--force", action="store_true", help="also if it was worse than the promoted model")
    rollback = add_job_command(actions, "rollback", _rollback, "go back to the model before the promoted one")
    for parser in promote, rollback:
        parser.add_argument(
            "--from",
            dest="since",
            metavar="TIME",
            help="the first as_of that it holds for (default: the latest scored)",
        )
    trees.add_actions(actions)
    erase = add_job_command(commands, "erase", _erase, "remove an id from a job's result tables and files")
    erase.add_argument("id", metavar="ID")


def _store(arguments: argparse.Namespace) -> "ModelStore":
    job = read_job(arguments)

    from kinscore.stages.promoted import open_store

    return open_store(job)


def _since(arguments: argparse.Namespace) -> datetime | None:
    from kinscore.job import parse_as_of

    return None if arguments.since is None else parse_as_of(arguments.since)


def _list(arguments: argparse.Namespace) -> None:
    from tabulate import tabulate

    store = _store(arguments)
    versions, moves = store.versions(), list(store.moves())
    if not versions:
        print(f"There are no models in {store.folder}.")
        return
    states = {move.model_id: "replaced" for move in moves} | {move.model_id: "promoted" for move in moves[:1]}
    rows = [
        (
            each.model_id,
            each.model,
            each.as_of,
            states.get(each.model_id, "passed") if each.outcome == "passed" else each.outcome,
            " ".join(each.reasons),
        )
        for each in versions
    ]
    print(
        tabulate(rows, ["model_id", "model", "trained as of", "state", "why"], disable_numparse=True, maxcolwidths=60)
    )
    if moves:
        history = [(move.since, move.action, move.model_id, move.by) for move in reversed(moves)]
        print(f"\n{tabulate(history, ['from', 'action', 'model_id', 'by'], disable_numparse=True)}")


def _promote(arguments: argparse.Namespace) -> None:
    _say(_store(arguments).promote(arguments.model_id, _since(arguments), force=arguments.force))


def _rollback(arguments: argparse.Namespace) -> None:
    _say(_store(arguments).rollback(_since(arguments)))


def _say(move: "Move") -> None:
    print(
        f"Runs from {move.since} on score with model {move.model_id}. Published scores stay until they are run again."
    )


def _erase(arguments: argparse.Namespace) -> None:
    job = read_job(arguments)

    from kinscore.loading import open_output
    from kinscore.stages.pruning import remove_files_with_ids

    output = open_output(job)
    if not (erased := output.erase(job.name, job.nodes.id, arguments.id)):
        print(f"No rows were erased: there is no table {job.output.table} in {output.store}.")
    for table, rows in erased.items():
        print(f"{table}: {rows:,} rows erased.")
    print(f"{remove_files_with_ids(job):,} artifacts that hold ids were removed. Erase the id from the sources too.")
