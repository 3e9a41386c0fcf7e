"""Run a design's cells, or some of them, and list the worst gaps. Exit with 1 if a cell fails or a limit is passed."""

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path

from benchmarks import everything
from benchmarks.everything.design import DESIGNS, INTERFACES, STARTS
from benchmarks.everything.gaps import faults, gaps, markdown
from benchmarks.everything.running import read_results, run_cells
from benchmarks.everything.shapes import SHAPES
from benchmarks.everything.subjects import SUBJECTS

_SHOWN = 5


def parse():
    parser = argparse.ArgumentParser(description=everything.__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("design", nargs="?", choices=DESIGNS, default="covering")
    parser.add_argument("--subjects", nargs="+", default=["*"], help="names or patterns, such as 'model/lag*'")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--sizes", nargs="+", type=int, help="in place of the design's")
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--starts", nargs="+", choices=STARTS, default=STARTS)
    parser.add_argument("--cap", type=float, help="seconds after which a cell is stopped")
    parser.add_argument("--folder", type=Path, default=Path(".kinscore/everything"), help="for results and kernels")
    parser.add_argument("--again", action="store_true", help="also run the cells that have a result")
    parser.add_argument("--list", action="store_true", help="run nothing, and name the cells that have no result")
    parser.add_argument("--clock", choices=("seconds", "cpu"), default="seconds", help="for the gaps and the table")
    parser.add_argument("--markdown", action="store_true", help="end with a table for the docs")
    options = parser.parse_args()
    if unknown := [each for each in options.subjects if not any(fnmatch(name, each) for name in SUBJECTS)]:
        parser.error(f"no subject matches {', '.join(unknown)}. Choose from: {', '.join(SUBJECTS)}")
    return options


def line(cell, result):
    if "failure" in result:
        return f"{cell!s:<80} {result['failure']}"
    steps = ", ".join(f"{name} {seconds:.1f}" for name, seconds in result.get("steps", {}).items())
    return f"{cell!s:<80} {result['seconds']:7.2f} s {result['cpu']:7.2f} CPU s {result['peak']:5.2f} GB  {steps}"


def main(options):
    design, sizes, cap = DESIGNS[options.design]
    cells = [
        cell
        for cell in design(options.sizes or sizes)
        if any(fnmatch(cell.subject, each) for each in options.subjects)
        and (cell.shape in options.shapes and cell.interface in options.interfaces and cell.start in options.starts)
    ]
    results = {} if options.again else read_results(options.folder)
    left = [cell for cell in cells if cell not in results]
    print(f"{len(left):,} of {len(cells):,} cells are left.", *(left if options.list else ()), sep="\n", flush=True)
    for cell, result in () if options.list else run_cells(left, options.folder, options.cap or cap):
        results[cell] = result
        print(line(cell, result), flush=True)
    results = {cell: results[cell] for cell in cells if cell in results}
    failed, found = faults(results), gaps(results, options.clock)
    for title, lines in {"Faults": failed, **found}.items():
        shown = [each for at, each in enumerate(lines) if lines is failed or at < _SHOWN or each.is_missed]
        if shown:
            print(f"\n{title}", *shown, sep="\n")
    if options.markdown:
        print(f"\n{markdown(results, options.clock)}")
    return bool(failed) or any(figure.is_missed for figures in found.values() for figure in figures)


if __name__ == "__main__":
    sys.exit(main(parse()))
