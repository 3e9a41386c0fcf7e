"""A model's terms on one graph's nodes: a statistic for each coefficient, under statnet's name for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array
from scipy.special import comb

from kinscore.data import LinkData
from kinscore.data.columns import category_codes, kind_of
from kinscore.data.pair_covariates import filled, unit_rows
from kinscore.ergm_terms import ARGUMENTS, DECAY, ErgmTerm
from kinscore.errors import DataError
from kinscore.models.links.ergm import changes as kinds
from kinscore.models.links.ergm.changes import BOTH, RECEIVER, SENDER, Formula
from kinscore.models.links.guides import Guide, group_factors, relation_factors

_MOST_LEVELS = 100
# Without a node of so few links gwdegree hardly varies, and its vast coefficient would rule a later graph's new nodes.
_LOW_DEGREE = 2
_BOTH_WAYS = {"kstar": ("ostar", "istar"), "gwdegree": ("gwodegree", "gwidegree")}
_SIDES = {
    **dict.fromkeys(("nodeocov", "ostar", "gwodegree"), SENDER),
    **dict.fromkeys(("nodeicov", "istar", "gwidegree"), RECEIVER),
}
_PLAIN = {"edges": kinds.EDGES, "mutual": kinds.MUTUAL, "triangle": kinds.TRIANGLE}
_TAKES = {
    **dict.fromkeys(("nodefactor", "nodematch"), ("category", "number")),
    "cosine": ("vector", "categories"),
}
_FOR_KIND = {"number": "nodecov or absdiff", "category": "nodematch or nodefactor"}


@dataclass(frozen=True, eq=False)
class Statistic:
    """:param values: its rows of the formula's ``values``. The levels of a factor after the first share its row.
    :param factors: two matrices with a row for each node, whose rows' products are a pair's covariate.
    """

    name: str
    kind: int
    values: tuple[np.ndarray, ...] = ()
    sides: int = BOTH
    code: int = 0
    factors: tuple[csr_array, ...] = ()


class Statistics:
    def __init__(self, terms: Sequence[ErgmTerm], data: LinkData) -> None:
        self.terms = tuple(whole for term in terms for whole in _settled(term, data))
        self.each = [statistic for term in self.terms for statistic in _statistics(term, data)]
        self.names = [statistic.name for statistic in self.each]
        if repeated := [name for at, name in enumerate(self.names) if name in self.names[:at]]:
            raise DataError(f"model.terms: two terms both give {repeated[0]}. Remove one.")
        self.kinds = np.array([statistic.kind for statistic in self.each], np.int64)
        self.formula = _formula(self.each, len(data))
        self.guides = [guide for at, each in enumerate(self.each) if (guide := _guide(at, each))]

    def __len__(self) -> int:
        return len(self.each)

    @property
    def is_independent(self) -> bool:
        """Whether each dyad, which is a pair's links in both directions, is independent of the others."""
        return bool((self.kinds <= kinds.MUTUAL).all())


def default_terms(data: LinkData) -> tuple[ErgmTerm, ...]:
    """Return structural terms whose changes are bounded, and the covariates of every feature and further relation."""
    terms = [ErgmTerm("edges"), *[ErgmTerm("mutual")] * data.directed]
    lowest = zip(_BOTH_WAYS["gwdegree"] if data.directed else ("gwdegree",), data.degrees().min(axis=1), strict=True)
    terms += [ErgmTerm("gwesp", DECAY), *(ErgmTerm(name, DECAY) for name, degree in lowest if degree <= _LOW_DEGREE)]
    sums = ("nodeocov", "nodeicov") if data.directed else ("nodecov",)
    by_kind = {"number": (*sums, "absdiff"), "category": ("nodematch",)}
    for name, column in sorted(data.features.columns.items()):
        terms += [ErgmTerm(each, name) for each in by_kind.get(kind_of(column), ("cosine",))]
    return (*terms, *(ErgmTerm("edgecov", name) for name in sorted(data.others)))


def _settled(term: ErgmTerm, data: LinkData) -> list[ErgmTerm]:
    """Check a term against the data, give a factor its levels, and split a directed graph's degrees in two."""
    if not data.directed and (term.name == "mutual" or term.name in _SIDES):
        raise DataError(f"model.terms: {term.name} is for directed links. Set edges.directed: true, or remove it.")
    if term.name == "edgecov" and term.argument not in data.others:
        raise DataError(f'model.terms: {term} needs "{term.argument}" among the further relations. Add it there.')
    if ARGUMENTS[term.name] == "column":
        _check_column(term, data)
    if term.name == "nodefactor" and term.levels is None:
        levels = data.features.columns[term.argument].drop_null().unique().sort()
        if not 2 <= len(levels) <= _MOST_LEVELS:
            raise DataError(
                f'model.terms: {term} needs from 2 to {_MOST_LEVELS} categories, and "{term.argument}" has '
                f"{len(levels):,}. Group the rare ones, or use nodematch or nodecov."
            )
        return [replace(term, levels=tuple(levels.cast(pa.string()).to_pylist()[1:]))]
    name = "kstar" if term.name == "stars" else term.name
    return [replace(term, name=each) for each in (_BOTH_WAYS.get(name, (name,)) if data.directed else (name,))]


