"""The actions of ``kinscore models`` that read a tree."""

import argparse
import sys
from typing import TYPE_CHECKING

from kinscore.cli.arguments import Commands, add_job_command, read_job
from kinscore.errors import JobError

if TYPE_CHECKING:
    from kinscore.data.parts import Part
    from kinscore.rules import ReadableTree


def add_actions(actions: Commands) -> None:
    rules = add_job_command(actions, "rules", _rules, "print a tree's rules")
    sql = add_job_command(actions, "sql", _sql, "print a tree as a SQL expression")
    leaves = add_job_command(actions, "leaves", _leaves, "print each label's probability in each leaf, as CSV")
    for parser in rules, sql, leaves:
        parser.add_argument("model_id", nargs="?", metavar="MODEL_ID", help="by default the promoted model")
        parser.add_argument("--target", help="which of the job's targets, if it has several")
        parser.add_argument("--segment", help="which of the job's segments, by its name in the result tables")
    sql.add_argument("--dialect", default="duckdb", help="duckdb (default), postgres, sqlite, snowflake or bigquery")
    sql.add_argument("--column", help="a column of the scores, by default the prediction; or leaf")
    sql.add_argument("--label", help="give the probability of this class or label")


def _trees(arguments: argparse.Namespace) -> dict["Part", "ReadableTree"]:
    job = read_job(arguments)

    from kinscore.data.parts import Part, segments_of, targets_of
    from kinscore.rules import ReadableTree
    from kinscore.stages.promoted import open_store
    from kinscore.validation.links import LinkScorer
    from kinscore.warehouse.names import suggest

    store = open_store(job)
    model_id = arguments.model_id or (move.model_id if (move := store.promoted()) else None)
    if model_id is None:
        raise JobError(f"The job {job.name} has no promoted model in {store.folder}. Train one, or name a MODEL_ID.")
    if not any(each.model_id == model_id and each.outcome != "refused" for each in store.versions()):
        raise JobError(f"{store.folder} keeps no model {model_id}. See kinscore models list.")
    if isinstance(model := store.model(model_id), LinkScorer):
        raise JobError(f"Model {model_id} is a {model.name} model of links, and only a tree has rules.")
    scorers = store.scorers(model_id)
    for key, known in ("segment", segments_of(scorers)), ("target", targets_of(scorers)):
        if (wanted := getattr(arguments, key)) is not None:
            if wanted not in known:
                raise JobError(f'--{key}: the model has no "{wanted}". {suggest(wanted, known)}')
            scorers = {name: each for name, each in scorers.items() if getattr(Part.named(name), key) == wanted}
    interval, threshold = job.output.interval, job.output.threshold
    return {Part.named(name): ReadableTree(each, interval, threshold) for name, each in scorers.items()}


def _only_tree(arguments: argparse.Namespace) -> "ReadableTree":
    trees = _trees(arguments)
    if len(segments := {part.segment for part in trees}) > 1:
        raise JobError(f"The model has {len(segments):,} segments. Choose one with --segment.")
    if len(trees) > 1:
        raise JobError(f"The model predicts {', '.join(part.target for part in trees)}. Choose one with --target.")
    return next(iter(trees.values()))


def _rules(arguments: argparse.Namespace) -> None:
    trees = _trees(arguments)

    from kinscore.rules.wording import shown

    for part, tree in trees.items():
        for row in tree.rules().to_pylist():
            leaf, rule = row.pop("leaf"), row.pop("rule")
            figures = ", ".join(f"{name} {shown(value)}" for name, value in row.items() if value is not None)
            print(f"{', '.join(filter(None, part))}, leaf {leaf}: {rule}\n    {figures}")


def _sql(arguments: argparse.Namespace) -> None:
    print(_only_tree(arguments).sql(arguments.dialect, arguments.column, arguments.label))


def _leaves(arguments: argparse.Namespace) -> None:
    import csv

    table, writer = _only_tree(arguments).leaves(), csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(table.column_names)
    writer.writerows(row.values() for row in table.to_pylist())
