"""The one compiled loop, which measures pairs, adds links, or takes Metropolis-Hastings steps.

The three share most of their code. Without moves numba leaves out the steps, which are half of its work to compile.
"""

from typing import Any, NamedTuple

import numpy as np

from kinscore.linalg.kernels import kernel
from kinscore.linalg.prefetch import prefetch_row
from kinscore.models.links.ergm.changes import Formula, change, shared
from kinscore.models.links.ergm.network import (
    DST,
    LINKS,
    NODE,
    PARTNERS,
    SIZE,
    SRC,
    START,
    Network,
    add,
    find,
    is_full,
    part,
    prefetch_neighbours,
    prefetch_pair,
    remove,
    wide,
)

# Closing a path between two nodes of a greater degree is proposed less often, so that hubs cost no more than this.
_BUSY = 64
# More links than this outgrow the second-level cache.
_FAR_LINKS = 1 << 14
# Random numbers for each step.
_DRAWS = 4
_unsigned: Any = np.uint64


class Moves(NamedTuple):
    """The chances of each kind of proposal. The rest toggle a link or a random pair, half each (tie / no tie).

    :param close: of toggling the pair at the ends of a random path of two links.
    :param reverse: of toggling the reverse of a random link.
    :param guided: the share of random pairs that are taken from the kernel's ``pairs``, and not uniformly.
    :param density: with the change statistics δ, a random pair has the chance ``uniform`` + densityᵀδ.
    """

    coefficients: np.ndarray
    density: np.ndarray
    uniform: float = 1.0
    close: float = 0.0
    reverse: float = 0.0
    guided: float = 0.0
    seed: int = 0


@part
def _bits(counter: int) -> int:
    """Return 63 random bits (SplitMix64)."""
    bits = _unsigned(counter) * _unsigned(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> _unsigned(30)) * _unsigned(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> _unsigned(27)) * _unsigned(0x94D049BB133111EB)
    return wide((bits ^ bits >> _unsigned(31)) >> _unsigned(1))


@part
def _uniform(counter: int) -> float:
    return _bits(counter) * 2.0**-63


@part
def _below(counter: int, count: int) -> int:
    return wide((_bits(counter) >> 11) * 2.0**-52 * count)


