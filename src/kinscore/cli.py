"""The ``kinscore`` command. It imports numerics only once it has a job that is worth running."""

import argparse
import logging
import sys
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from kinscore.errors import GateRefusedError, KinscoreError, TransientError

if TYPE_CHECKING:
    from kinscore.stages import Run

_EXIT_CODES = """exit codes:
  0  done, or the gate skipped the write
  1  a fault that may pass, such as a locked file
  2  a bad job or bad data
  3  the gate refused to publish"""

log = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("kinscore").setLevel(logging.INFO if arguments.verbose else logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: log.warning("warning: %s", message)
            arguments.command(arguments)
    except (KinscoreError, TransientError, OSError) as error:
        print(f"kinscore: {error}", file=sys.stderr)
        return 3 if isinstance(error, GateRefusedError) else 2 if isinstance(error, KinscoreError) else 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kinscore",
        description="Graph-aware batch scoring for Apache Airflow.",
        epilog=_EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(verbose=False)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command, summary in (
        ("run", _run, "run a job without Airflow"),
        ("check", _check, "check a job, its sources and its output, without fitting or writing"),
    ):
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.add_argument("job", type=Path, metavar="JOB", help="the job's YAML file")
        sub.add_argument(
            "--as-of", metavar="TIME", help="an ISO 8601 date or time, in UTC unless it says (default: now)"
        )
        sub.add_argument("-v", "--verbose", action="store_true", help="log the details")
        sub.set_defaults(command=command)
    summary = "run an example DAG through Airflow, on generated data"
    demo = commands.add_parser("demo", help=summary, description=summary)
    demo.add_argument("example", nargs="?", choices=["churn", "fraud", "house_prices"], default="churn")
    demo.add_argument("--folder", type=Path, default=Path("kinscore-demo"), help="where to work (default: %(default)s)")
    demo.set_defaults(command=_demo)
    return parser


def _start(arguments: argparse.Namespace) -> "Run":
    from kinscore.job import parse_as_of, parse_job, read_job_file

    now = datetime.now(UTC)
    job = parse_job(read_job_file(arguments.job), arguments.job.absolute().parent)
    as_of = now if arguments.as_of is None else parse_as_of(arguments.as_of)

    from kinscore.stages import Run

    return Run.start(job, f"cli__{now.isoformat()}", as_of, in_process=True)


def _run(arguments: argparse.Namespace) -> None:
    run = _start(arguments)

    from kinscore.stages import STAGES, WriteSkippedError, describe

    try:
        for name, stage in STAGES.items():
            print(describe(name, stage(run)), flush=True)
    except WriteSkippedError as skipped:
        print(skipped)


def _check(arguments: argparse.Namespace) -> None:
    run = _start(arguments)

    from kinscore.stages import check, describe, summarise

    print(describe("load", summarise(check(run))))
    print(f"The job {run.job.name}, its sources and its output are in order. Nothing was fitted or written.")


def _demo(arguments: argparse.Namespace) -> None:
    from kinscore.demo import run_demo

    run_demo(arguments.example, arguments.folder)
