"""Which cells of the cross product are run."""

from itertools import cycle, product
from typing import NamedTuple

from benchmarks.everything.shapes import SHAPES
from benchmarks.everything.subjects import SUBJECTS

INTERFACES, STARTS = ("library", "cli", "dag"), ("warm", "cold")
HOME, DEFAULT_MODEL = "communities", "model/auto"
# A wide cell with more nodes takes many minutes, so the quick design runs only the default model's.
_MOST_WIDE = 100_000


class Cell(NamedTuple):
    subject: str
    shape: str
    size: int
    interface: str = "library"
    start: str = "warm"

    def __str__(self):
        return f"{self.subject} on {self.shape}, {self.size:,} nodes, {self.interface}, {self.start}"


def _cells(sizes, is_run):
    cells = filter(is_run, map(Cell._make, product(SUBJECTS, SHAPES, sizes, INTERFACES, STARTS)))
    possible = (cell for cell in cells if cell.interface == "library" or not SUBJECTS[cell.subject].call)
    return list(dict.fromkeys(map(_within_limits, possible)))


def _within_limits(cell):
    subject = SUBJECTS[cell.subject]
    shape = HOME if cell.shape in subject.refuses else cell.shape
    return cell._replace(shape=shape, size=min(cell.size, subject.most_nodes))


def cross(sizes):
    return _cells(sizes, lambda _: True)


def covering(sizes):
    def is_run(cell):
        is_default = cell.subject == DEFAULT_MODEL
        if cell.start == "cold":
            usual = "library" if SUBJECTS[cell.subject].call else "cli"
            return cell.shape == HOME and cell.size == min(sizes) and (is_default or cell.interface == usual)
        return cell.shape == HOME or (cell.interface == "library" and (is_default or cell.size in sorted(sizes)[:2]))

    return _cells(sizes, is_run)


def quick(sizes):
    dealt = dict(zip(SUBJECTS, cycle(SHAPES)))

    def is_run(cell):
        if cell.subject == DEFAULT_MODEL and cell.start == "cold":
            return (cell.shape, cell.size, cell.interface) == (HOME, min(sizes), "cli")
        if cell.subject == DEFAULT_MODEL:
            return cell.shape == HOME or cell.interface == "library"
        shape = HOME if SHAPES[dealt[cell.subject]].is_wide and cell.size > _MOST_WIDE else dealt[cell.subject]
        return (cell.shape, cell.interface, cell.start) == (shape, "library", "warm")

    return _cells(sizes, is_run)


# Each with its sizes and its cap on a cell's seconds.
DESIGNS = {
    "covering": (covering, (1000, 100_000, 1_000_000), 900),
    "quick": (quick, (1000, 10_000), 300),
    "cross": (cross, (1000, 100_000, 1_000_000), 900),
}
