"""Hide some links, see what the rest says of them and of non-links, and learn to tell the two apart."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kinscore.data import Features, LinkData
from kinscore.data.pair_covariates import PairCovariates
from kinscore.linalg.threads import parallel_map, together
from kinscore.models.links.auto.blend import Blend
from kinscore.models.links.auto.evidence import Evidence
from kinscore.models.links.auto.nodes import AGE, Nodes
from kinscore.models.links.blocks import BlockModel
from kinscore.models.links.constant import base_log_odds
from kinscore.models.links.contract import Layout, LinkFit, LinkModel, LinkRule
from kinscore.models.links.ergm import Ergm
from kinscore.models.links.latent import LatentSpace
from kinscore.models.links.sampling import inclusion, weighted_non_links
from kinscore.seeds import generator
from kinscore.stored import stored

MEMBERS: dict[str, LinkModel] = {"latent_space": LatentSpace(), "block_model": BlockModel(), "ergm": Ergm()}
# A tenth is hidden at a time, until enough links have been, and at most so many of one tenth are learnt from.
_FOLDS, _ENOUGH, _MOST = 10, 12_000, 40_000
_MAX_FOLDS, _MAX_FORWARD = 10, 4
_NON_LINKS = 4
# The members' time grows with the square of their covariates, so past this many features only the blend reads them.
_FEW_FEATURES = 12
_STRIP = 200_000
# Up to so many links the members are fitted at once. Each uses about one core, and past this memory matters more.
_SIDE_BY_SIDE = 1_000_000


@dataclass(frozen=True)
class AutoLinks(LinkModel):
    def fit(self, data: LinkData, seed: int = 0, *, final: bool = True) -> "AutoFit":
        plain = replace(data, features=Features(len(data), {})) if len(data.features.columns) > _FEW_FEATURES else data
        # They need an unlinked pair, and a link that stays when another is hidden.
        models = MEMBERS if 1 < data.links < data.pairs else {}
        # A final fit runs beside the folds. Starting from the other end, it compiles what they will need last.
        order = list(reversed(models) if final else models)
        fitted = _run(data, [partial(models[name].fit, plain, seed, final=False) for name in order])
        fits = {name: fitted[order.index(name)] for name in models}
        members = {name: fit.rule for name, fit in fits.items()}
        examples = partial(_examples, data, members, PairCovariates(data), seed)
        columns, *rest = zip(*parallel_map(examples, enumerate(_folds(data, seed))), strict=True)
        joined = {name: np.concatenate([each[name] for each in columns]) for name in columns[0]}
        is_link, offset, pair = map(np.concatenate, rest)
        rule = AutoRule(members, Blend.fit(joined, is_link, offset, pair, seed))
        return AutoFit(rule, Evidence(Nodes.of(data, seed), fits))


def _folds(data: LinkData, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the links to learn from, and all those to hide meanwhile. Dated ones go from the latest back."""
    order = generator(seed, "blend folds").permutation(data.links)
    if data.time is not None:
        order = order[np.argsort(-data.time[order], kind="stable")]
    size = max(1, data.links // _FOLDS)
    count = min(-(-_ENOUGH // size), _MAX_FOLDS if data.time is None else _MAX_FORWARD, max(1, data.links))
    spans = [(at * size, (at + 1) * size) for at in range(count)]
    return [(order[start:stop], order[start if data.time is None else 0 : stop]) for start, stop in spans]


def _examples(
    data: LinkData,
    members: dict[str, LinkRule],
    covariates: PairCovariates,
    seed: int,
    fold: tuple[int, tuple[np.ndarray, np.ndarray]],
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
    number, (links, hidden) = fold
    seen, random = data.hide(hidden), generator(seed, "blend pairs", number)
    links = links if len(links) <= _MOST else random.choice(links, _MOST, replace=False)
    count = max(_NON_LINKS * len(links), 100)
    src, dst, _ = weighted_non_links(seen, count, random)
    is_open = data.find(src, dst) < 0
    src, dst = np.append(data.src[links], src[is_open]), np.append(data.dst[links], dst[is_open])
    # These links stand for all of them, and each non-link for the inverse of its chance.
    offset = np.log(max(len(links), 1) / max(data.pairs - data.links, 1) / inclusion(seen, count, src, dst))
    kept = np.flatnonzero(seen.has_links(src, dst))
    src, dst = src[kept], dst[kept]
    columns = _evidence(seen, members, seed).of(seen, covariates, src, dst)
    return columns, kept < len(links), offset[kept], src.astype(np.int64) * len(data) + dst


def _evidence(data: LinkData, members: dict[str, LinkRule], seed: int) -> Evidence:
    *fits, nodes = _run(
        data, [partial(step, data, seed) for step in (*(rule.on for rule in members.values()), Nodes.of)]
    )
    return Evidence(nodes, dict(zip(members, fits, strict=True)))


def _run(data: LinkData, steps: list[Callable[[], Any]]) -> list[Any]:
    return together(*steps) if data.links <= _SIDE_BY_SIDE else [step() for step in steps]


@stored("auto_links")
@dataclass(frozen=True, eq=False)
class AutoRule(LinkRule):
    members: dict[str, LinkRule]
    blend: Blend

    @property
    def reads_time(self) -> bool:
        return f"{AGE} of src" in self.blend.names

    def on(self, data: LinkData, seed: int = 0) -> "AutoFit":
        return AutoFit(self, _evidence(data, self.members, seed))


@stored("auto_links_fit")
@dataclass(frozen=True, eq=False)
class AutoFit(LinkFit):
    rule: AutoRule
    evidence: Evidence

    def log_odds(self, data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        if data.directed or len(src) < data.pairs / 4:
            return self._log_odds(data, src, dst)
        # Among so many, pairs come both ways round.
        low, high = data.oriented(src, dst)
        codes, places = np.unique(low.astype(np.int64) * len(data) + high, return_inverse=True)
        return self._log_odds(data, *data.oriented(*np.divmod(codes, len(data))))[places]

    def _log_odds(self, data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        out, covariates = np.full(len(src), base_log_odds(data)), PairCovariates(data)
        for strip in (slice(start, start + _STRIP) for start in range(0, len(src), _STRIP)):
            out[strip] += self.rule.blend(self.evidence.of(data, covariates, src[strip], dst[strip]))
        # The blend learnt from no isolated node: hiding makes most of those, so all would seem to lack a link.
        if (latent := self.evidence.fits.get("latent_space")) and (is_new := ~data.has_links(src, dst)).any():
            out[is_new] = latent.log_odds(data, src[is_new], dst[is_new])
        return out

    def values(self, data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray | None:
        found = (fit.values(data, src, dst) for fit in self.evidence.fits.values())
        return next((each for each in found if each is not None), None)

    def suggestions(self, data: LinkData, rows: np.ndarray, count: int) -> np.ndarray:
        fits = self.evidence.fits.values()
        return np.hstack(
            [super().suggestions(data, rows, 0), *(fit.suggestions(data, rows, count // 2) for fit in fits)]
        )

    def layout(self) -> Layout:
        """The latent space's positions beside the block model's blocks."""
        layouts = [vars(fit.layout()) for fit in self.evidence.fits.values()]
        effects = {name: values for each in layouts for name, values in (each["effects"] or {}).items()}
        parts = {name: part for each in layouts for name, part in each.items() if part is not None}
        return replace(Layout(**parts), effects=effects, is_by_distance=any(each["is_by_distance"] for each in layouts))
