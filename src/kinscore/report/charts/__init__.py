"""Charts as lists of SVG shapes. Importing a plotting library would take longer than a small job's fit."""

from kinscore.report.charts.drawings import matrix, scatter
from kinscore.report.charts.grid import grid
from kinscore.report.charts.plot import plot
from kinscore.report.charts.rows import Estimate, Interval, bars, intervals
from kinscore.report.charts.scales import Axis, Series

__all__ = ["Axis", "Estimate", "Interval", "Series", "bars", "grid", "intervals", "matrix", "plot", "scatter"]
