"""``kinscore run`` and ``kinscore check``."""

import argparse
import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from kinscore.cli.arguments import Commands, add_job_command, read_job
from kinscore.cli.process import importing, prepare_to_fit
from kinscore.cli.terminal import attended
from kinscore.errors import GateRefusedError
from kinscore.modes import MODES

if TYPE_CHECKING:
    from kinscore.stages import Run


def add_commands(commands: Commands) -> None:
    for name, command, summary in (
        ("run", _run, "run a job without Airflow"),
        ("check", _check, "check a job, its sources and its output, without fitting or writing"),
    ):
        parser = add_job_command(commands, name, attended(command), summary)
        parser.add_argument(
            "--as-of", metavar="TIME", help="an ISO 8601 date or time, in UTC unless it says (default: now)"
        )
        parser.add_argument(
            "--mode", choices=MODES, default="both", help="only train, or only score with the promoted model"
        )


@importing()
def _start(arguments: argparse.Namespace) -> "Run":
    from kinscore.job import parse_as_of

    now, job = datetime.now(UTC), read_job(arguments)
    as_of = now if arguments.as_of is None else parse_as_of(arguments.as_of)

    from kinscore.stages import Run

    return Run.start(job, f"cli__{now.isoformat()}", as_of, mode=arguments.mode, in_process=True)


def _run(arguments: argparse.Namespace) -> None:
    run = _start(arguments)

    from kinscore.stages import WriteSkippedError, describe, report_file
    from kinscore.stages.ahead import in_turn

    if "fit" in MODES[run.mode]:
        prepare_to_fit()
    where = f"{'report':<10}{report_file(run)}"
    try:
        for name, summary in in_turn(run):
            print(describe(name, summary), flush=True)
    except WriteSkippedError as skipped:
        print(skipped)
    except GateRefusedError:
        print(where)
        raise
    print(where)


def _print_ddl(statements: list[str]) -> None:
    if sys.stdout.isatty():
        # On a terminal, a hundred lines of SQL would bury the findings.
        print("A run creates the output's missing tables. For their SQL, and two views, send this output to a file.")
        return
    print("-- The output's tables, which a run creates if they are missing, and views that you may add.")
    print("".join(f"{sql};\n" for sql in statements))


def _check(arguments: argparse.Namespace) -> None:
    run = _start(arguments)

    from kinscore.stages import check, describe, summarise
    from kinscore.stages.budget import outlook

    print(describe("load", summarise(data := check(run, _print_ddl))))
    print(f"{'memory':<10}{outlook(run, data)}")
    print(f"The job {run.job.name}, its sources and its output are in order. Nothing was fitted or written.")
