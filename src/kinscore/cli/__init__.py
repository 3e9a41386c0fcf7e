"""The ``kinscore`` command. It imports numerics only once it has a job that is worth running."""

import argparse
import logging
import sys
import warnings
from collections.abc import Sequence

from kinscore.cli import demo, drafts, jobs, models
from kinscore.cli.process import take_over
from kinscore.errors import GateRefusedError, KinscoreError, TransientError

_EXIT_CODES = """exit codes:
  0  done, or the gate skipped the write
  1  a fault that may pass, such as a locked file
  2  a bad job or bad data
  3  the gate refused to publish"""

log = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Without ``argv`` it is the one that started this process."""
    if argv is None:
        take_over()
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
    for module in (drafts, jobs, models, demo):
        module.add_commands(commands)
    return parser