def _check_column(term: ErgmTerm, data: LinkData) -> None:
    if term.argument not in data.features.columns:
        raise DataError(f'model.terms: {term} needs the column "{term.argument}". List it in features.')
    column = data.features.columns[term.argument]
    if (kind := kind_of(column)) not in _TAKES.get(term.name, ("number",)):
        raise DataError(
            f'model.terms: {term} cannot use "{term.argument}", which is {column.type}. '
            f"Use {_FOR_KIND.get(kind, 'cosine')}, or cast the column."
        )


def _statistics(term: ErgmTerm, data: LinkData) -> Iterator[Statistic]:
    name, argument, sides, counts = term.name, term.argument, _SIDES.get(term.name, BOTH), np.arange(len(data))
    if name in _PLAIN:
        yield Statistic(name, _PLAIN[name])
    elif ARGUMENTS[name] == "k":
        yield Statistic(f"{name}{argument}", kinds.DEGREE, (comb(counts, argument - 1),), sides)
    elif ARGUMENTS[name] == "decay":
        # The k-th link or partner adds (1 − exp(−decay))^(k − 1).
        gains = (-np.expm1(-argument)) ** counts
        gains[gains < 1e-30] = 0
        if name == "gwesp":
            label = f"gwesp{'.OTP' * data.directed}.fixed.{argument:g}"
            yield Statistic(label, kinds.GWESP, (gains, np.cumsum(gains) - gains))
        else:
            yield Statistic(f"{name.removesuffix('ree')}.fixed.{argument:g}", kinds.DEGREE, (gains,), sides)
    elif name == "edgecov":
        relation = data.others[argument] if data.directed else data.others[argument].symmetrised
        yield Statistic(f"edgecov.{argument}", kinds.PRODUCT, factors=relation_factors(relation))
    else:
        yield from _of_column(term, data.features.columns[argument], sides)


def _of_column(term: ErgmTerm, column: pa.Array, sides: int) -> Iterator[Statistic]:
    name = f"{term.name}.{term.argument}"
    if term.name == "cosine":
        yield Statistic(name, kinds.PRODUCT, factors=(csr_array(unit_rows(column)),))
    elif term.name == "nodematch":
        codes = category_codes(column)
        yield Statistic(name, kinds.MATCH, (np.where(codes < 0, np.nan, codes),))
    elif term.name == "nodefactor":
        codes = pc.index_in(column.cast(pa.string()), pa.array(term.levels, pa.string())).fill_null(-1).to_numpy()
        for code, level in enumerate(term.levels or ()):
            yield Statistic(f"{name}.{level}", kinds.LEVEL, () if code else (codes,), code=code)
    else:
        yield Statistic(name, kinds.DIFFERENCE if term.name == "absdiff" else kinds.SUM, (filled(column),), sides)


def _formula(statistics: list[Statistic], size: int) -> Formula:
    table, values, matrices = [], [np.zeros(size)], [csr_array((0, 0))]
    for each in statistics:
        row, code = len(values) - (not each.values), each.code
        if each.factors:
            row = (len(matrices) - 1) * size
            code = row + (len(each.factors) - 1) * size
        table.append((each.kind, row, each.sides, code))
        values += each.values
        matrices += [matrix.sorted_indices() for matrix in each.factors]
    used = {each.kind for each in statistics}
    return Formula(
        np.array(table, np.int64),
        np.array(values, float),
        np.cumsum(np.concatenate([[0], *(np.diff(each.indptr) for each in matrices)]), dtype=np.int64),
        np.concatenate([each.indices for each in matrices], dtype=np.int32),
        np.concatenate([each.data for each in matrices], dtype=float),
        4 if kinds.TRIANGLE in used else 3 if kinds.GWESP in used else 0,
    )


def _guide(at: int, statistic: Statistic) -> Guide | None:
    if statistic.kind != kinds.MATCH:
        return Guide.of(at, *statistic.factors) if len(statistic.factors) == 2 else None
    return Guide.of(at, *group_factors(statistic.values[0]))
