"""Every pair is as likely as any other: the baseline that the gate compares with."""

from dataclasses import dataclass

import numpy as np

from kinscore.data import LinkData
from kinscore.models.links.contract import LinkFit, LinkModel, LinkRule
from kinscore.stored import stored


@stored("constant_links")
@dataclass(frozen=True)
class ConstantLinks(LinkModel, LinkRule):
    def fit(self, data: LinkData, seed: int = 0, *, final: bool = True) -> LinkFit:
        return self.on(data)

    def on(self, data: LinkData, seed: int = 0) -> LinkFit:
        return ConstantFit(self)


@stored("constant_links_fit")
@dataclass(frozen=True, eq=False)
class ConstantFit(LinkFit):
    rule: ConstantLinks

    def log_odds(self, data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        return np.full(len(src), base_log_odds(data))

    def values(self, data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray | None:
        return None if np.isnan(mean := data.mean_value) else np.full(len(src), mean)


def base_log_odds(data: LinkData) -> float:
    return float(np.log(max(data.links, 0.5) / max(data.pairs - data.links, 0.5)))
