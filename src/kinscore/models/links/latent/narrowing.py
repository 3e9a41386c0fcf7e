"""From a start in many dimensions, where positions can pass one another, down to as few as predict as well."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kinscore.models.links.latent.geometry import EFFECTS
from kinscore.models.links.latent.likelihood import Pairs, density_shift, log_chance
from kinscore.models.links.latent.space import Space, narrowed
from kinscore.models.links.latent.start import first_space
from kinscore.models.links.latent.variational import Problem, improve

WIDEST, _NARROWEST = 8, 2
_FIRST_STEPS, _TRIAL_STEPS, _LAST_STEPS = 48, 24, 48
_HELD_OUT, _HOPELESS = 0.1, 6
_REFITS = 8


def settle(
    problem: Problem,
    size: int,
    fresh: Sequence[Pairs],
    dimensions: int | None,
    known: tuple[np.ndarray, np.ndarray] | None,
    random: np.random.Generator,
) -> Space:
    """Fit a space. Without ``dimensions``, halve them for as long as links that are held out are predicted as well.

    :param fresh: controls that the positions never see, as they move away from those that they do.
    :param known: the prior and the coefficients, where they are to be kept.
    """
    dimensions = len(known[0]) - EFFECTS if known else dimensions
    is_held = random.random(len(problem.links.src)) < (0 if dimensions else _HELD_OUT)
    is_held[0] = False
    held, trial = problem.links.take(is_held), replace(problem, links=problem.links.take(~is_held))
    space = first_space(trial, size, max(WIDEST, dimensions or 0), random)
    space = replace(space, coefficients=known[1]) if known else space
    space = improve(_levelled(space, trial), trial, _FIRST_STEPS, random)
    spaces = _halvings(space, trial, dimensions or _NARROWEST, random)
    space = list(spaces)[-1] if dimensions else _fewest(spaces, partial(_scores, trial, held, fresh))
    space = narrowed(space, space.dimensions)
    if known is not None:
        space, problem = replace(space, prior=known[0]), replace(problem, keeps_prior=True)
    space = improve(space, problem, _LAST_STEPS, random)
    return _levelled(_refitted(space, problem, fresh, random), problem, [problem.links, *fresh])


def _halvings(space: Space, problem: Problem, least: int, random: np.random.Generator) -> Iterator[Space]:
    yield space
    while space.dimensions > least:
        start = _levelled(narrowed(space, max(least, space.dimensions // 2)), problem)
        yield (space := improve(start, problem, _TRIAL_STEPS, random))


def _fewest(spaces: Iterator[Space], score: Callable[[Space], np.ndarray]) -> Space:
    """Return the last space that is within a standard error of the best before it. Stop at one that is far worse."""
    chosen = next(spaces)
    best = score(chosen)
    for space in spaces:
        losses = best - (scores := score(space))
        errors = losses.mean() * np.sqrt(len(losses)) / (losses.std(ddof=1) + 1e-30) if len(losses) > 1 else 0
        if errors > _HOPELESS:
            break
        chosen, best = space if errors <= 1 else chosen, scores if errors < 0 else best
    return chosen


def _levelled(space: Space, problem: Problem, parts: Sequence[Pairs] | None = None) -> Space:
    """Set the intercept so that the predictions add up to the responses."""
    parts, is_binary = parts or problem.pairs(0), problem.likelihood.is_binary
    found = np.concatenate(
        [space.predict(*strip[:3], is_binary=is_binary) for part in parts for strip in part.strips()]
    )
    if is_binary:
        shift = density_shift(found, np.concatenate([part.weight for part in parts]), len(problem.links.src))
    else:
        shift = float(np.mean(problem.links.response - found))
    return replace(space, coefficients=space.coefficients + shift * (np.arange(len(space.coefficients)) == 0))


def _scores(problem: Problem, held: Pairs, fresh: Sequence[Pairs], space: Space) -> np.ndarray:
    is_binary = problem.likelihood.is_binary
    found = _levelled(space, problem, [problem.links, *fresh]).predict(*held[:3], is_binary=is_binary)
    return log_chance(found, 1.0) if is_binary else -np.square(held.response - found)


def _refitted(space: Space, problem: Problem, fresh: Sequence[Pairs], random: np.random.Generator) -> Space:
    """Fit the coefficients again on the fresh controls, averaging over draws of the table."""
    if len(space.coefficients) == 1 or problem.keeps_coefficients:
        return space
    parts = [problem.links, *fresh]
    coefficients = _levelled(space, problem, parts).coefficients
    for step in range(2 * _REFITS):
        found = problem.likelihood(space.draw(random)[0], coefficients, parts)
        pace = min(1, 2 / max(1, step - _REFITS + 3))
        coefficients = coefficients + pace * problem.newton_step(coefficients, found.score, found.stiffness)
    return replace(space, coefficients=coefficients)