@part
def _any_end(net: Network, counter: int) -> int:
    """Draw an end of a link. Among many the draw is from a round number, so that it can be foreseen as they change."""
    ends = 2 * net.counts[LINKS]
    if ends <= 2 * _FAR_LINKS:
        return _below(counter, ends)
    end = _below(counter, (ends | (_FAR_LINKS // 8 - 1)) + 1)
    return end if end < ends else _below(~counter, ends)


@part
def _fetch_ahead(net: Network, moves: Moves, counter: int) -> None:
    """Ask for what later steps will probably read: a link, then its ends' lists, then their neighbours."""
    prefetch_row(net.links, _any_end(net, counter + 12 * _DRAWS + 1) >> 1)
    for ahead in range(4 * _DRAWS if net.is_listed else 8 * _DRAWS, 9 * _DRAWS, 4 * _DRAWS):
        later = counter + ahead
        link, is_pair = _any_end(net, later + 1) >> 1, _uniform(later) >= (1 + moves.close + moves.reverse) / 2
        src = _below(later + 1, net.size) if is_pair else wide(net.links[link, SRC])
        dst = _below(later + 2, net.size - 1) if is_pair else wide(net.links[link, DST])
        dst += is_pair & (dst >= src)
        if ahead == 4 * _DRAWS:
            prefetch_neighbours(net, src, dst)
        else:
            prefetch_pair(net, src, dst)


@part
def _propose(net: Network, moves: Moves, counter: int, pairs: np.ndarray, used: int) -> tuple[int, int, bool, int]:
    """Return a pair, or a loop for no move; whether it was found beside a link; and how many ``pairs`` are used."""
    choice, beside = _uniform(counter), moves.close + moves.reverse
    if choice >= (1 + beside) / 2:
        if choice > 1 - moves.guided * (1 - beside) / 2:
            return wide(pairs[used, 0]), wide(pairs[used, 1]), False, used + 1
        src, dst = _below(counter + 1, net.size), _below(counter + 2, net.size - 1)
        return src, dst + (dst >= src), False, used
    if not net.counts[LINKS]:
        return 0, 0, False, used
    end = _any_end(net, counter + 1)
    src, dst = wide(net.links[end >> 1, SRC]), wide(net.links[end >> 1, DST])
    if choice >= beside:
        return src, dst, False, used
    if choice >= moves.close:
        return dst, src, True, used
    if not net.offset and end & 1:
        src, dst = dst, src
    size = net.lists[dst, SIZE]
    dst = wide(net.pool[net.lists[dst, START] + _below(counter + 2, size), NODE]) if size else src
    # The degrees leave out the pair itself, so a move and its reverse are thinned alike.
    least = min(net.lists[src, SIZE], net.lists[dst + net.offset, SIZE])
    if least > _BUSY and choice * (least - (find(net, src, dst) >= 0)) > moves.close * _BUSY:
        dst = src
    return src, dst, True, used


@part
def _accepts(moves: Moves, counter: int, changes: np.ndarray, links: int, linked: int, is_beside: bool) -> bool:
    """Draw against the Metropolis-Hastings ratio, where the graph has ``links`` without the pair.

    A pair is found beside a link in as many ways before its toggle as after, each with a chance of 1 / links.
    """
    log_odds, density = 0.0, moves.uniform
    for at in range(len(changes)):
        log_odds += moves.coefficients[at] * changes[at]
        density += moves.density[at] * changes[at]
    forth, back = (links + 1.0, float(links)) if is_beside else (density * (links + 1), density * (links + 1) + 1)
    if linked:
        log_odds, forth, back = -log_odds, back, forth
    return _uniform(counter) * forth < np.exp(log_odds) * back


@kernel(_nrt=False, error_model="numpy")
def walk(
    net: Network,
    formula: Formula,
    moves: Moves | None,
    only_measures: bool,
    pairs: np.ndarray,
    span: tuple[int, int, int],
    scratch: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
) -> int:
    """Take a span's steps (start, stop, interval), and add their changes to the row of ``out`` for each interval.

    Without moves each step is one of the pairs, which is measured, or else is a new link to add.
    Return the step that was reached, which is short of the stop if the network is full or the pairs have run out.
    """
    (start, stop, interval), (changes, touched), used = span, scratch, wide(0)
    for step in range(start, stop):
        if used == len(pairs) or is_full(net):
            return step
        if moves is None:
            src, dst = wide(pairs[step, 0]), wide(pairs[step, 1])
        else:
            counter = moves.seed + _DRAWS * step
            if net.counts[LINKS] > _FAR_LINKS:
                _fetch_ahead(net, moves, counter)
            src, dst, is_beside, used = _propose(net, moves, counter, pairs, used)
        if src == dst:
            continue
        link = find(net, src, dst)
        linked, counts = wide(link >= 0), shared(net, formula.depth, src, dst, touched)
        for at in range(len(changes)):
            changes[at] = change(net, formula, at, (src, dst, linked), counts, touched)
        links = net.counts[LINKS] - linked
        if moves is not None and not _accepts(moves, counter + 3, changes, links, linked, is_beside):
            continue
        row, sign = step // interval, 1 if only_measures else 1 - 2 * linked
        for at in range(len(changes)):
            out[row, at] += sign * changes[at]
        if only_measures:
            continue
        for at in range(counts[2]):
            net.links[touched[at], PARTNERS] += sign
        if moves is not None and linked:
            remove(net, link)
        else:
            add(net, src if net.offset else min(src, dst), dst if net.offset else max(src, dst), counts[0])
    return stop
