"""Whether the scores mean what they say, judged on hidden labels."""

from collections.abc import Iterator, Sequence
from math import log10

from kinscore.report.blocks import Figure, Section, Table
from kinscore.report.charts import Axis, Series, plot
from kinscore.report.facts import Facts, Row
from kinscore.report.formats import level, number, percent, span


def section(facts: Facts) -> Section | None:
    kinds = {"numbers": _of_numbers, "probabilities": _of_probabilities, "labels": _of_labels, "gains": _of_ranks}
    kinds |= {"reliability": _of_links}
    figures = [figure for kind, draw in kinds.items() if (found := facts.aggregate(kind)) for figure in draw(found)]
    return Section("Do the scores mean what they say?", figures=figures) if figures else None


def _of_numbers(found: Row) -> Iterator[Figure]:
    bins, scale = found["bins"], f", on the {found['transform']} scale" if found["transform"] else ""
    yield _against_truth(bins, f"prediction{scale}", "mean label", is_share=False)
    if "covered" not in bins[0]:
        return
    wanted, rows = found["level"], sum(each["rows"] for each in bins)
    series = [
        Series("promised", "guide", [(0.5, wanted), (len(bins) + 0.5, wanted)]),
        Series("observed", "first", [(at, each["covered"]) for at, each in enumerate(bins, 1)]),
    ]
    ticks = {float(at): str(at) for at in range(1, len(bins) + 1)}
    x = Axis("group of rows, from low predictions to high", 0.5, len(bins) + 0.5, ticks)
    y = Axis.for_series("labels inside their interval", series, max(0, wanted - 0.3), 1, is_share=True)
    overall = sum(each["covered"] * each["rows"] for each in bins) / rows
    caption = f"The {level(wanted)} intervals held {percent(overall)} of the hidden labels, and should hold about as "
    caption += "many in every group. Each label's interval was learnt without it."
    cells = [[f"{each['rows']:,}", number(each["predicted"]), percent(each["covered"])] for each in bins]
    numbers = Table("Coverage", ["Rows", "Predicted", "Covered"], cells, 0)
    yield Figure("Coverage of the prediction intervals", plot(x, y, series), caption, numbers)


def _of_probabilities(found: Row) -> Iterator[Figure]:
    if found["is_binary"]:
        yield _against_truth(found["bins"], "probability of the positive class", "share that had it", is_share=True)
    else:
        yield _against_truth(found["bins"], "confidence in the predicted class", "share that were right", is_share=True)


def _of_labels(found: Row) -> Iterator[Figure]:
    point = "the pairs of a hidden row and a label in one tenth of the scale"
    yield _against_truth(found["bins"], "probability of a label", "share that had it", is_share=True, each_is=point)


def _of_links(found: Row) -> Iterator[Figure]:
    """Most pairs have a tiny probability, so the scales are logarithmic."""
    bins = [each for each in found["bins"] if each["observed"] and each["predicted"]]
    points = [(log10(each["predicted"]), log10(each["observed"])) for each in bins]
    bounds = [(x, each["lower"], each["upper"]) for (x, _), each in zip(points, bins, strict=True) if each["upper"]]
    values = [*(value for point in points for value in point), *(log10(upper) for _, _, upper in bounds)]
    x, y = (Axis.of_logarithms(title, values, level) for title in ("probability", "share that were linked"))
    whiskers = [(at, log10(lower) if lower else y.low, log10(upper)) for at, lower, upper in bounds]
    series = [
        Series("perfect", "guide", [(x.low, y.low), (x.high, y.high)]),
        Series("observed", "first", points, whiskers),
    ]
    caption = "Each point is pairs of like probability, at the graph's true density. Above the line, they were "
    caption += "under-predicted. Both scales are logarithmic."
    cells = [
        [f"{each['hidden']:,}", number(each["predicted"]), number(each["observed"]), span(each["lower"], each["upper"])]
        for each in found["bins"]
    ]
    numbers = Table("Calibration", ["Hidden links", "Predicted", "Observed", "Interval"], cells, 0)
    yield Figure("Calibration", plot(x, y, series), caption, numbers)


def _against_truth(bins: Sequence[Row], across: str, up: str, is_share: bool, each_is: str = "") -> Figure:
    points, form = [(each["predicted"], each["observed"]) for each in bins], percent if is_share else number
    x, y = (Axis.covering(title, [value for point in points for value in point], is_share) for title in (across, up))
    series = [Series("perfect", "guide", [(x.low, y.low), (x.high, y.high)]), Series("observed", "first", points)]
    size = sum(each["rows"] for each in bins) / len(bins)
    each_is = each_is or f"about {size:,.0f} hidden labels of like score"
    caption = f"Each point is {each_is}. Above the line, they were under-predicted."
    cells = [[f"{each['rows']:,}", form(each["predicted"]), form(each["observed"])] for each in bins]
    numbers = Table("Calibration", ["Rows", "Predicted", "Observed"], cells, 0)
    return Figure("Calibration", plot(x, y, series), caption, numbers)


def _of_ranks(found: Row) -> Iterator[Figure]:
    points = [(top, share) for top, share in found["points"]]
    x, y = (Axis.covering(title, [0, 1], is_share=True) for title in ("top share of the ranking", "cases found"))
    series = [Series("at random", "guide", [(0, 0), (1, 1)]), Series("the model", "first", points)]
    caption = f"Where {found['cases']:,} confirmed cases ranked among the unlabelled rows once they were hidden. "
    caption += "Confirmed cases alone cannot test a probability."
    numbers = Table("Cases found", ["Top", "Found"], [[level(top), percent(share)] for top, share in points], 0)
    yield Figure("Cases found by working down the ranking", plot(x, y, series), caption, numbers)
